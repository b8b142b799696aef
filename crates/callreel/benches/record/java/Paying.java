/** Times calls whose first argument is 0, and few enough with 1 that each can be captured. */
public final class Paying {
  static volatile long sink;

  static long pay(int kind, long cents, double rate) {
    return kind + (long) (cents * rate);
  }

  static long picosecondsEach(int kind, int calls) {
    long start = System.nanoTime();
    long sum = 0;
    for (int call = 0; call < calls; call++) {
      sum += pay(kind, call, 1.5);
    }
    sink = sum;
    return (System.nanoTime() - start) * 1000 / calls;
  }

  public static void main(String[] args) throws InterruptedException {
    for (int round = 0; round < 1000; round++) {
      picosecondsEach(0, 1000);
      picosecondsEach(1, 1);
    }
    for (int round = 0; round < 7; round++) {
      Thread.sleep(100);
      System.out.println("false_ps " + picosecondsEach(0, 1_000_000));
      System.out.println("true_ps " + picosecondsEach(1, 1000));
    }
  }
}
