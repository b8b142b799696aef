import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** Starts crowds of busy or idle threads. */
final class Threads {
    private Threads() {}

    /** Does the work on each of so many new threads, which begin together and end together. Returns the sum. */
    static long busy(int count, Callable<Long> work) throws InterruptedException, ExecutionException {
        CountDownLatch started = new CountDownLatch(count);
        Callable<Long> task = () -> {
            started.countDown();
            started.await();
            return work.call();
        };
        ExecutorService pool = Executors.newFixedThreadPool(count);
        try {
            long sum = 0;
            for (Future<Long> result : pool.invokeAll(Collections.nCopies(count, task))) {
                sum += result.get();
            }
            return sum;
        } finally {
            pool.shutdown();
        }
    }

    /** Leaves so many threads parked for good, each within a method that has probes. */
    static long idle(int count) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(count);
        for (int number = 0; number < count; number++) {
            Thread thread = new Thread(() -> park(started));
            thread.setDaemon(true);
            thread.start();
        }
        started.await();
        return count;
    }

    private static void park(CountDownLatch started) {
        started.countDown();
        while (true) {
            LockSupport.park();
        }
    }
}
