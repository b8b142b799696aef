import java.io.File;
import java.io.IOException;

/** Does what its arguments say, one after another. */
public final class Guest {
    static long total;

    static void step() {
        total += Helper.one();
    }

    static final class Helper {
        static int one() {
            return 1;
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        for (int at = 0; at < args.length; at++) {
            switch (args[at]) {
                case "steps":
                    for (int left = Integer.parseInt(args[++at]); left > 0; left--) {
                        step();
                    }
                    break;
                case "say":
                    System.out.println(args[++at]);
                    break;
                case "property":
                    System.out.println(System.getProperty(args[++at]));
                    break;
                case "pid":
                    System.out.println(new File("/proc/self").getCanonicalFile().getName() + " is ready");
                    break;
                case "copy":
                    for (int next = System.in.read(); next >= 0; next = System.in.read()) {
                        System.out.write(next);
                    }
                    System.out.flush();
                    break;
                case "hook":
                    Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
                    break;
                case "touch":
                    new File(args[++at]).createNewFile();
                    break;
                case "await":
                    // Gives up in the end, so that a test which fails leaves nothing running.
                    File awaited = new File(args[++at]);
                    for (int tries = 0; tries < 6000 && !awaited.exists(); tries++) {
                        Thread.sleep(10);
                    }
                    break;
                case "fork":
                    String java = System.getProperty("java.home") + "/bin/java";
                    ProcessBuilder child = new ProcessBuilder(java, "Guest", "steps", args[++at]);
                    System.out.println("the child gave " + child.directory(new File("/")).inheritIO().start().waitFor());
                    break;
                case "exit":
                    System.exit(Integer.parseInt(args[++at]));
                    break;
                default:
                    throw new IllegalArgumentException(args[at]);
            }
        }
    }
}
