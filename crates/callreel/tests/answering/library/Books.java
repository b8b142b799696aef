package lib;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.CompletableFuture;

public final class Books {
  private static final String URL = "jdbc:h2:mem:books;DB_CLOSE_DELAY=-1";

  static {
    try (Connection connection = DriverManager.getConnection(URL);
        Statement statement = connection.createStatement()) {
      statement.execute("create table book(id int primary key) as select x from system_range(1, 99)");
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  private Books() {}

  public static int page(int rows) {
    return ask("select id from book where id = ", rows);
  }

  /** Makes its query on another thread. */
  public static int count() {
    return CompletableFuture.supplyAsync(() -> ask("select count(*) from book where id > ", 1)).join();
  }

  private static int ask(String start, int times) {
    try (Connection connection = DriverManager.getConnection(URL);
        Statement statement = connection.createStatement()) {
      for (int id = 1; id <= times; id++) {
        ResultSet row = statement.executeQuery(start + id);
        row.next();
      }
      // WORSE
      return times;
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }
}
