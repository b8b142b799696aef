package java.lang;

/**
 * What allocation probes call. Like {@link CallreelProbe3}, it calls nothing that can be traced, and a change to it
 * needs a new number in its name.
 */
public final class CallreelProbeAlloc1 {
    /** In the order of Birth in crates/agent/src/allocations/sites.rs. */
    static final int CONSTRUCTED = 0;
    static final int CLONING = 1;
    static final int SUPER_CLONING = 2;
    static final int DESERIALISED = 3;
    static final int UNCONSTRUCTED = 4;

    private CallreelProbeAlloc1() {}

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
    private static native void note(Object object, Thread current, int birth);
}
