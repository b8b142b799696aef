package callreel;

/** Defined in the boot loader, so that every class loader's copy of the Java API can reach the one agent. */
public final class DebugBridge {
    private DebugBridge() {}

    /** Binds the native methods of a copy of {@code DebugAgent}. */
    public static native void bind(Class<?> agent);
}
