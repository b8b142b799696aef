import java.util.concurrent.CountDownLatch;

/** Short threads that rename themselves, and a daemon that is still there at the end. */
public class ManyThreads {
    static void work() {}

    static void renameAndWork(String name) {
        Thread.currentThread().setName(name);
        work();
    }

    static void stay(CountDownLatch started) {
        renameAndWork("daemon");
        started.countDown();
        while (true) {
            java.util.concurrent.locks.LockSupport.park();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 500; i++) {
            String name = "wörker-\uD83D\uDE00-" + i;
            Thread thread = new Thread(() -> renameAndWork(name));
            thread.start();
            thread.join();
        }
        CountDownLatch started = new CountDownLatch(1);
        Thread daemon = new Thread(() -> stay(started));
        daemon.setDaemon(true);
        daemon.start();
        started.await();
    }
}
