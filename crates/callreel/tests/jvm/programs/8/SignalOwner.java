import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Semaphore;

/** Works, takes SIGURG for itself, works again, and then waits for a SIGURG of its own. */
public final class SignalOwner {
    private static volatile long sink;

    private static void work() {
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end; ) {
            for (int round = 0; round < 10_000; round++) {
                sink += round;
            }
        }
    }

    private static void before() {
        work();
    }

    private static void after() {
        work();
    }

    public static void main(String[] arguments) throws Exception {
        before();
        Semaphore signals = new Semaphore(0);
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        Object urgent = signal.getConstructor(String.class).newInstance("URG");
        signal.getMethod("handle", signal, handler).invoke(null, urgent,
                Proxy.newProxyInstance(null, new Class<?>[] {handler}, (proxy, method, values) -> {
                    signals.release();
                    return null;
                }));
        after();
        System.out.println("taken");
        while (arguments.length > 0 && !Files.exists(Paths.get(arguments[0]))) {
            after();
        }
        int stray = signals.drainPermits();
        signal.getMethod("raise", signal).invoke(null, urgent);
        signals.acquire();
        System.out.println("stray " + stray);
    }
}
