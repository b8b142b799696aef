/** Allocates faster than a concurrent collector can free. */
public class Churn {
    static final Object[] KEPT = new Object[24];

    static void fill(int round) {
        for (int at = 0; at < 200; at++) {
            KEPT[(round + at) % KEPT.length] = new byte[200_000];
        }
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 40; round++) {
            fill(round);
        }
    }
}
