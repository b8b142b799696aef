package shop;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes pools whose threads can be told apart in a profile. */
final class Pools {
    private Pools() {}

    static ExecutorService named(String name, int threads) {
        AtomicInteger made = new AtomicInteger();
        return Executors.newFixedThreadPool(threads, work -> new Thread(work, name + "-" + made.incrementAndGet()));
    }
}
