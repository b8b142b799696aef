package lib;

import org.junit.jupiter.api.Test;

public class BooksTest {
  @Test
  public void counts() {
    Books.count();
  }

  @Test
  public void shortPage() {
    Books.page(21);
  }

  @Test
  public void longPage() {
    Books.page(42);
  }

  // MORE
}
