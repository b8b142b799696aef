import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;

/** Keeps threads calling {@link Recursion#descend}, and prints on stderr how often they did. */
public final class Footprint {
    static final LongAdder CALLS = new LongAdder();

    /** Takes platform or virtual, the number of threads, and the seconds for which they stay busy. */
    public static void main(String[] args) throws InterruptedException, IOException {
        Thread.Builder builder =
                args[0].equals("virtual") ? Thread.ofVirtual() : Thread.ofPlatform().stackSize(256 << 10);
        Thread[] threads = new Thread[Integer.parseInt(args[1])];
        long millis = Long.parseLong(args[2]) * 1000;
        long deadline = System.nanoTime() + millis * 1_000_000;
        CountDownLatch everyoneHasWorked = new CountDownLatch(threads.length);
        for (int number = 0; number < threads.length; number++) {
            threads[number] = builder.start(() -> work(deadline, everyoneHasWorked));
        }
        Thread.sleep(millis / 4);
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) {
                System.err.println("early_peak_kb " + line.replaceAll("\\D", ""));
            }
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.err.println("calls " + CALLS);
    }

    static void work(long deadline, CountDownLatch everyoneHasWorked) {
        do {
            Recursion.batch();
            CALLS.add(Recursion.CALLS_PER_BATCH);
        } while (System.nanoTime() < deadline);
        everyoneHasWorked.countDown();
        try {
            everyoneHasWorked.await();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
