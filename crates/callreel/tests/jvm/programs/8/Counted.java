import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.SocketChannel;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.zip.Deflater;

/** Makes enough short calls to have them counted, and then does what its first argument says. */
public class Counted {
    static final RuntimeException FAILURE = new IllegalStateException();
    static final byte[] DATA = new byte[1 << 20];
    static volatile long sink;

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "small": work(2_000); break;
            case "threads": warmUp(); inThreads(Integer.parseInt(arguments[1]), arguments[2].equals("virtual")); break;
            case "slow": warmUp(); turnSlow(arguments[1].equals("sleeping")); break;
            case "hidden": warmUp(); hide(); break;
            case "reading": converse(arguments[1]); break;
            case "sorting": sortFor(1_500); order(); break;
            default: warmUp(); System.out.println(Thread.activeCount());
        }
    }

    static void warmUp() throws InterruptedException {
        for (int round = 0; round < 4; round++) {
            work(30_000);
            Thread.sleep(250);
        }
    }

    static void work(int steps) throws InterruptedException {
        for (int step = 0; step < steps; step++) {
            sink += step(step) + lookUp(0, false);
        }
    }

    static long step(int step) {
        long sum = fib(step & 7);
        try {
            sum += relay(step);
        } catch (IllegalStateException expected) {
            sum++;
        }
        return sum + build(step);
    }

    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static int relay(int step) { return refuse(step) + 1; }

    static int refuse(int step) {
        if (step % 97 == 0) throw FAILURE;
        return step;
    }

    /** Constructors fail in their super calls, where no handler sees it. */
    static long build(int step) {
        if (step % 499 == 0) {
            // The JDK catches this one.
            new FutureTask<>(Doomed::new).run();
        }
        try {
            return new Leaf(step).size + new Bag(step % 89 == 5 ? -1 : step % 7).size();
        } catch (IllegalStateException | IllegalArgumentException expected) {
            return 0;
        }
    }

    static class Root {
        final int size;

        Root(int size) {
            if (size % 101 == 0) throw FAILURE;
            // A virtual thread may go on on another carrier.
            if (size % 83 == 0) Thread.yield();
            this.size = size;
        }
    }

    static class Middle extends Root {
        Middle(int size) { super(size); }
    }

    static class Leaf extends Middle {
        Leaf(int size) { this(size, 0); }

        Leaf(int size, int more) { super(size + more); }
    }

    static class Doomed extends Middle {
        Doomed() { super(0); }
    }

    @SuppressWarnings("serial")
    static class Bag extends ArrayList<String> {
        Bag(int capacity) { super(capacity); }
    }

    static void inThreads(int count, boolean isVirtual) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            Runnable task = new Worker(2_000_000 / count);
            if (isVirtual) {
                threads.add((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task));
            } else {
                threads.add(new Thread(task));
                threads.get(index).start();
            }
        }
        for (Thread thread : threads) thread.join();
    }

    static class Worker implements Runnable {
        final int steps;

        Worker(int steps) { this.steps = steps; }

        @Override public void run() {
            try {
                work(steps / 2);
                Thread.sleep(1);
                work(steps / 2);
            } catch (InterruptedException never) {
                throw new AssertionError(never);
            }
        }
    }

    /** Short, until it is told to take some milliseconds. */
    static long lookUp(int millis, boolean sleeps) throws InterruptedException {
        if (millis == 0) return 1;
        if (sleeps) {
            Thread.sleep(millis);
            return 2;
        }
        long sum = 0;
        for (long end = System.nanoTime() + millis * 1_000_000L; System.nanoTime() < end; ) {
            for (int i = 0; i < 10_000; i++) sum += sum * 31 + i;
        }
        return sum;
    }

    static void turnSlow(boolean sleeps) throws InterruptedException {
        for (int call = 0; call < 3_000; call++) sink += lookUp(2, sleeps);
        last();
    }

    static void last() throws InterruptedException {
        for (int call = 0; call < 7; call++) sink += lookUp(1, true);
    }

    /** Spends its time where the timeline does not reach. */
    static void hide() throws Exception {
        sink += lookUp(600, false) + lookUp(300, true);
        new java.util.Random(1).nextBytes(DATA);
        compress();
        hash();
    }

    /** Reads bytes that are mostly in a buffer already, until a few come late. */
    static void converse(String kind) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = kind.equals("channel") ? SocketChannel.open().socket() : new Socket()) {
            client.connect(server.getLocalSocketAddress());
            InputStream in = new BufferedInputStream(client.getInputStream());
            OutputStream out = server.accept().getOutputStream();
            for (int round = 0; round < 200; round++) {
                out.write(new byte[8_000]);
                for (int read = 0; read < 8_000; read++) sink += next(in) + forward(null);
                Thread.sleep(3);
            }
            FutureTask<Void> lateWriter = new FutureTask<>(() -> {
                for (int write = 0; write < 5; write++) {
                    Thread.sleep(150);
                    out.write(1);
                }
                return null;
            });
            new Thread(lateWriter).start();
            receive(in);
            receiveFarBelow(in);
        }
    }

    static void receive(InputStream in) throws IOException {
        for (int read = 0; read < 3; read++) sink += next(in);
    }

    static int next(InputStream in) throws IOException { return in.read(); }

    static void receiveFarBelow(InputStream in) throws IOException { sink += forward(in) + forward(in); }

    static int forward(InputStream in) throws IOException { return in == null ? 0 : descend(in, 40); }

    static int descend(InputStream in, int levels) throws IOException {
        return levels == 0 ? in.read() : descend(in, levels - 1);
    }

    static void compress() {
        byte[] out = new byte[2 << 20];
        for (long end = System.nanoTime() + 600_000_000L; System.nanoTime() < end; ) {
            Deflater deflater = new Deflater();
            deflater.setInput(DATA);
            deflater.finish();
            sink += deflater.deflate(out);
            deflater.end();
        }
    }

    /** The JIT replaces this work by a stub of its own. */
    static void order() { sortFor(1_500); }

    static void sortFor(long millis) {
        int[] unsorted = new java.util.Random(1).ints(512).toArray();
        for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end; ) {
            java.util.Arrays.sort(unsorted.clone());
        }
    }

    static void hash() throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        for (long end = System.nanoTime() + 1_200_000_000L; System.nanoTime() < end; ) digest.update(DATA);
        sink += digest.digest()[0];
    }
}
