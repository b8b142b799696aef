import callreel.Debug;
import java.io.File;
import java.io.FileOutputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Records itself through the Java API, in the way that its argument names. */
public class SelfTraced {
    static volatile int steps;

    static void step() {
        steps++;
    }

    static void work(int count) {
        for (int i = 0; i < count; i++) {
            step();
        }
    }

    static void mode() {
        System.out.println("mode " + Debug.getMethodTracingMode());
    }

    static void attempt(Runnable action) {
        try {
            action.run();
            System.out.println("no exception");
        } catch (RuntimeException refusal) {
            System.out.println(refusal);
        }
    }

    static void plainly() throws Exception {
        mode();
        Debug.stopMethodTracing();
        work(5);
        Debug.startMethodTracing("run");
        Debug.startMethodTracing("second");
        work(1000);
        mode();
        Debug.stopMethodTracing();
        mode();
        work(5);
        try (FileOutputStream out = new FileOutputStream("descriptor.trace")) {
            Debug.startMethodTracing(out.getFD(), 1 << 20, 0);
        }
        work(7);
        Debug.stopMethodTracing();
    }

    static void failing() {
        attempt(() -> Debug.startMethodTracing("missing/run.trace"));
        attempt(() -> Debug.startMethodTracing("run.trace", 1024));
        attempt(() -> Debug.startMethodTracing("run.trace", 0, 2));
        attempt(() -> {
            Debug.startMethodTracing("/dev/full");
            work(10);
            Debug.stopMethodTracing();
        });
        attempt(() -> {
            Debug.startMethodTracing("a, 100%p.trace", 64 << 10);
            work(1_000_000);
            Debug.stopMethodTracing();
        });
    }

    static void otherModes() throws InterruptedException {
        Debug.startMethodTracingSampling("run.trace", 0, 1000);
        mode();
        for (long end = System.nanoTime() + 500_000_000; System.nanoTime() < end; ) {
            work(100_000);
        }
        Debug.stopMethodTracing();
        Debug.startMethodTracing("allocations.trace", 0, Debug.TRACE_COUNT_ALLOCS);
        // The JVM is slow to report the allocations of a thread that was running already.
        Thread maker = new Thread(() -> {
            for (int i = 0; i < 100; i++) {
                steps += new SelfTraced().hashCode();
            }
        });
        maker.start();
        maker.join();
        Debug.stopMethodTracing();
    }

    /** As in a server that deploys an application with the jar again and again. */
    static void inLoaders() throws Exception {
        for (int i = 1; i <= 3; i++) {
            try (URLClassLoader loader = new URLClassLoader(new URL[] {new File("callreel.jar").toURI().toURL()}, null)) {
                Class<?> debug = loader.loadClass("callreel.Debug");
                debug.getMethod("startMethodTracing", String.class).invoke(null, "run");
                work(i);
                debug.getMethod("stopMethodTracing").invoke(null);
            }
            System.gc();
        }
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "plainly":
                plainly();
                break;
            case "failing":
                failing();
                break;
            case "other-modes":
                otherModes();
                break;
            default:
                inLoaders();
        }
        Files.write(Paths.get("maps"), Files.readAllBytes(Paths.get("/proc/self/maps")));
    }
}
