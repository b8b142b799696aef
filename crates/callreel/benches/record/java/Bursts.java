import java.util.Arrays;
import java.util.Random;

/**
 * Calls three short methods in bursts from one caller, and prints what each took by its own clock. A call takes about
 * a microsecond: short enough to be counted, and long against the loop around it, which the clock cannot leave out.
 */
public final class Bursts {
    static final String[] NAMES = {"computes", "delegates", "sorts"};
    static final long[] CALLS = new long[NAMES.length];
    static final long[] NANOS = new long[NAMES.length];
    static final int[] UNSORTED = new Random(1).ints(1 << 12).toArray();
    static final int[] SORTED = new int[64];
    static volatile long sink;

    static long computes(long value) {
        for (int step = 0; step < 500; step++) {
            value = (value ^ value >>> 29) * 0x9E3779B97F4A7C15L + step;
        }
        return value;
    }

    /** Its time is in a counted callee. */
    static long delegates(long value) {
        for (int step = 0; step < 10; step++) {
            value = stir(value + step);
        }
        return value;
    }

    static long stir(long value) {
        for (int step = 0; step < 50; step++) {
            value = (value ^ value >>> 31) * 0xBF58476D1CE4E5B9L + step;
        }
        return value;
    }

    /** Its time is in the JDK. */
    static long sorts(long value) {
        System.arraycopy(UNSORTED, (int) (value >>> 53), SORTED, 0, SORTED.length);
        Arrays.sort(SORTED);
        return value * 0x94D049BB133111EBL + SORTED[0];
    }

    /** The lengths are random, so that the bursts cannot fall in step with a sampler. */
    static void round(Random random) {
        long value = sink;
        int[] calls = {1 + random.nextInt(1000), 1 + random.nextInt(3000), 1 + random.nextInt(2500)};
        long[] times = new long[calls.length + 1];
        times[0] = System.nanoTime();
        for (int left = calls[0]; left > 0; left--) {
            value = computes(value);
        }
        times[1] = System.nanoTime();
        for (int left = calls[1]; left > 0; left--) {
            value = delegates(value);
        }
        times[2] = System.nanoTime();
        for (int left = calls[2]; left > 0; left--) {
            value = sorts(value);
        }
        times[3] = System.nanoTime();
        sink = value;
        for (int method = 0; method < calls.length; method++) {
            CALLS[method] += calls[method];
            NANOS[method] += times[method + 1] - times[method];
        }
    }

    /** Takes the milliseconds for which to run. */
    public static void main(String[] args) {
        Random random = new Random(1);
        long start = System.nanoTime();
        long nanos = Long.parseLong(args[0]) * 1_000_000;
        while (System.nanoTime() - start < nanos) {
            round(random);
        }
        System.out.println("elapsed_ns " + (System.nanoTime() - start));
        for (int method = 0; method < NAMES.length; method++) {
            System.out.println("method " + NAMES[method] + " " + CALLS[method] + " " + NANOS[method]);
        }
    }
}
