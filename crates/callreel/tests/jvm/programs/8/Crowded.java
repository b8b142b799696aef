import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.zip.Deflater;

/** Beside more busy threads than processors, uses a second of CPU time in Java code and then one in native code. */
public final class Crowded {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    /** The thread often loses its processor in the system call that reads the clock, though that is cheap. */
    private static void repeatForASecond(Runnable step) {
        long end = THREADS.getCurrentThreadCpuTime() + 1_000_000_000;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            step.run();
        }
    }

    private static void compress(byte[] input) {
        Deflater deflater = new Deflater();
        deflater.setInput(input);
        deflater.finish();
        deflater.deflate(new byte[2 * input.length]);
        deflater.end();
    }

    public static void main(String[] arguments) {
        byte[] noise = new byte[100_000];
        new Random(1).nextBytes(noise);
        for (int thread = 0; thread < 2 * Runtime.getRuntime().availableProcessors(); thread++) {
            Neighbours.startDaemon(() -> {
                while (true) {
                    Neighbours.sink = Neighbours.crunch(200_000);
                }
            });
        }
        repeatForASecond(() -> Neighbours.sink = Neighbours.crunch(2_000_000));
        repeatForASecond(() -> compress(noise));
    }
}
