/** Overflows the stack again and again, and prints how many bodies of `dive` began. */
public class Overflow {
    static long bodies;

    static void dive() {
        bodies++;
        dive();
    }

    static void recovered() {}

    public static void main(String[] arguments) {
        for (int round = 0; round < 100; round++) {
            try {
                dive();
            } catch (StackOverflowError error) {
                for (StackTraceElement frame : error.getStackTrace()) {
                    if (frame.getClassName().contains("Callreel")) {
                        throw new AssertionError(frame);
                    }
                }
                recovered();
            }
        }
        System.out.print(bodies);
    }
}
