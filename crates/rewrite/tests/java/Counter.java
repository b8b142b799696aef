/** A probe that calls nothing and needs no initialiser, so the JDK's own classes can use it. */
public final class Counter {
    public static long events;

    private Counter() {}

    public static long enter(int id) {
        events++;
        return id;
    }

    public static void exit(long token) {
        events++;
    }

    public static void unwind(long token) {
        events++;
    }

    public static void caught(long token) {
        events++;
    }
}
