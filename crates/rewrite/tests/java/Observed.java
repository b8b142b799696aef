import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.reflect.Executable;
import java.util.Arrays;
import java.util.List;
import java.util.TreeSet;

/** Prints what a program can find out about its own code. It has no serialVersionUID, so that one is computed. */
@SuppressWarnings("serial")
public final class Observed implements Serializable {
    private static int entered;
    private static int left;
    private final transient int[] values;

    private Observed(int[] values) {
        this(values,
            values.length);
    }

    private Observed(int[] values, int length) {
        this.values = length > 1 ? values : null;
    }

    @Deprecated
    synchronized <T extends Number> int read(List<T> unused, int index) throws IllegalStateException {
        if (index == 9) {
            return 0;
        }
        try {
            return values[index];
        } catch (ArrayIndexOutOfBoundsException e) {
            throw new IllegalStateException("wrapped", e);
        } finally {
            String text = index == 1 ? null : "";
            text.length();
        }
    }

    private static void overflow() {
        entered++;
        try {
            overflow();
        } catch (IllegalStateException e) {
            entered = -1;
        } finally {
            left++;
        }
    }

    public static void main(String[] arguments) {
        int[][] inputs = {null, {}, {1, 2}};
        for (int[] input : inputs) {
            for (int index = 1; index < 3; index++) {
                try {
                    new Observed(input).read(null, index);
                } catch (RuntimeException e) {
                    e.printStackTrace(System.out);
                }
            }
        }
        try {
            overflow();
        } catch (StackOverflowError e) {
            System.out.println("finally blocks missed in an overflow: " + (entered - left));
        }
        TreeSet<String> members = new TreeSet<>();
        Executable[][] kinds = {Observed.class.getDeclaredMethods(), Observed.class.getDeclaredConstructors()};
        for (Executable[] kind : kinds) {
            for (Executable member : kind) {
                members.add(member.toGenericString() + Arrays.toString(member.getAnnotations()));
            }
        }
        System.out.println(members + Arrays.toString(Observed.class.getDeclaredFields()));
        System.out.println("serialVersionUID " + ObjectStreamClass.lookup(Observed.class).getSerialVersionUID());
    }
}
