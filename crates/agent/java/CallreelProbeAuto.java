package java.lang;

import static java.lang.CallreelProbe.*;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Field;

/**
 * The probes of --mode auto, which count the calls of a method that has a counter and leave the others to
 * {@link CallreelProbe}. The JIT takes a method's counter for a constant, so all that stays of them is one increment.
 *
 * <p>They read the memory that crates/recorder/src/counters.rs and crates/agent/src/calls/counting describe.
 */
public final class CallreelProbeAuto {
    /** Marks a call whose high half is its counter. */
    static final long COUNTED = 4;
    static final int COUNTER_BITS = 0xFFFF;
    static final int PAGE_SHIFT = 10;
    static final int PAGE_BITS = (1 << PAGE_SHIFT) - 1;
    /** A thread that starts while the JVM dies gets no table, and its mark is still a stack size. */
    static final long MOST_STACK_BYTES = Integer.MAX_VALUE;
    static final int REHEARSAL_ROUNDS = 4_000;
    static final int REHEARSED = METHOD_BITS;
    /** No method gets it. */
    static final char REHEARSAL_COUNTER = 1 + MOST_CONSTRUCTORS;

    /** Each method's counter, or zero while it is traced. The agent fills it. */
    @Stable
    private static final char[][] COUNTERS = new char[(METHOD_BITS >> PAGE_SHIFT) + 1][];

    /** Where a thread keeps the object that has its mark, or zero if the thread has the mark itself. */
    private static final long HOLDER;
    private static final long MARK;
    private static final long SHARED_TABLE;
    private static final long UNWINDS;

    static {
        Field holder = field(Thread.class, "holder");
        HOLDER = holder == null ? 0 : U.objectFieldOffset(holder);
        MARK = U.objectFieldOffset(field(holder == null ? Thread.class : holder.getType(), "stackSize"));
        SHARED_TABLE = constant(6);
        UNWINDS = constant(7);
    }

    private CallreelProbeAuto() {}

    /**
     * It is not forced inline, and its size is between the two compilers' limits. So C2 inlines it, and C1 does not:
     * C1's code would update a profile for each of its branches at every call.
     */
    @Hidden
    public static long enter(int method) {
        char[] page = COUNTERS[(method & METHOD_BITS) >> PAGE_SHIFT];
        int counter = page == null ? 0 : page[method & PAGE_BITS];
        if (counter == 0) {
            CallreelProbeGate.pass();
            return CallreelProbe.enter(method);
        }
        long mark = markOf(Thread.currentThread());
        if (mark > MOST_STACK_BYTES) {
            long address = mark + ((long) counter << 3);
            U.putLong(null, address, U.getLong(null, address) + 1);
        } else {
            countOnCarrier(counter);
        }
        return (long) counter << 32 | COUNTED;
    }

    @Hidden
    @ForceInline
    public static void exit(long call) {
        if ((call & COUNTED) == 0) {
            exitTraced(call);
        }
    }

    @Hidden
    @DontInline
    public static void unwind(Object exception, long call) {
        if ((call & COUNTED) != 0) {
            U.getAndAddLong(null, UNWINDS + ((call >>> 32 & COUNTER_BITS) << 3), 1);
        }
        noteException(exception, call, UNWIND, 0);
        seeException(constructors(), true, (call & COUNTED) != 0);
    }

    @Hidden
    @DontInline
    public static void caught(Object exception, long call, int rethrower) {
        noteException(exception, call, CAUGHT, rethrower);
        seeException(constructors(), false, (call & COUNTED) != 0);
    }

    @Hidden
    public static void suspension(Object continuation, int method, int awaited) {
        char[] page = COUNTERS[(method & METHOD_BITS) >> PAGE_SHIFT];
        if (page == null || page[method & PAGE_BITS] == 0) {
            CallreelProbe.suspension(continuation, method, awaited);
        }
    }

    @Hidden
    @ForceInline
    public static void beforeSuper(long call, int method) {
        pushConstructor(constructors(), call, method);
    }

    @Hidden
    @ForceInline
    public static void beforeUntracedSuper(long call, int method) {
        pushConstructor(constructors(), call, method);
        if ((call & COUNTED) == 0) {
            watchSuperCall(constructors(), call);
        }
    }

    @Hidden
    @ForceInline
    public static void afterSuper(long call, int method) {
        popConstructor(constructors(), call, method);
    }

    /**
     * Shows the JIT every way in which the probes choose between tracing and counting. All methods share that profile.
     * Code that left out a way would be discarded when it came, and the JIT would hold each such case against every
     * method that it inlines a probe into, until it stopped leaving out the program's own rare paths.
     */
    static void rehearse() {
        char[] page = new char[PAGE_BITS + 1];
        page[REHEARSED & PAGE_BITS] = REHEARSAL_COUNTER;
        COUNTERS[REHEARSED >> PAGE_SHIFT] = page;
        for (int round = 0; round < REHEARSAL_ROUNDS; round++) {
            // With a counter, on a page without one, and on no page.
            for (int method : new int[] {REHEARSED, REHEARSED - 1, REHEARSED, NO_METHOD}) {
                exit(enter(method));
            }
        }
        COUNTERS[REHEARSED >> PAGE_SHIFT] = null;
    }

    private static Field field(Class<?> type, String name) {
        try {
            return type.getDeclaredField(name);
        } catch (NoSuchFieldException absent) {
            return null;
        }
    }

    /**
     * The address of a platform thread's table of counters. The agent puts it in place of the stack size that
     * the thread asked for, which the JVM has no more use for, since no look-up is as fast as a field.
     */
    @Hidden
    @ForceInline
    private static long markOf(Thread thread) {
        Object holder = HOLDER == 0 ? thread : U.getObject(thread, HOLDER);
        return holder == null ? 0 : U.getLong(holder, MARK);
    }

    /** A virtual thread counts in its carrier's table. It cannot lose the carrier between the load and the store. */
    @Hidden
    @DontInline
    private static void countOnCarrier(int counter) {
        long mark = markOf(Carrier.currentCarrierThread());
        if (mark > MOST_STACK_BYTES) {
            long address = mark + ((long) counter << 3);
            U.putLong(null, address, U.getLong(null, address) + 1);
        } else {
            U.getAndAddLong(null, SHARED_TABLE + ((long) counter << 3), 1);
        }
    }

    @Hidden
    @DontInline
    private static void exitTraced(long call) {
        CallreelProbe.exit(call);
    }

    /** The address of this thread's stack of constructors, which is at the start of its table if it has one. */
    @Hidden
    @ForceInline
    private static long constructors() {
        long mark = markOf(Thread.currentThread());
        return mark > MOST_STACK_BYTES ? mark : constructorsBySlot();
    }

    @Hidden
    @DontInline
    private static long constructorsBySlot() {
        long tid = tid();
        long slot = U.getInt(null, THREAD_CACHE + ((tid & CACHE_INDEX_BITS) << 2));
        if (U.getLong(null, SLOTS + OWNER + slot) != tid) {
            slot = findSlot(Thread.currentThread());
        }
        return CONSTRUCTORS_BY_SLOT + 2 * slot;
    }
}

/** Stands for Thread, whose method has this name from Java 19 on. The agent puts in the real names. */
final class Carrier {
    private Carrier() {}

    static native Thread currentCarrierThread();
}

/** Stands for the JDK's annotation of this name. */
@Retention(RetentionPolicy.RUNTIME)
@interface Stable {}
