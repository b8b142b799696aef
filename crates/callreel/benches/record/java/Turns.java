import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Works only when a line of stdin says so, which lets several JVMs take turns on one machine. */
public final class Turns {
    /**
     * A line names a job: "query", "crowd" for the same on several new threads, "compile", "transform", or "load" with
     * H2's jar and a number of classes. After "repeat" and a number, the job is done until as many milliseconds have passed.
     */
    public static void main(String[] args) throws Exception {
        Scanner input = new Scanner(System.in);
        for (int turn = 1; input.hasNextLine(); turn++) {
            List<String> words = List.of(input.nextLine().split("\t"));
            boolean repeats = words.get(0).equals("repeat");
            long deadline = System.nanoTime() + (repeats ? Long.parseLong(words.get(1)) * 1_000_000 : 0);
            do {
                long start = System.nanoTime();
                long result = work(words.subList(repeats ? 2 : 0, words.size()));
                System.out.println("round_ns " + (System.nanoTime() - start) + "\nresult " + result);
            } while (System.nanoTime() < deadline);
            System.out.println("turn " + turn + ".");
        }
        System.out.println("writer_ns " + Cpu.writerNanos());
    }

    static long work(List<String> words) throws Exception {
        return switch (words.get(0)) {
            case "query" -> Rounds.query();
            case "crowd" -> crowd();
            case "compile" -> Rounds.compile();
            case "transform" -> Transform.run();
            default -> load(words.get(1), Integer.parseInt(words.get(2)));
        };
    }

    static long crowd() throws InterruptedException {
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            List<Callable<Long>> queries = Collections.nCopies(3, Rounds::query);
            return threads.invokeAll(queries).stream().mapToLong(Future::resultNow).sum();
        }
    }

    /** Loads and links classes of H2 and then of javac, and returns how many. */
    static int load(String h2, int wanted) throws IOException {
        List<String> files = new ArrayList<>();
        try (JarFile jar = new JarFile(h2);
                ModuleReader javac = ModuleFinder.ofSystem().find("jdk.compiler").orElseThrow().open()) {
            jar.stream().map(JarEntry::getName).filter(file -> file.startsWith("org/h2/")).forEach(files::add);
            javac.list().filter(file -> file.startsWith("com/sun/tools/javac/")).forEach(files::add);
        }
        return (int) files.stream().filter(file -> file.endsWith(".class")).filter(Turns::links).limit(wanted).count();
    }

    static boolean links(String file) {
        try {
            Class.forName(file.replace(".class", "").replace('/', '.'), false, Turns.class.getClassLoader()).getMethods();
            return true;
        } catch (ClassNotFoundException | LinkageError needsAnotherLibrary) {
            return false;
        }
    }
}
