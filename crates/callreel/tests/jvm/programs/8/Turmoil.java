import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.LongUnaryOperator;

/** Does at once all that makes a stack hard to walk, for the given milliseconds. A second argument adds socket I/O. */
public final class Turmoil {
    private static volatile Object sink;

    /** Loaded again and again, compiled, and dropped. */
    public static final class Fleeting implements LongUnaryOperator {
        @Override
        public long applyAsLong(long value) {
            for (int round = 0; round < 100; round++) {
                value = value * 31 + (value >>> 7);
            }
            return value;
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    private static Object unload() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Turmoil.class.getResourceAsStream("Turmoil$Fleeting.class")) {
            for (int next = in.read(); next >= 0; next = in.read()) {
                bytes.write(next);
            }
        }
        for (int loaders = 0; loaders < 5; loaders++) {
            Class<?> fleeting = new Loader().define(bytes.toByteArray());
            LongUnaryOperator operator = (LongUnaryOperator) fleeting.getConstructor().newInstance();
            for (int call = 0; call < 10_000; call++) {
                sink = operator.applyAsLong(call);
            }
        }
        System.gc();
        return null;
    }

    private static Object startThreads() throws Exception {
        Thread thread = new Thread(() -> sink = new Fleeting().applyAsLong(1));
        thread.start();
        thread.join();
        return null;
    }

    private static int dive(int depth) {
        return dive(depth + 1) + 1;
    }

    private static Object overflow() {
        try {
            return dive(0);
        } catch (StackOverflowError e) {
            return e;
        }
    }

    private static Object copyAndThrow() {
        try {
            return Long.parseLong(String.format("%s%d", new int[10_000].clone(), System.nanoTime()));
        } catch (NumberFormatException e) {
            return e;
        }
    }

    private static Object switchVirtualThreads() throws Exception {
        ExecutorService pool = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        List<Future<?>> tasks = new ArrayList<>();
        for (int task = 0; task < 50; task++) {
            tasks.add(pool.submit(() -> onVirtualThread(20)));
        }
        for (Future<?> task : tasks) {
            task.get();
        }
        pool.shutdown();
        return null;
    }

    private static void onVirtualThread(int depth) {
        for (int call = 0; call < 50; call++) {
            sink = new Fleeting().applyAsLong(call);
        }
        Thread.yield();
        if (depth > 0) {
            onVirtualThread(depth - 1);
        }
    }

    private static Object exchangeBytes() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket near = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket far = server.accept()) {
            FutureTask<Object> echo = new FutureTask<>(() -> exchangeFarBelow(far, false, 40));
            new Thread(echo).start();
            exchangeFarBelow(near, true, 40);
            return echo.get();
        }
    }

    private static Object exchangeFarBelow(Socket socket, boolean leads, int depth) throws Exception {
        if (depth > 0) {
            return exchangeFarBelow(socket, leads, depth - 1);
        }
        for (int round = 0; round < 200; round++) {
            if (leads) {
                socket.getOutputStream().write(round);
            }
            if (socket.getInputStream().read() != round) {
                throw new AssertionError("a byte was lost in round " + round);
            }
            if (!leads) {
                socket.getOutputStream().write(round);
            }
        }
        return socket;
    }

    public static void main(String[] arguments) throws Exception {
        List<Callable<Object>> steps = new ArrayList<>();
        steps.add(Turmoil::unload);
        steps.add(Turmoil::startThreads);
        steps.add(Turmoil::overflow);
        steps.add(Turmoil::copyAndThrow);
        if (Double.parseDouble(System.getProperty("java.specification.version")) >= 21) {
            steps.add(Turmoil::switchVirtualThreads);
        }
        if (arguments.length > 1) {
            steps.add(Turmoil::exchangeBytes);
        }
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000;
        ExecutorService pool = Executors.newCachedThreadPool();
        List<Future<?>> loops = new ArrayList<>();
        for (Callable<Object> step : steps) {
            loops.add(pool.submit(() -> {
                for (int turns = 0; turns < 10 || System.nanoTime() < end; turns++) {
                    sink = step.call();
                }
                return null;
            }));
        }
        System.out.println("ready");
        pool.shutdown();
        for (Future<?> loop : loops) {
            loop.get();
        }
        System.out.println("survived");
    }
}
