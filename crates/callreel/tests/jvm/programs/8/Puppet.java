import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Does what each line of its input says, and then prints how many lines it has obeyed. */
public class Puppet {
    static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
    static int obeyed;
    static volatile long sink;

    public static void main(String[] arguments) throws Exception {
        obey();
    }

    static void obey() throws IOException, InterruptedException {
        while (true) {
            System.out.println("[" + obeyed++ + "]");
            String line = INPUT.readLine();
            String[] words = (line == null ? "exit" : line).split(" ");
            int count = words.length > 1 ? Integer.parseInt(words[1]) : 0;
            switch (words[0]) {
                case "tiny": for (int i = 0; i < count; i++) sink += tiny(i); break;
                case "batch": batch(count); break;
                case "hold": hold(); break;
                case "release": return;
                case "requests": for (int i = 0; i < count; i++) request(i == count / 2 ? 1500 : 0); break;
                case "last": request(count); System.exit(0); break;
                case "fail": try { request(-1); } catch (IllegalArgumentException expected) { sink++; } break;
                case "nap": new Thread(new Napper(count), "napper").start(); Napper.awaitStart(); break;
                case "churn": new Thread(new Churner(), "churner").start(); break;
                default: System.exit(0);
            }
        }
    }

    static int tiny(int value) { return value * 3; }

    static void batch(int count) { for (int i = 0; i < count; i++) sink += tiny(i); }

    static void hold() throws IOException, InterruptedException { obey(); }

    static void request(int millis) throws InterruptedException {
        batch(20);
        query(millis);
        batch(30);
    }

    static void query(int millis) throws InterruptedException { if (millis != 0) Thread.sleep(millis); }

    /** Sleeps in one method, and then for ever in its caller. */
    static class Napper implements Runnable {
        static volatile boolean hasStarted;
        final int millis;

        Napper(int millis) { this.millis = millis; }

        static void awaitStart() { while (!hasStarted) Thread.yield(); }

        @Override public void run() {
            try {
                nap();
                System.out.println("awake");
                Thread.sleep(Long.MAX_VALUE);
            } catch (InterruptedException never) {
                throw new AssertionError(never);
            }
        }

        void nap() throws InterruptedException {
            hasStarted = true;
            Thread.sleep(millis);
        }
    }

    static class Churner implements Runnable {
        @Override public void run() { while (true) lap(); }

        void lap() { for (int i = 0; i < 100_000; i++) sink += step(i); }

        int step(int value) { return value ^ 5; }
    }
}
