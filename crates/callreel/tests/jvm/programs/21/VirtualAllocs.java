import java.util.concurrent.Executors;

/** Virtual threads that each make an order before and after they are unmounted. */
public final class VirtualAllocs {
    static volatile Object sink;

    record Order(int number) {}

    static void serve() {
        sink = new Order(1);
        Thread.yield();
        sink = new Order[] {new Order(2)};
    }

    public static void main(String[] arguments) {
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 500; i++) {
                threads.execute(VirtualAllocs::serve);
            }
        }
    }
}
