/** Has `pick` compiled, makes that code wrong, and has it compiled again. Then it waits, if it has an argument. */
public final class Recompiled {
    private static volatile long sink;

    static long pick(long value) {
        return value < 0 ? sink : value * 0x1234567L;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (long call = 0; call < 100_000; call++) {
            sink += pick(call);
        }
        for (long call = 0; call < 100_000; call++) {
            sink += pick(call % 7 - 3);
        }
        System.out.println("ready");
        // The JVM reports compiled code from another thread, a moment later.
        Thread.sleep(arguments.length > 0 ? 1_000_000 : 300);
    }
}
