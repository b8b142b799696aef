import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends 70, 20 and 10 % of its main thread's work in three methods, beside a thread that sleeps and one that works in
 * short bursts. The argument is in milliseconds of CPU time, so that a loaded machine gives as many samples. It prints
 * the nanoseconds that each method took by its own clock.
 */
public final class Shares {
    private static final int UNIT = 150_000;
    private static volatile long sink = 1;

    private static long mix(int rounds) {
        long value = sink;
        for (int round = 0; round < rounds; round++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value | 1;
    }

    private static void seventy() {
        sink = mix(7 * UNIT);
    }

    private static void twenty() {
        sink = mix(2 * UNIT);
    }

    private static void ten() {
        sink = mix(UNIT);
    }

    private static void burst() {
        sink = mix(2 * UNIT);
    }

    private static void nap(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    private static void daemon(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            while (true) {
                step.run();
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) {
        daemon("sleeper", () -> nap(1_000_000));
        daemon("bursty", () -> {
            burst();
            nap(3);
        });
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1_000_000;
        System.out.println("ready");
        long[] took = new long[3];
        long last = System.nanoTime();
        while (threads.getCurrentThreadCpuTime() < end) {
            for (int part = 0; part < 3; part++) {
                if (part == 0) {
                    seventy();
                } else if (part == 1) {
                    twenty();
                } else {
                    ten();
                }
                long now = System.nanoTime();
                took[part] += now - last;
                last = now;
            }
        }
        System.out.println(took[0] + " " + took[1] + " " + took[2]);
    }
}
