import java.util.HashMap;
import java.util.Map;

/** Fills a static map until the heap is full. */
public class Hoarder {
    static final Map<Integer, String> CACHE = new HashMap<>();

    static void keep(int key) {
        CACHE.put(key, "value " + key);
    }

    public static void main(String[] arguments) {
        for (int key = 0; ; key++) {
            keep(key);
        }
    }
}
