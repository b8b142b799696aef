/** A slow static initialiser, exceptions for control flow, real work, and a getter that only probes make slow. */
public class Habits {
    static long sink;
    int size = 1;

    static class Tables {
        static final long CHECKSUM;

        static {
            long sum = 1;
            for (int i = 0; i < 40_000_000; i++) {
                sum = sum * 6364136223846793005L + (sum >>> 7);
            }
            CHECKSUM = sum;
        }
    }

    int size() {
        return size;
    }

    static void addSizes(Habits habits) {
        for (int i = 0; i < 200_000; i++) {
            sink += habits.size();
        }
    }

    static int parse(String text) {
        return Integer.parseInt(text);
    }

    static void validate() {
        for (int i = 0; i < 30_000; i++) {
            try {
                sink += parse("n/a");
            } catch (NumberFormatException expected) {
                sink++;
            }
        }
    }

    static void crunch() {
        long sum = sink;
        for (int i = 0; i < 60_000_000; i++) {
            sum = sum * 6364136223846793005L + (sum >>> 7);
        }
        sink = sum;
    }

    public static void main(String[] arguments) {
        sink = Tables.CHECKSUM;
        for (int round = 0; round < 100; round++) {
            addSizes(new Habits());
        }
        validate();
        crunch();
    }
}
