package java.lang;

/**
 * Code that is compiled before a method gets its counter keeps both ways, and runs much slower for it. All such code
 * has this class inlined, so the JVM discards it when the agent retransforms the class.
 */
final class CallreelProbeGate {
    private CallreelProbeGate() {}

    @Hidden
    @ForceInline
    static void pass() {}
}
