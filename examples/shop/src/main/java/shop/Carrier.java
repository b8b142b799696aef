package shop;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;

/** Stands in for a remote service. It answers in 3 ms, but takes 300 ms for order 13, which makes the slow request. */
final class Carrier {
    private final ExecutorService pool = Pools.named("carrier", 2);

    Future<Integer> ask(int order) {
        return pool.submit(() -> fetch(order));
    }

    private int fetch(int order) throws InterruptedException {
        Thread.sleep(order == 13 ? 300 : 3);
        return 495 + order;
    }
}
