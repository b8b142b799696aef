/** Calls a tiny recursive method as often as it is told, after a warm-up, and prints how long that took. */
public final class Recursion {
    static final int DEPTH = 10;
    static final int CALLS_PER_BATCH = 10_000;
    static volatile long sink;

    static long descend(int depth, long value) {
        return depth == 1 ? value : descend(depth - 1, value + depth) ^ depth;
    }

    static void batch() {
        long value = sink;
        for (int calls = 0; calls < CALLS_PER_BATCH; calls += DEPTH) {
            value = descend(DEPTH, value);
        }
        sink = value;
    }

    static long timeCalls(long calls) {
        long start = System.nanoTime();
        for (long done = 0; done < calls; done += CALLS_PER_BATCH) {
            batch();
        }
        return System.nanoTime() - start;
    }

    /** Takes the calls of the warm-up and the calls to time. */
    public static void main(String[] args) {
        timeCalls(Long.parseLong(args[0]));
        System.out.println("elapsed_ns " + timeCalls(Long.parseLong(args[1])));
    }
}
