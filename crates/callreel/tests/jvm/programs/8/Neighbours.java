import java.io.FileInputStream;
import java.util.ArrayList;
import java.util.List;

/** Programs that a sampler could harm. */
public class Neighbours {
    static volatile long sink;

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("heartbeat")) {
            beatBesideLongLoops();
        } else {
            openFilesBesideBusyThreads();
        }
    }

    /** Compiled for the parallel collector, its loop has no safepoint. */
    static long crunch(int turns) {
        long sum = 1;
        for (int turn = 0; turn < turns; turn++) sum = sum * 31 + (sum >>> 7) + turn;
        return sum;
    }

    static void startDaemon(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    static void nap(int millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
    }

    static void beatBesideLongLoops() {
        for (int call = 0; call < 30_000; call++) sink = crunch(1_000);
        nap(300);
        startDaemon(() -> {
            while (true) sink = crunch(40_000_000);
        });
        for (int beat = 0; beat < 400; beat++) nap(5);
    }

    static void openFilesBesideBusyThreads() throws Exception {
        for (int thread = 0; thread < 150; thread++) {
            startDaemon(() -> {
                while (true) {
                    sink = crunch(200_000);
                    nap(60);
                }
            });
        }
        nap(1_500);
        List<FileInputStream> files = new ArrayList<>();
        while (files.size() < 225) files.add(new FileInputStream("/dev/null"));
    }
}
