/** Locking code that runs long enough for every tier of the JIT. */
public final class Hot {
    private static final RuntimeException FAILURE = new IllegalStateException();
    private static final int ROUNDS = 300_000;
    private final Object inner = new Object();
    private int total;

    private int step(int n) {
        if (n % 4 == 0) {
            throw FAILURE;
        }
        return total += n;
    }

    synchronized int hotMethod(int n) {
        try {
            return step(n);
        } catch (IllegalStateException e) {
            return 0;
        }
    }

    int hotBlocks(int n) {
        synchronized (this) {
            if (n % 3 == 0) {
                return 1;
            }
            try {
                synchronized (inner) {
                    return step(n);
                }
            } catch (IllegalStateException e) {
                return 2;
            } finally {
                total++;
            }
        }
    }

    /** Called once, so only on-stack replacement can compile it. */
    int hotLoopInLock() {
        synchronized (this) {
            for (int n = 0; n < ROUNDS; n++) {
                try {
                    step(n);
                } catch (IllegalStateException e) {
                    total--;
                }
            }
            return total;
        }
    }

    /** Also called once. */
    synchronized int hotLockInLoop() {
        for (int n = 0; n < ROUNDS; n++) {
            try {
                synchronized (inner) {
                    step(n);
                }
            } catch (IllegalStateException e) {
                total--;
            }
        }
        return total;
    }

    public static void main(String[] arguments) {
        Hot hot = new Hot();
        long sum = hot.hotLoopInLock() + hot.hotLockInLoop();
        for (int n = 0; n < ROUNDS; n++) {
            sum += hot.hotMethod(n) + hot.hotBlocks(n);
        }
        System.out.println("sum " + sum);
    }
}
