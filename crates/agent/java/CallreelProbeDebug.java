package java.lang;

/** What the code at a breakpoint calls. Its methods are those of {@link CallreelProbeHook} that a point needs. */
public final class CallreelProbeDebug {
    private CallreelProbeDebug() {}

    @Hidden
    public static long begin(
            int site, Object self, long a, long b, long c, long[] more, Object x, Object y, Object z, Object[] others) {
        try {
            reach(Thread.currentThread(), site, self, a, b, c, more, x, y, z, others);
        } catch (StackOverflowError tooDeepForTheAgent) {
            return 0;
        }
        return 0;
    }

    @Hidden
    public static long bits(double number) {
        return Double.doubleToRawLongBits(number);
    }

    @Hidden
    private static native void reach(
            Thread current, int site, Object self, long a, long b, long c, long[] more, Object x, Object y, Object z, Object[] others);
}
