import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.function.IntSupplier;

/** Holds a class up after agents have seen its bytes, by being slow with its superclass. It has no Absent. */
public class SlowLoader extends ClassLoader {
    public static class Base {}

    public static class Late extends Base implements IntSupplier {
        @Override
        public int getAsInt() {
            return 1;
        }
    }

    public static class Absent extends Exception {
        private static final long serialVersionUID = 1;
    }

    public static class Unlinkable {
        void fail() throws Exception {
            throw new Absent();
        }
    }

    public static class Needy implements IntSupplier {
        public void use(Absent optional) {}

        @Override
        public int getAsInt() {
            return 1;
        }
    }

    static final Semaphore HELD = new Semaphore(0);
    static final Semaphore RELEASED = new Semaphore(0);
    static final SlowLoader KEPT = new SlowLoader();
    static FutureTask<Class<?>> loading;

    static byte[] bytesOf(String name) throws Exception {
        return Files.readAllBytes(Paths.get(SlowLoader.class.getResource(name + ".class").toURI()));
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.endsWith("$Absent")) {
            throw new ClassNotFoundException(name);
        }
        if (name.endsWith("$Base")) {
            HELD.release();
            RELEASED.acquireUninterruptibly();
        }
        return super.loadClass(name, resolve);
    }

    Class<?> define(String name) throws Exception {
        byte[] bytes = bytesOf(name);
        return defineClass(name, bytes, 0, bytes.length);
    }

    static long call(Class<?> type, int times) throws Exception {
        IntSupplier supplier = (IntSupplier) type.getConstructor().newInstance();
        long sum = 0;
        for (int i = 0; i < times; i++) {
            sum += supplier.getAsInt();
        }
        return sum;
    }

    static long obey(String order, int number) throws Exception {
        switch (order) {
            case "load-begin":
                loading = new FutureTask<>(() -> new SlowLoader().define("SlowLoader$Late"));
                new Thread(loading).start();
                HELD.acquire();
                return 0;
            case "load-end":
                RELEASED.release();
                return call(loading.get(), number);
            case "load-incomplete":
                KEPT.define("SlowLoader$Unlinkable");
                KEPT.define("SlowLoader$Needy");
                return 0;
            case "load-needy":
                return call(KEPT.findLoadedClass("SlowLoader$Needy"), number);
            default:
                throw new IllegalArgumentException(order);
        }
    }
}
