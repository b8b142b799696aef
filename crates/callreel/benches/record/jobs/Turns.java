import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;

/**
 * Works only when a line of stdin says so, which lets several JVMs take turns on one machine. A line is one of:
 *
 * <pre>
 * JOB                             a round of h2, javac, xalan, jackson, jsoup, lucene or deflate
 * crowd THREADS TIMES SIZE JOB... each of so many threads does the jobs so many times, at a size of 1 to 100
 * idle THREADS                    leaves so many threads parked
 * load CLASSES                    loads so many classes
 * </pre>
 *
 * By hand: {@code yes h2 | head -90 | java -cp ... Turns}.
 */
public final class Turns {
    private static final Map<String, Job> JOBS = new HashMap<>();

    private Turns() {}

    public static void main(String[] args) throws Exception {
        System.out.println("pid " + new File("/proc/self").getCanonicalFile().getName() + " waits.");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        int turn = 0;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Scanner words = new Scanner(line);
            String order = words.next();
            long start = System.nanoTime();
            long result = work(order, words);
            long elapsed = System.nanoTime() - start;
            turn++;
            System.out.println("round_ns " + elapsed + "\nresult " + result + "\nturn " + turn + ".");
        }
    }

    private static long work(String order, Scanner words) throws Exception {
        switch (order) {
            case "crowd":
                return crowd(words);
            case "idle":
                return Threads.idle(words.nextInt());
            case "load":
                return Classes.load(words.nextInt());
            default:
                return job(order).run(Job.FULL_SIZE);
        }
    }

    private static long crowd(Scanner words) throws Exception {
        int threads = words.nextInt();
        int times = words.nextInt();
        int size = words.nextInt();
        List<Job> jobs = new ArrayList<>();
        while (words.hasNext()) {
            jobs.add(job(words.next()));
        }
        return Threads.busy(threads, () -> {
            long sum = 0;
            for (int done = 0; done < times; done++) {
                for (Job job : jobs) {
                    sum += job.run(size);
                }
            }
            return sum;
        });
    }

    /** By reflection, so that a JVM loads no library that it is not asked for, or is too old for. */
    private static Job job(String name) throws ReflectiveOperationException {
        if (!JOBS.containsKey(name)) {
            Class<?> type = Class.forName(Character.toUpperCase(name.charAt(0)) + name.substring(1) + "Job");
            JOBS.put(name, (Job) type.getDeclaredConstructor().newInstance());
        }
        return JOBS.get(name);
    }
}
