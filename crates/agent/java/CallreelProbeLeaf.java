package java.lang;

import static java.lang.CallreelProbe.*;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import jdk.internal.misc.Unsafe;
import jdk.internal.vm.annotation.Hidden;

/**
 * Probes for exact timing that reach the recorder by a plain call. A JNI call ends in a memory fence, which on some
 * processors costs as much as reading the clock. Whatever might block is left to {@link CallreelProbe}.
 */
public final class CallreelProbeLeaf {
    /** Method handles generate classes at their first calls, which must not happen on a stack that is nearly full. */
    private static final int WARM_UP_CALLS = 300;

    private static final Unsafe U = Unsafe.getUnsafe();
    private static final MethodHandle STAMP = link();

    static {
        try {
            for (int i = 0; i < WARM_UP_CALLS; i++) {
                stamp(0, 0);
            }
        } catch (Throwable error) {
            throw new LinkageError("the recorder cannot be called", error);
        }
    }

    private CallreelProbeLeaf() {}

    @Hidden
    public static long enter(int method) throws Throwable {
        long tid = U.getLong(Thread.currentThread(), TID);
        long slot = U.getInt(null, THREAD_CACHE + ((tid & CACHE_INDEX_BITS) << 2));
        if (U.getLong(null, SLOTS + OWNER + slot) == tid) {
            long pos = stamp(slot, (method & METHOD_BITS) << 2);
            if (pos != 0) {
                return pos << 32 | slot;
            }
        }
        return CallreelProbe.enter(method);
    }

    @Hidden
    public static void exit(long call) throws Throwable {
        long slot = call & SLOT_BITS;
        try {
            if (U.getLong(null, SLOTS + OWNER + slot) != U.getLong(Thread.currentThread(), TID)
                    || stamp(slot, (int) (call >>> 32) | RETURN) == 0) {
                CallreelProbe.exit(call);
            }
        } catch (StackOverflowError tooDeepForTheRecorder) {
            return;
        }
    }

    @Hidden
    public static void unwind(Object exception, long call) {
        CallreelProbe.unwind(exception, call);
    }

    @Hidden
    public static void caught(Object exception, long call, int rethrower) {
        CallreelProbe.caught(exception, call, rethrower);
    }

    @Hidden
    public static void beforeSuper(long call, int method) {
        CallreelProbe.beforeSuper(call, method);
    }

    @Hidden
    public static void beforeUntracedSuper(long call, int method) {
        CallreelProbe.beforeUntracedSuper(call, method);
    }

    @Hidden
    public static void afterSuper(long call, int method) {
        CallreelProbe.afterSuper(call, method);
    }

    @Hidden
    private static long stamp(long slot, int event) throws Throwable {
        return (long) STAMP.invokeExact(SLOTS + slot, event);
    }

    @SuppressWarnings("restricted")
    private static MethodHandle link() {
        MemorySegment code = MemorySegment.ofAddress(constant(5));
        var descriptor = FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.JAVA_INT);
        return Linker.nativeLinker().downcallHandle(code, descriptor, Linker.Option.critical(false));
    }
}
