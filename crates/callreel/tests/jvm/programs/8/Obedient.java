import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/** Does what each line of stdin says, and then prints "done", the line's number and a result. */
public class Obedient {
    static final double UNKNOWN = Double.NaN;
    static volatile int steps;

    static void step() {
        steps++;
    }

    static void slow(int milliseconds) throws InterruptedException {
        Thread.sleep(milliseconds);
    }

    static void shortThreads(int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(Obedient::step, "short-" + i);
            thread.start();
            thread.join();
        }
    }

    static void spin() {
        while (true) {
            step();
            Thread.yield();
        }
    }

    /** Returns how many of the loaders survive a collection. */
    static long loaders(int count) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(Isolated.class.getResource("Isolated$Plugin.class").toURI()));
        List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            loaders.add(Isolated.runPlugin(bytes));
        }
        System.gc();
        return loaders.stream().filter(loader -> loader.get() != null).count();
    }

    static long obey(String order, int number) throws Exception {
        switch (order) {
            case "step":
                for (int i = 0; i < number; i++) {
                    step();
                }
                return steps;
            case "slow":
                slow(number);
                return 0;
            case "threads":
                shortThreads(number);
                return 0;
            case "spin":
                new Thread(Obedient::spin).start();
                return 0;
            case "loaders":
                return loaders(number);
            case "exit":
                Thread.sleep(number);
                System.exit(0);
                return 0;
            default:
                throw new IllegalArgumentException(order);
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        int count = 0;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            long result = obey(words[0], Integer.parseInt(words[1]));
            System.err.println(result + " done " + ++count + ".");
        }
    }
}
