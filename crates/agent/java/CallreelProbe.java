package java.lang;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import sun.misc.Unsafe;

/**
 * What rewritten methods call. It lives in java.lang because every loader and module can see that package.
 *
 * <p>It reads the memory that crates/recorder/src/probe_memory.rs describes, and calls nothing that can be traced.
 * Any code can call it, so no argument may lead outside the calling thread's own memory.
 * Compile it with scripts/build-probe.
 */
public final class CallreelProbe {
    static final long CACHE_INDEX_BITS = 0xFFFF;
    static final int METHOD_BITS = 0x3F_FFFF;
    /** These bits of a call name a slot, and with one more a cursor. The slot may be another thread's. */
    static final long SLOT_BITS = 0x7FF_FF80;
    static final long CURSOR_BITS = SLOT_BITS | 32;
    static final long FLAG_BITS = 0x7F;
    static final int MOST_CONSTRUCTORS = 31;
    static final int LIMIT = 8;
    static final int OWNER = 24;
    static final int RETURN = 1;
    static final int UNWIND = 2;
    static final int CAUGHT = 3;
    static final int NO_WAIT = -1;
    static final int NO_METHOD = 0;
    static final int REHEARSAL_STRIDES = 1000;
    static final int REHEARSAL_STRIDE_BYTES = 512;

    static final Unsafe U = Unsafe.getUnsafe();
    static final long TID;
    static final long THREAD_CACHE;
    static final long SLOTS;
    static final long UNTIMED;
    static final long STOPPED;
    static final boolean STORES_NEED_FENCE;
    /** Threads without a slot share the first of these stacks, where nothing but garbage can come of it. */
    static final long CONSTRUCTORS_BY_SLOT;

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
        CONSTRUCTORS_BY_SLOT = constant(8);
    }

    private CallreelProbe() {}

    /**
     * Returns the call, which the method keeps in a local for its other probes. Inlined, this makes a real program's
     * code much larger, which gains a seventh on some processors and loses as much or more on others.
     */
    @Hidden
    @DontInline
    public static long enter(int method) {
        long tid = U.getLong(Thread.currentThread(), TID);
        long slot = U.getInt(null, THREAD_CACHE + ((tid & CACHE_INDEX_BITS) << 2));
        long cursor = SLOTS + slot;
        if (U.getLong(null, cursor + OWNER) == tid) {
            long pos = U.getLong(null, cursor);
            if (pos < (U.getLong(null, cursor + LIMIT) & U.getByte(null, UNTIMED + (method & METHOD_BITS)))) {
                U.putInt(null, pos, (method & METHOD_BITS) << 2);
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
        if (pos < U.getLong(null, cursor + LIMIT)
                && U.getLong(null, cursor + OWNER) == U.getLong(Thread.currentThread(), TID)) {
            U.putInt(null, pos, (int) (call >>> 32) | RETURN);
            if (STORES_NEED_FENCE) {
                U.storeFence();
            }
            U.putLong(null, cursor, pos + 4);
            return;
        }
        try {
            exitSlowly(call);
        } catch (StackOverflowError tooDeepForTheRecorder) {
            // The method has done its work and must return. The exit of a caller will close its call.
            return;
        }
    }

    /** Records a whole call of a method that cannot call, wait or throw. Inlined, it leaves its caller no call. */
    @Hidden
    public static long enterAndExit(int method) {
        long tid = U.getLong(Thread.currentThread(), TID);
        long cursor = SLOTS + U.getInt(null, THREAD_CACHE + ((tid & CACHE_INDEX_BITS) << 2));
        if (U.getLong(null, cursor + OWNER) == tid) {
            long pos = U.getLong(null, cursor);
            if (pos + 4 < (U.getLong(null, cursor + LIMIT) & U.getByte(null, UNTIMED + (method & METHOD_BITS)))) {
                U.putInt(null, pos, (method & METHOD_BITS) << 2);
                U.putInt(null, pos + 4, (int) pos | RETURN);
                if (STORES_NEED_FENCE) {
                    U.storeFence();
                }
                U.putLong(null, cursor, pos + 8);
                return 0;
            }
        }
        enterAndExitSlowly(method);
        return 0;
    }

    @Hidden
    public static void unwind(Object exception, long call) {
        noteException(exception, call, UNWIND, 0);
        seeException(constructorsOf(call), true, false);
    }

    @Hidden
    public static void caught(Object exception, long call, int rethrower) {
        noteException(exception, call, CAUGHT, rethrower);
        seeException(constructorsOf(call), false, false);
    }

    /**
     * No handler can cover a constructor's super call. So each thread keeps a stack of the constructors that are in that
     * call: its depth, and then one entry for each.
     */
    @Hidden
    public static void beforeSuper(long call, int method) {
        if (call != 0) {
            pushConstructor(constructorsOf(call), call, method);
        }
    }

    /** No probe at all may see an exception from that one. */
    @Hidden
    public static void beforeUntracedSuper(long call, int method) {
        beforeSuper(call, method);
        watchSuperCall(constructorsOf(call), call);
    }

    @Hidden
    public static void afterSuper(long call, int method) {
        if (call != 0) {
            popConstructor(constructorsOf(call), call, method);
        }
    }

    /** The probes of the JDK's methods in which a thread waits, or may wait, for I/O or as a virtual thread. */
    @Hidden
    public static long beginWait(int kind) {
        return noteWait(tid(), kind, true) ? kind : NO_WAIT;
    }

    @Hidden
    public static void endWait(long kind) {
        noteWait(tid(), (int) kind, false);
    }

    @Hidden
    public static void endWait(Object exception, long kind) {
        endWait(kind);
    }

    /** A Kotlin coroutine's call is about to leave its thread, or has come back on one. */
    @Hidden
    @DontInline
    public static void suspension(Object continuation, int method, int awaited) {
        try {
            if (U.getByte(null, STOPPED) == 0) {
                noteSuspension(tid(), System.identityHashCode(continuation), method, awaited);
            }
        } catch (StackOverflowError tooDeepForTheRecorder) {
            // The coroutine must still suspend, since its callee has.
            return;
        }
    }

    @Hidden
    public static void skip(long call) {}

    @Hidden
    public static void skip(Object exception, long call) {}

    @Hidden
    public static void skip(Object exception, long call, int rethrower) {}

    /**
     * Has the JIT compile the probes while they mostly take their fast paths. It keeps that profile for all the code
     * that it inlines them into, and the first calls of a program, which are all timed, would teach it the opposite.
     * This borrows the slot and the method id that belong to no one, so it must run before any class has probes.
     */
    static void rehearse() {
        long tid = tid();
        long events = U.allocateMemory(REHEARSAL_STRIDE_BYTES);
        U.putByte(null, UNTIMED + NO_METHOD, (byte) -1);
        U.putLong(null, SLOTS + LIMIT, events + REHEARSAL_STRIDE_BYTES);
        try {
            for (int stride = 0; stride < REHEARSAL_STRIDES; stride++) {
                U.putLong(null, SLOTS, events);
                for (int bytes = 0; bytes <= REHEARSAL_STRIDE_BYTES; bytes += 16) {
                    // Each stride begins as a new thread does, and ends at the limit.
                    U.putLong(null, SLOTS + OWNER, bytes == 0 && stride % 2 == 0 ? 0 : tid);
                    exit(enter(NO_METHOD));
                    enterAndExit(NO_METHOD);
                }
            }
        } finally {
            U.putLong(null, SLOTS + OWNER, 0);
            U.putLong(null, SLOTS + LIMIT, 0);
            U.putLong(null, SLOTS, 0);
            U.putByte(null, UNTIMED + NO_METHOD, (byte) 0);
            U.freeMemory(events);
        }
    }

    @Hidden
    @DontInline
    private static long enterSlowly(int method, long cachedSlot) {
        if (U.getByte(null, STOPPED) != 0 || method == NO_METHOD) {
            return 0;
        }
        long tid = tid();
        long slot = U.getLong(null, SLOTS + OWNER + cachedSlot) == tid ? cachedSlot : findSlot(Thread.currentThread());
        return slot == 0 ? 0 : stampEntry(tid, slot, method);
    }

    @Hidden
    @DontInline
    private static void exitSlowly(long call) {
        if (call != 0) {
            stampExit(tid(), call);
        }
    }

    /** Counts the exception if it is new, and records what it has done to a traced call. */
    @Hidden
    @DontInline
    static void noteException(Object exception, long call, int action, int rethrower) {
        if (call != 0 && U.getByte(null, STOPPED) == 0) {
            stampException(tid(), call, action, exception, System.identityHashCode(exception), rethrower);
        }
    }

    @Hidden
    @DontInline
    private static void enterAndExitSlowly(int method) {
        exit(enter(method));
    }

    @Hidden
    @ForceInline
    private static long constructorsOf(long call) {
        long slot = call & SLOT_BITS;
        boolean isOwn = U.getLong(null, SLOTS + OWNER + slot) == U.getLong(Thread.currentThread(), TID);
        return CONSTRUCTORS_BY_SLOT + (isOwn ? 2 * slot : 0);
    }

    @Hidden
    @ForceInline
    static void pushConstructor(long stack, long call, int method) {
        long depth = U.getLong(null, stack);
        if (depth < MOST_CONSTRUCTORS) {
            U.putLong(null, stack + 8 + (depth << 3), entry(call, method));
            U.putLong(null, stack, depth + 1);
        } else {
            pushSlowly(stack, entry(call, method));
        }
    }

    @Hidden
    @ForceInline
    static void popConstructor(long stack, long call, int method) {
        long depth = U.getLong(null, stack);
        if (depth > 0 && depth <= MOST_CONSTRUCTORS && U.getLong(null, stack + (depth << 3)) == entry(call, method)) {
            U.putLong(null, stack, depth - 1);
        } else {
            popSlowly(stack, entry(call, method));
        }
    }

    @Hidden
    @ForceInline
    private static long entry(long call, int method) {
        return call & (-1L << 32 | FLAG_BITS) | (method & METHOD_BITS) << 7;
    }

    /** The entries may be those of exceptions that no probe has seen. Beyond them only the depth is kept. */
    @Hidden
    @DontInline
    private static void pushSlowly(long stack, long entry) {
        if (U.getLong(null, stack) == MOST_CONSTRUCTORS && stack != CONSTRUCTORS_BY_SLOT) {
            dropUnwound(tid(), stack, false, false);
        }
        long depth = U.getLong(null, stack);
        if (depth < MOST_CONSTRUCTORS) {
            U.putLong(null, stack + 8 + (depth << 3), entry);
        }
        U.putLong(null, stack, depth + 1);
    }

    @Hidden
    @DontInline
    private static void popSlowly(long stack, long entry) {
        long depth = U.getLong(null, stack);
        if (depth > MOST_CONSTRUCTORS) {
            U.putLong(null, stack, depth - 1);
        } else if (stack != CONSTRUCTORS_BY_SLOT) {
            dropAbove(tid(), stack, entry);
        }
    }

    @Hidden
    @DontInline
    static void watchSuperCall(long stack, long call) {
        if (call != 0 && stack != CONSTRUCTORS_BY_SLOT) {
            watchSuper(tid(), stack, call);
        }
    }

    @Hidden
    static void seeException(long stack, boolean leavesMethod, boolean isCounted) {
        if (U.getLong(null, stack) != 0 && stack != CONSTRUCTORS_BY_SLOT) {
            dropUnwound(tid(), stack, leavesMethod, isCounted);
        }
    }

    @Hidden
    static long tid() {
        return U.getLong(Thread.currentThread(), TID);
    }

    /** The agent binds this one, and it binds the others. Left to the JVM, looking them up would run Java code. */
    private static native void link();

    static native long constant(int index);

    @Hidden
    static native long findSlot(Thread current);

    @Hidden
    private static native long stampEntry(long tid, long slot, int method);

    @Hidden
    private static native void stampExit(long tid, long call);

    @Hidden
    private static native void stampException(long tid, long call, int action, Object exception, int hash, int rethrower);

    @Hidden
    private static native boolean noteWait(long tid, int kind, boolean begins);

    @Hidden
    private static native void noteSuspension(long tid, int continuation, int method, int awaited);

    @Hidden
    private static native void watchSuper(long tid, long stack, long call);

    @Hidden
    private static native void dropUnwound(long tid, long stack, boolean leavesMethod, boolean isCounted);

    @Hidden
    private static native void dropAbove(long tid, long stack, long entry);
}

/** Stands for the JDK's annotation that keeps a method out of stack traces. The agent puts in its real name. */
@Retention(RetentionPolicy.RUNTIME)
@interface Hidden {}

/** Stands for the JDK's annotation of this name. */
@Retention(RetentionPolicy.RUNTIME)
@interface DontInline {}

/** Stands for the JDK's annotation of this name. */
@Retention(RetentionPolicy.RUNTIME)
@interface ForceInline {}
