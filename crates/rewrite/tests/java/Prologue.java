/** Statements before the super call, which need Java 25. */
public final class Prologue extends Shapes.Base {
    private final long early;

    public Prologue(int n) {
        long sum = 0;
        for (int i = 0; i < n; i++) {
            sum += i;
        }
        early = sum;
        try {
            Shapes.check(n);
        } catch (IllegalArgumentException e) {
            if (n == -2) {
                throw new IllegalStateException("prologue");
            }
        }
        synchronized (Prologue.class) {
            sum++;
        }
        // For a try among the arguments, javac moves the uninitialised this and builder from the stack into locals.
        super(new StringBuilder(switch (n) {
            default -> {
                try {
                    yield 6 / (n * n);
                } catch (ArithmeticException e) {
                    yield 0;
                }
            }
        }), n);
        Shapes.check(2 - n);
    }
}
