package callreel;

/**
 * Calls into the agent from the boot loader. A JVM prints a warning when the native methods of a class in java.lang are
 * bound from anywhere else. This class is in no named module, so binding its own method draws none.
 */
final class Binder {
    private Binder() {}

    static void run() {
        bind();
    }

    private static native void bind();
}
