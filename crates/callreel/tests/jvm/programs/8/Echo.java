import java.util.Locale;
import java.util.Scanner;

/** Obeys as the puppet does, by passing each line to a method. */
public final class Echo {
  static String shout(String line) {
    return line.toUpperCase(Locale.ROOT);
  }

  public static void main(String[] args) {
    Scanner input = new Scanner(System.in);
    int lines = 0;
    do {
      System.out.println("[" + lines++ + "]");
    } while (!shout(input.nextLine()).equals("EXIT"));
  }
}
