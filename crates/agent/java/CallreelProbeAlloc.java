package java.lang;

/** What allocation probes call. Like {@link CallreelProbe}, it calls nothing that can be traced. */
public final class CallreelProbeAlloc {
    /** In the order of AllocationKind in crates/agent/src/allocations/sites.rs. */
    static final int CONSTRUCTED = 0;
    static final int CLONING = 1;
    static final int SUPER_CLONING = 2;
    static final int DESERIALISED = 3;
    static final int UNCONSTRUCTED = 4;

    private CallreelProbeAlloc() {}

    /** Compiled code knows the class of a new object, so for a subclass nothing is left of this. */
    @Hidden
    public static void constructed(Object object, Class<?> constructing) {
        if (object.getClass() == constructing || constructing == null) {
            note(object, Thread.currentThread(), CONSTRUCTED);
        }
    }

    @Hidden
    public static void cloning(Object original) {
        note(original, Thread.currentThread(), CLONING);
    }

    @Hidden
    public static void superCloning(Object original) {
        note(original, Thread.currentThread(), SUPER_CLONING);
    }

    @Hidden
    public static void deserialised(Object object) {
        note(object, Thread.currentThread(), DESERIALISED);
    }

    @Hidden
    public static void unconstructed(Object object) {
        note(object, Thread.currentThread(), UNCONSTRUCTED);
    }

    /** Does nothing with null. */
    @Hidden
    private static native void note(Object object, Thread current, int kind);
}
