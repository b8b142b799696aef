import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;

/** Calls classes that the JVM loads before any agent runs, and classes that it loads later. */
public class UsesJdk {
    static void work() {
        Map<Integer, Integer> map = new HashMap<>();
        BitSet bits = new BitSet();
        for (int i = 0; i < 20_000; i++) {
            map.putIfAbsent(i, Math.max(i, 5));
            bits.flip(i);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread worker = new Thread(UsesJdk::work, "worker");
        worker.start();
        worker.join();
        System.out.println(IntStream.range(0, 10_000).parallel().mapToObj(i -> "n" + i).distinct().count());
    }
}
