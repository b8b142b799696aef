package java.lang;

import static java.lang.CallreelProbe.*;

/**
 * What the methods call whose values the agent wants to see: those that carry a label, hand work over or are watched.
 * Like {@link CallreelProbe}, it calls nothing that can be traced.
 */
public final class CallreelProbeHook {
    /** As in crates/agent/src/callbacks/hooks.rs. */
    static final int RETURNED = 0;
    static final int THREW = 1;

    /** Null before there were virtual threads. */
    private static final Class<?> CARRIER = carrierClass();

    private static final long POOL = poolOffset();
    /** That of the virtual threads, once one has run. Each switch between them would look like a hand-off. */
    private static Object scheduler = new Object();

    private CallreelProbeHook() {}

    private static Class<?> carrierClass() {
        try {
            return Class.forName("jdk.internal.misc.CarrierThread", false, null);
        } catch (ClassNotFoundException e) {
            return null;
        }
    }

    private static long poolOffset() {
        try {
            return U.objectFieldOffset(java.util.concurrent.ForkJoinWorkerThread.class.getDeclaredField("pool"));
        } catch (NoSuchFieldException e) {
            throw new LinkageError("ForkJoinWorkerThread has no field pool", e);
        }
    }

    /** Returns zero if the end of the call is of no interest. */
    @Hidden
    public static long begin(
            int site, Object self, long a, long b, long c, long[] more, Object x, Object y, Object z, Object[] others) {
        if (U.getByte(null, STOPPED) != 0 || self == scheduler) {
            return 0;
        }
        Thread thread = Thread.currentThread();
        if (thread.getClass() == CARRIER) {
            Object pool = U.getObject(thread, POOL);
            if (pool != scheduler) {
                scheduler = pool;
            }
            return 0;
        }
        try {
            return beginCall(tid(), site, self, a, b, c, more, x, y, z, others);
        } catch (StackOverflowError tooDeepForTheAgent) {
            return 0;
        }
    }

    @Hidden
    public static void returned(long token) {
        end(token, RETURNED, 0, null);
    }

    @Hidden
    public static void returned(long result, long token) {
        end(token, RETURNED, result, null);
    }

    @Hidden
    public static void returned(double result, long token) {
        end(token, RETURNED, bits(result), null);
    }

    @Hidden
    public static void returned(Object result, long token) {
        end(token, RETURNED, 0, result);
    }

    @Hidden
    public static void threw(Object exception, long token) {
        end(token, THREW, 0, exception);
    }

    @Hidden
    public static long bits(double number) {
        return Double.doubleToRawLongBits(number);
    }

    @Hidden
    private static void end(long token, int ending, long bits, Object object) {
        if (token == 0) {
            return;
        }
        try {
            endCall(tid(), token, ending, bits, object);
        } catch (StackOverflowError tooDeepForTheAgent) {
            // The method has done its work and must return. The end of a caller will close its call.
            return;
        }
    }

    @Hidden
    private static native long beginCall(
            long tid, int site, Object self, long a, long b, long c, long[] more, Object x, Object y, Object z, Object[] others);

    @Hidden
    private static native void endCall(long tid, long token, int ending, long bits, Object object);
}
