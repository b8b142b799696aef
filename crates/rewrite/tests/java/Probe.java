/** Logs each event as a sign and the method's id. The probe named by the property "failing" then throws. */
public final class Probe {
    private static final String FAILING = System.getProperty("failing", "");
    /** Spreads an id over both halves of the token, so that damage to either shows. */
    private static final long SPREAD = 0x1_0000_0001L;
    private static final StringBuilder EVENTS = new StringBuilder();

    private Probe() {}

    public static long enter(int id) {
        long token = Integer.toUnsignedLong(id) * SPREAD;
        log("enter", '+', token);
        return token;
    }

    public static void exit(long token) {
        log("exit", '-', token);
    }

    public static void unwind(Object exception, long token) {
        log("unwind", '!', token);
    }

    public static void caught(Object exception, long token, int rethrower) {
        log("caught", '?', token);
    }

    static String takeEvents() {
        String events = EVENTS.toString();
        EVENTS.setLength(0);
        return events;
    }

    private static void log(String probe, char sign, long token) {
        EVENTS.append(sign).append(Long.divideUnsigned(token, SPREAD)).append(' ');
        if (Long.remainderUnsigned(token, SPREAD) != 0) {
            Runtime.getRuntime().halt(3);
        }
        if (probe.equals(FAILING)) {
            throw new StackOverflowError(probe);
        }
    }
}
