import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Virtual threads that are all parked inside nested calls at one time. */
public class VirtualThreads implements Runnable {
    static final CountDownLatch RELEASE = new CountDownLatch(1);
    static CountDownLatch parked;

    static void leaf() {}

    static void inner() throws InterruptedException {
        leaf();
        parked.countDown();
        RELEASE.await();
        leaf();
    }

    static void outer() throws InterruptedException {
        Thread.yield();
        inner();
        Thread.sleep(1);
    }

    @Override
    public void run() {
        try {
            outer();
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int count = Integer.parseInt(arguments[0]);
        parked = new CountDownLatch(count);
        Runnable task = new VirtualThreads();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            threads.add(Thread.startVirtualThread(task));
            // Ids that are never started spread the threads over the whole cache, so that some collide in it.
            for (int unused = 0; unused < 15; unused++) {
                Thread.ofVirtual().unstarted(task);
            }
        }
        parked.await();
        RELEASE.countDown();
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
