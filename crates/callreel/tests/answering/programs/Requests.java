import java.math.BigInteger;
import java.util.concurrent.CountDownLatch;

/** Four kinds of request, each quick but for one call, which is slow for a reason of its own. */
public class Requests {
    static final Object LEDGER = new Object();
    static final int SLOW = 30;
    static Object[] retained;
    static long sink;

    static void prepare() {
        for (int i = 0; i < 20_000; i++) {
            sink = sink * 31 + i;
        }
    }

    static void backOff(boolean isSlow) throws InterruptedException {
        if (isSlow) {
            Thread.sleep(300);
        }
    }

    static void post() {
        synchronized (LEDGER) {
            sink++;
        }
    }

    static void allocate(boolean isSlow) {
        if (isSlow) {
            System.gc();
        }
    }

    static void sign(boolean isSlow) {
        sink += BigInteger.valueOf(7).pow(isSlow ? 2_000_000 : 20).bitLength();
    }

    static void sleeping(int request) throws InterruptedException {
        prepare();
        backOff(request == SLOW);
    }

    static void locking() {
        prepare();
        post();
    }

    static void collecting(int request) {
        prepare();
        allocate(request == SLOW);
    }

    static void computing(int request) {
        prepare();
        sign(request == SLOW);
    }

    /** Returns once another thread has the lock, which it keeps until this one has been blocked for a while. */
    static void holdLedger() throws InterruptedException {
        Thread victim = Thread.currentThread();
        CountDownLatch held = new CountDownLatch(1);
        new Thread(() -> {
            synchronized (LEDGER) {
                held.countDown();
                try {
                    while (victim.getState() != Thread.State.BLOCKED) {
                        Thread.sleep(1);
                    }
                    Thread.sleep(300);
                } catch (InterruptedException interrupted) {
                    throw new AssertionError(interrupted);
                }
            }
        }, "holder").start();
        held.await();
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int request = 0; request < 50; request++) {
            sleeping(request);
            if (request == SLOW) {
                holdLedger();
            }
            locking();
            computing(request);
        }
        // Live objects make a collection slow.
        retained = new Object[5_000_000];
        for (int i = 0; i < retained.length; i++) {
            retained[i] = new int[1];
        }
        for (int request = 0; request < 50; request++) {
            collecting(request);
        }
    }
}
