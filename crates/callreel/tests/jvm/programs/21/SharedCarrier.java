import java.lang.management.ManagementFactory;

/** One virtual thread sleeps while another keeps their one carrier busy. */
public class SharedCarrier {
    static void sleeps() {
        try {
            Thread.sleep(300);
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    static void spins(long carrier) {
        var threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getThreadCpuTime(carrier) + 200_000_000; threads.getThreadCpuTime(carrier) < end; ) {
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread.startVirtualThread(System::nanoTime).join();
        long carrier = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().contains("worker")).findFirst().orElseThrow().threadId();
        Thread sleeper = Thread.startVirtualThread(SharedCarrier::sleeps);
        Thread.startVirtualThread(() -> spins(carrier)).join();
        sleeper.join();
    }
}
