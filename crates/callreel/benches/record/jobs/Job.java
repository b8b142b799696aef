/** Work that a real program does again and again. Any number of threads may run one job at once. */
interface Job {
    /** The size of one round, which takes about a tenth of a second once warm. */
    int FULL_SIZE = 100;

    /** Does work in proportion to a size of 1 to {@link #FULL_SIZE}. Returns a number that recording must not change. */
    long run(int size) throws Exception;
}
