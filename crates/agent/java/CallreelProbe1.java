package java.lang;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import sun.misc.Unsafe;

/**
 * What rewritten methods call. It lives in java.lang because every loader and module can see that package.
 *
 * <p>It reads the memory that crates/recorder/src/board.rs describes, and calls nothing that can be traced.
 * A JVM can never unload it, so a change to it needs a new number in its name. Compile it
 * with scripts/build-probe.
 */
public final class CallreelProbe1 {
    static final long CACHE_INDEX_BITS = 0xFFFF;
    static final int METHOD_BITS = 0x3F_FFFF;
    /** Whatever a program passes as a call, these bits of it name a slot, and with one more a cursor. */
    static final long SLOT_BITS = 0x7FF_FF80;
    static final long CURSOR_BITS = SLOT_BITS | 32;
    static final int LIMIT = 8;
    static final int OWNER = 24;
    static final int RETURN = 1;
    static final int UNWIND = 2;
    static final int CAUGHT = 3;
    static final int NO_WAIT = -1;

    private static final Unsafe U = Unsafe.getUnsafe();
    static final long TID;
    static final long THREAD_CACHE;
    static final long SLOTS;
    static final long UNTIMED;
    static final long STOPPED;
    static final boolean STORES_NEED_FENCE;

    static {
        try {
            TID = U.objectFieldOffset(Thread.class.getDeclaredField("tid"));
        } catch (NoSuchFieldException e) {
            throw new LinkageError("Thread has no field tid", e);
        }
        link();
        THREAD_CACHE = constant(0);
        SLOTS = constant(1);
        UNTIMED = constant(2);
        STOPPED = constant(3);
        STORES_NEED_FENCE = constant(4) != 0;
    }

    private CallreelProbe1() {}

    /** Returns the call, which the method keeps in a local for its other probes. */
    @Hidden
    public static long enter(int method) {
        long tid = U.getLong(Thread.currentThread(), TID);
        long slot = U.getInt(null, THREAD_CACHE + ((tid & CACHE_INDEX_BITS) << 2));
        long cursor = SLOTS + slot;
        if (U.getLong(null, cursor + OWNER) == tid) {
            long pos = U.getLong(null, cursor);
            if (pos < (U.getLong(null, cursor + LIMIT) & U.getByte(null, UNTIMED + (method & METHOD_BITS)))) {
                U.putInt(null, pos, method << 2);
                if (STORES_NEED_FENCE) {
                    U.storeFence();
                }
                // Last, so that a stack overflow in this method leaves no entry behind.
                U.putLong(null, cursor, pos + 4);
                return pos << 32 | slot;
            }
        }
        return enterSlowly(method, slot);
    }

    @Hidden
    public static void exit(long call) {
        long cursor = SLOTS + (call & CURSOR_BITS);
        long pos = U.getLong(null, cursor);
        if (pos < U.getLong(null, cursor + LIMIT)) {
            U.putInt(null, pos, (int) (call >>> 32) | RETURN);
            if (STORES_NEED_FENCE) {
                U.storeFence();
            }
            U.putLong(null, cursor, pos + 4);
            return;
        }
        try {
            exitSlowly(call, RETURN);
        } catch (StackOverflowError tooDeepForTheRecorder) {
            // The method has done its work and must return. The exit of a caller will close its call.
            return;
        }
    }

    @Hidden
    public static void unwind(long call) {
        exitSlowly(call, UNWIND);
    }

    @Hidden
    public static void caught(long call) {
        exitSlowly(call, CAUGHT);
    }

    /** The probes of the JDK's methods in which a virtual thread waits. */
    @Hidden
    public static long beginWait(int kind) {
        return noteWait(tid(), kind, true) ? kind : NO_WAIT;
    }

    @Hidden
    public static void endWait(long kind) {
        noteWait(tid(), (int) kind, false);
    }

    @Hidden
    public static void keepWaiting(long kind) {}

    @Hidden
    @DontInline
    private static long enterSlowly(int method, long cachedSlot) {
        if (U.getByte(null, STOPPED) != 0) {
            return 0;
        }
        long tid = tid();
        long slot = U.getLong(null, SLOTS + OWNER + cachedSlot) == tid ? cachedSlot : findSlot(Thread.currentThread());
        return slot == 0 ? 0 : stampEntry(tid, slot, method);
    }

    @Hidden
    @DontInline
    private static void exitSlowly(long call, int action) {
        if (call != 0) {
            stampExit(tid(), call, action);
        }
    }

    @Hidden
    private static long tid() {
        return U.getLong(Thread.currentThread(), TID);
    }

    /** The agent binds this one, and it binds the others. Left to the JVM, looking them up would run Java code. */
    private static native void link();

    static native long constant(int index);

    @Hidden
    private static native long findSlot(Thread current);

    @Hidden
    private static native long stampEntry(long tid, long slot, int method);

    @Hidden
    private static native void stampExit(long tid, long call, int action);

    @Hidden
    private static native boolean noteWait(long tid, int kind, boolean begins);
}

/** Stands for the JDK's annotation that keeps a method out of stack traces. The agent puts in its real name. */
@Retention(RetentionPolicy.RUNTIME)
@interface Hidden {}

/** Stands for the JDK's annotation of this name. */
@Retention(RetentionPolicy.RUNTIME)
@interface DontInline {}
