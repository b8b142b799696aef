import java.util.function.IntUnaryOperator;

/** Code that needs Java 8. */
public interface Lambdas {
    static int apply(int n) {
        IntUnaryOperator divide = divisor -> {
            if (divisor == 0) {
                throw new ArithmeticException("zero");
            }
            return (n + 6) / divisor;
        };
        return divide.applyAsInt(n);
    }
}
