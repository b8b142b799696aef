import java.math.BigInteger;

/** Pages of hot short calls, of which one sleeps. The argument is the number of lines on a page. */
public class Ledger {
    static final BigInteger LARGE = BigInteger.valueOf(7).pow(200);
    static final int SLOW = 900;
    static long sink;

    static int square() {
        return LARGE.multiply(LARGE).bitLength();
    }

    static int price(int line) {
        return line * 31 + 7;
    }

    static void post(int line, boolean isSlow) throws InterruptedException {
        if (isSlow) {
            Thread.sleep(1000);
        }
        sink += price(line) + square();
    }

    static void page(int number, int lines) throws InterruptedException {
        for (int line = 0; line < lines; line++) {
            post(line, number == SLOW && line == 0);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int number = 0; number < 1000; number++) {
            page(number, Integer.parseInt(arguments[0]));
        }
    }
}
