import java.util.function.IntSupplier;

/** Runs each shape of code many times, on a thread that is named after it. */
public class Shapes implements Runnable {
    static final IllegalStateException FAILURE = new IllegalStateException();
    static final Object LOCK = new Object();
    static int rounds;

    static int leaf() { return 1; }
    static int fail() { throw FAILURE; }

    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static void middle() { fail(); }
    static void twoFrames() {
        try { middle(); } catch (IllegalStateException e) { leaf(); }
    }

    static void caughtLocally() {
        try { throw FAILURE; } catch (IllegalStateException e) { leaf(); }
    }

    static void failsInFinally() {
        try { leaf(); } finally { fail(); }
    }

    static class Base {
        Base(int value) { if (value < 0) fail(); }
    }
    static class FailingSuper extends Base {
        FailingSuper() { super(-1); leaf(); }
    }
    static class FailingArgument extends Base {
        FailingArgument() { super(fail()); leaf(); }
    }
    static void failingSuper() {
        try { new FailingSuper(); } catch (IllegalStateException e) { leaf(); }
    }
    static void failingSuperUncaught() { new FailingSuper(); }
    static void failingArgument() {
        try { new FailingArgument(); } catch (IllegalStateException e) { leaf(); }
    }

    static void lambdas() {
        IntSupplier body = () -> leaf();
        IntSupplier reference = Shapes::leaf;
        body.getAsInt();
        reference.getAsInt();
    }

    static synchronized int lockedMethod() { return leaf(); }
    static int lockedBlock(boolean fails) {
        synchronized (LOCK) { return fails ? fail() : lockedMethod(); }
    }
    static void locks() {
        lockedBlock(false);
        lockedBlock(true);
    }

    @Override
    public void run() {
        String shape = Thread.currentThread().getName();
        for (int round = 0; round < rounds; round++) {
            try {
                switch (shape) {
                    case "recursion": fib(3); break;
                    case "twoFrames": twoFrames(); break;
                    case "caughtLocally": caughtLocally(); break;
                    case "failsInFinally": failsInFinally(); break;
                    case "failingSuper": failingSuper(); break;
                    case "failingSuperUncaught": failingSuperUncaught(); break;
                    case "failingArgument": failingArgument(); break;
                    case "lambdas": lambdas(); break;
                    default: locks();
                }
            } catch (IllegalStateException expected) {
                continue;
            }
        }
    }

    static void quit() { System.exit(7); }

    public static void main(String[] arguments) throws InterruptedException {
        rounds = Integer.parseInt(arguments[0]);
        Shapes shapes = new Shapes();
        Thread[] threads = new Thread[arguments.length - 1];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(shapes, arguments[i + 1]);
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        quit();
    }
}
