/** Makes objects 20 frames deep, and prints the time for one in each batch. */
public final class Allocating {
    /** With main, batch and make. */
    static final int DEPTH = 17;
    static final int BATCHES = 20;
    static final int OBJECTS_PER_BATCH = 20_000;
    static volatile Object sink;

    static final class Item {}

    static Object make(boolean isArray) {
        return isArray ? new Item[1] : new Item();
    }

    static Object descend(int depth, boolean isArray) {
        return depth == 1 ? make(isArray) : descend(depth - 1, isArray);
    }

    static long batch(boolean isArray) {
        long start = System.nanoTime();
        for (int made = 0; made < OBJECTS_PER_BATCH; made++) {
            sink = descend(DEPTH, isArray);
        }
        return (System.nanoTime() - start) / OBJECTS_PER_BATCH;
    }

    /** Takes object or array. */
    public static void main(String[] args) {
        for (int done = 0; done < BATCHES; done++) {
            System.out.println("each_ns " + batch(args[0].equals("array")));
        }
        System.out.println("made " + BATCHES * OBJECTS_PER_BATCH);
    }
}
