import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Waits for at least 50 ms in each way that there is. */
public class Waits implements Runnable {
    static final long NANOS = 50_000_000;
    static final Object LOCK = new Object();

    static void sleeps() throws InterruptedException { Thread.sleep(50); }

    static void parks() {
        for (long end = System.nanoTime() + NANOS, left = NANOS; left > 0; left = end - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
    }

    static void waits() throws InterruptedException {
        synchronized (LOCK) { LOCK.wait(50); }
    }

    static void blocks() {
        synchronized (LOCK) { LOCK.notifyAll(); }
    }

    static void isInterrupted() {
        Thread.currentThread().interrupt();
        try {
            Thread.sleep(60_000);
        } catch (InterruptedException expected) {
            return;
        }
    }

    static void waitsWithoutTheLock() throws InterruptedException {
        try {
            LOCK.wait(60_000);
        } catch (IllegalMonitorStateException expected) {
            return;
        }
    }

    static void holdLockWhileBlocking(Thread victim, CountDownLatch held) {
        synchronized (LOCK) {
            held.countDown();
            while (victim.getState() != Thread.State.BLOCKED) {
                Thread.yield();
            }
            for (long end = System.nanoTime() + 2 * NANOS; System.nanoTime() < end; ) {
                Thread.yield();
            }
        }
    }

    @Override
    public void run() {
        try {
            isInterrupted();
            waitsWithoutTheLock();
            sleeps();
            parks();
            waits();
            Thread self = Thread.currentThread();
            CountDownLatch held = new CountDownLatch(1);
            new Thread(() -> holdLockWhileBlocking(self, held)).start();
            held.await();
            blocks();
            System.gc();
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) { new Waits().run(); }
}
