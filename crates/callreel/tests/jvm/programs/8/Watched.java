import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Passes awkward values to methods, and prints what would change if anything touched them. */
public final class Watched {
  static int touched;
  static volatile boolean isDone;

  enum Colour {
    RED
  }

  static final class Node {
    Node next;
    int number = 7;
  }

  static final class Card {
    String holder;
    String password = "hunter2";
    Map<String, String> headers = new HashMap<>(Collections.singletonMap("token", "hunter2"));

    Card(String holder) {
      this.holder = holder;
    }

    @Override
    public String toString() {
      touched++;
      throw new IllegalStateException();
    }

    @Override
    public int hashCode() {
      return touched++;
    }

    @Override
    public boolean equals(Object other) {
      return touched++ < 0;
    }
  }

  static void look(Object value) {}

  static void changing(Map<Integer, String> map) {}

  static void often(int number) {}

  static double scalars(boolean flag, char letter, long count, float share, Integer box, Colour colour, String text) {
    return 1.5;
  }

  static int pay(Card card, int cents) {
    card.holder = "changed";
    if (cents < 0) {
      throw new IllegalArgumentException("<b>\"\u001b[31m\n=1+1");
    }
    return cents * 2;
  }

  public static void main(String[] args) throws InterruptedException {
    Node cycle = new Node();
    cycle.next = cycle;
    look(cycle);
    List<Integer> million = new ArrayList<>(Collections.nCopies(1_000_000, 5));
    look(million);
    look(String.join("", Collections.nCopies(1000, "x")));
    Card card = new Card("Ann");
    look(card);
    scalars(true, 'c', Long.MAX_VALUE, 0.5f, 3, Colour.RED, null);
    for (int cents = -1; cents < 4; cents++) {
      try {
        pay(new Card(cents == 2 ? "Bob" : "Ann"), cents);
      } catch (IllegalArgumentException expected) {
        System.out.println("refused");
      }
    }

    Map<Integer, String> map = new HashMap<>();
    Thread changer =
        new Thread(
            () -> {
              for (int key = 0; !isDone; key++) {
                map.put(key, "value");
                if (key % 5000 == 0) {
                  map.clear();
                }
              }
            });
    changer.start();
    for (int round = 0; round < 500; round++) {
      changing(map);
    }
    isDone = true;
    changer.join();
    for (int number = 0; number < 100_000; number++) {
      often(number);
    }

    WeakReference<Card> watchedCard = new WeakReference<>(card);
    card = null;
    System.gc();
    System.out.println("touched " + touched + ", collected " + (watchedCard.get() == null));
  }
}
