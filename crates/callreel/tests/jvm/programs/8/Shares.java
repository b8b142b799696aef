import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;

/**
 * Spends 70, 20 and 10 % of its main thread's work in three methods, beside a thread that sleeps and one that works in
 * short bursts. The argument is in milliseconds of CPU time, so that a loaded machine gives as many samples. It prints
 * the nanoseconds that each method took by its own clock.
 */
public final class Shares {
    private static final int UNIT = 150_000;
    private static final int CYCLES_FOR_EACH_CLOCK_READING = 200;
    private static volatile long sink = 1;

    private static long mix(int rounds) {
        long value = sink;
        for (int round = 0; round < rounds; round++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        return value | 1;
    }

    private static void seventy(int unit) {
        sink = mix(7 * unit);
    }

    private static void twenty(int unit) {
        sink = mix(2 * unit);
    }

    private static void ten(int unit) {
        sink = mix(unit);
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

    private static void cycle(int unit, long[] took) {
        long last = System.nanoTime();
        for (int part = 0; part < 3; part++) {
            if (part == 0) {
                seventy(unit);
            } else if (part == 1) {
                twenty(unit);
            } else {
                ten(unit);
            }
            long now = System.nanoTime();
            took[part] += now - last;
            last = now;
        }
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
        Random random = new Random(1);
        // Linux takes the processor away when a thread reads its CPU clock, which would put the cycles in step with its ticks.
        while (threads.getCurrentThreadCpuTime() < end) {
            for (int cycle = 0; cycle < CYCLES_FOR_EACH_CLOCK_READING; cycle++) {
                cycle(1 + random.nextInt(UNIT), took);
            }
        }
        System.out.println(took[0] + " " + took[1] + " " + took[2]);
    }
}
