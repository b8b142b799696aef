import java.util.concurrent.CountDownLatch;

/** Has many threads call {@link Recursion#descend}, and keeps them all alive until the last one has. */
public final class Footprint {
    /** Takes platform or virtual, and the number of threads. Prints the calls on stderr. */
    public static void main(String[] args) throws InterruptedException {
        Thread.Builder builder =
                args[0].equals("virtual") ? Thread.ofVirtual() : Thread.ofPlatform().stackSize(256 << 10);
        Thread[] threads = new Thread[Integer.parseInt(args[1])];
        CountDownLatch everyoneHasWorked = new CountDownLatch(threads.length);
        for (int number = 0; number < threads.length; number++) {
            threads[number] = builder.start(() -> work(everyoneHasWorked));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.err.println("calls " + (long) threads.length * Recursion.CALLS_PER_BATCH);
    }

    static void work(CountDownLatch everyoneHasWorked) {
        Recursion.batch();
        everyoneHasWorked.countDown();
        try {
            everyoneHasWorked.await();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
