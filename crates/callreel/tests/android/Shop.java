import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Does what each line of its input says, and then prints how many lines it has obeyed. */
public class Shop {
    static volatile Object kept;
    static volatile long sink;

    public static void main(String[] arguments) throws IOException, InterruptedException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (int obeyed = 0; ; obeyed++) {
            System.out.println("[" + obeyed + "]");
            String line = input.readLine();
            String[] words = (line == null ? "exit 0" : line).split(" ");
            int count = Integer.parseInt(words[1]);
            switch (words[0]) {
                case "orders": for (int i = 0; i < count; i++) order(i); break;
                case "clerk": Thread clerk = new Clerk(count); clerk.start(); clerk.join(); break;
                case "tickets": for (int i = 0; i < count; i++) issue(); break;
                case "arrays": for (int i = 0; i < count; i++) kept = new short[500]; break;
                case "spin": spin(count); break;
                default: return;
            }
        }
    }

    static void order(int number) {
        try {
            sink += price(1) + price(number % 10);
        } catch (ArithmeticException expected) {
            sink++;
        }
    }

    static int price(int divisor) { return 100 / divisor; }

    static void issue() { kept = new Ticket(); }

    static void spin(int millis) {
        for (long start = System.nanoTime(); System.nanoTime() - start < millis * 1_000_000L; ) sink++;
    }

    static class Ticket {}

    static class Clerk extends Thread {
        final int count;

        Clerk(int count) {
            super("clerk");
            this.count = count;
        }

        @Override public void run() { for (int i = 0; i < count; i++) file(); }

        void file() { sink++; }
    }
}
