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

    public static void unwind(Object exception, long token) {
        events++;
    }

    public static void caught(Object exception, long token, int rethrower) {
        events++;
    }
}
