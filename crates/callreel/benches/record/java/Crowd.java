import java.util.concurrent.atomic.AtomicLong;

/** Shares calls of the tiny recursive method among busy threads, and prints the processor time that they took. */
public final class Crowd {
    /** Takes the threads, the calls of the warm-up and the calls of all threads together. */
    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        Recursion.timeCalls(Long.parseLong(args[1]));
        long calls = Long.parseLong(args[2]) / threads.length;
        AtomicLong nanos = new AtomicLong();
        long writerBefore = Cpu.writerNanos();
        for (int index = 0; index < threads.length; index++) {
            threads[index] = new Thread(() -> {
                Recursion.timeCalls(calls);
                nanos.addAndGet(Cpu.ownNanos());
            });
            threads[index].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("threads_ns " + nanos + "\nwriter_ns " + (Cpu.writerNanos() - writerBefore));
    }
}
