import java.util.function.IntSupplier;

/** Has two methods of one name, and a lambda in one of them. */
public class Overloads {
    static int total(int number) {
        IntSupplier doubled = () -> 2 * number;
        return doubled.getAsInt();
    }

    static int total(String text, int[] more) {
        return text.length() + more.length;
    }

    public static void main(String[] arguments) {
        System.out.println(total(1) + total("", new int[0]));
    }
}
