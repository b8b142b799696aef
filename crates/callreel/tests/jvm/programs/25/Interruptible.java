import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;

/** Goes back and forth between Java code and a system call that any signal makes fail, and prints the failures. */
public final class Interruptible {
    private static volatile long sink;

    private static void compute() {
        for (int round = 0; round < 10_000; round++) {
            sink += round;
        }
    }

    @SuppressWarnings("restricted")
    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        MethodHandle usleep = linker.downcallHandle(linker.defaultLookup().findOrThrow("usleep"),
                FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));
        int failures = 0;
        for (int turn = Integer.parseInt(arguments[0]); turn > 0; turn--) {
            compute();
            failures -= (int) usleep.invokeExact(20);
        }
        System.out.println(failures);
    }
}
