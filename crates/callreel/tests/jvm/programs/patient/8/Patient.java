import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Executable;
import java.lang.reflect.Parameter;
import java.util.Arrays;
import java.util.List;
import java.util.TreeSet;

/** Has classes that are hard to change while they run. It takes orders as Obedient does. */
public class Patient {
    interface Till {
        void ring(long cents, String... notes);
    }

    enum Coin {
        PENNY(1);

        Coin(int worth) {}
    }

    static class Account implements Cloneable {
        Account(String owner) {}

        @Deprecated
        <T> Object pay(final double amount, List<T> payees) throws IllegalStateException {
            return new Object() {};
        }

        Object copy(boolean deeply) throws CloneNotSupportedException {
            return clone();
        }
    }

    static class Savings extends Account {
        Savings(String saver) {
            super(saver);
        }
    }

    static class Doomed {
        static int number = Integer.parseInt("none");
    }

    static class Cautious {
        static int complaint() {
            try {
                throw new Error("overdrawn", new Throwable("late"));
            } catch (Throwable failure) {
                return failure.getMessage().length() + failure.getCause().getMessage().length();
            }
        }
    }

    /** All that reflection tells of the parameters, the annotations and the place of a class. */
    static String describe(Class<?> type) {
        TreeSet<String> parts = new TreeSet<>();
        for (Executable[] all : Arrays.<Executable[]>asList(type.getDeclaredMethods(), type.getDeclaredConstructors())) {
            for (Executable executable : all) {
                String text = executable.toGenericString() + Arrays.toString(executable.getAnnotations());
                for (Parameter parameter : executable.getParameters()) {
                    text += " " + parameter.getName() + ":" + parameter.getModifiers();
                }
                parts.add(text);
            }
        }
        return parts + " in " + type.getEnclosingMethod() + " of " + type.getEnclosingClass();
    }

    static long obey(String order, int number) throws Exception {
        switch (order) {
            case "describe":
                Class<?> anonymous = new Account("Ann").pay(1, null).getClass();
                for (Class<?> type : Arrays.asList(Account.class, Till.class, Coin.class, anonymous)) {
                    System.out.print(describe(type));
                }
                System.out.println();
                return 0;
            case "parcel":
                System.out.println(Class.forName("Parcel").getMethod("describe").invoke(null));
                return 0;
            case "copy":
                new Savings("Sam").copy(true);
                return 0;
            case "complain":
                return Cautious.complaint();
            case "doom":
                try {
                    return Doomed.number;
                } catch (ExceptionInInitializerError expected) {
                    return 0;
                }
            default:
                return order.startsWith("load-") ? SlowLoader.obey(order, number) : Meddler.obey(order, number);
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int count = 0;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            long result = obey(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0);
            System.err.println(result + " done " + ++count + ".");
        }
    }
}
