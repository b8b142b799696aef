package shop;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** What every container serves. */
public final class Shop {
  static final ReentrantLock STOCK = new ReentrantLock();
  static final ExecutorService WORKERS = Executors.newFixedThreadPool(4);
  static HikariDataSource pool;

  private Shop() {}

  static void open(String url) throws SQLException {
    HikariConfig config = new HikariConfig();
    config.setJdbcUrl(url);
    config.setUsername("shop");
    config.setMaximumPoolSize(4);
    pool = new HikariDataSource(config);
    try (Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      statement.execute("drop table if exists items");
      statement.execute("create table items(id int primary key, customer int, price int, note varchar(99))");
      for (int id = 0; id < 800; id++) {
        statement.addBatch("insert into items values(" + id + ", " + id / 8 + ", " + id % 7 + ", 'note')");
      }
      statement.addBatch("create index by_customer on items(customer)");
      if (url.startsWith("jdbc:h2:")) {
        statement.addBatch("create alias pg_sleep for 'shop.Shop.sleepSeconds'");
      }
      statement.executeBatch();
    }
  }

  /** Says where it listens, and exits at the end of the input. */
  static void serveUntilInputEnds(int port) throws IOException {
    System.out.println("port " + port + " is open.");
    while (System.in.read() >= 0) {
      continue;
    }
    pool.close();
    System.exit(0);
  }

  static String answer(String path, String query) {
    String[] segments = path.split("/");
    try {
      switch (segments[1]) {
        case "items":
          return item(Integer.parseInt(segments[2]));
        case "orders":
          return order(Integer.parseInt(segments[2]));
        case "reports":
          return report(Integer.parseInt(segments[2]));
        case "aliases":
          return "found " + number("select cast(? as int) as the_" + segments[2], 1);
        case "relay":
          return Relay.serve(segments[2]);
        case "stray":
          return Relay.stray(segments[2]);
        case "nap":
        case "doze":
          return nap(Integer.parseInt(segments[2]));
        case "crowded":
          return crowded(Integer.parseInt(segments[2]));
        case "restock":
          return restock();
        case "search":
          return search(query.substring("q=".length()));
        case "price":
          return rate() + " " + stock();
        case "import":
          return importRows();
        default:
          return startJobs();
      }
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  /** Half of it is in the later of two calls. */
  static String nap(int milliseconds) throws InterruptedException {
    sleepSeconds(0);
    sleepSeconds(milliseconds / 2000.0);
    Thread.sleep(milliseconds / 2);
    return "rested";
  }

  /** Waits for a short task. For customer 77, others have first taken all the workers. */
  static String crowded(int customer) {
    for (int worker = 0; customer == 77 && worker < 4; worker++) {
      WORKERS.execute(() -> sleepSeconds(0.5));
    }
    return CompletableFuture.supplyAsync(() -> "done " + sleepSeconds(0.01), WORKERS).join();
  }

  static String item(int id) throws SQLException {
    try (Connection connection = pool.getConnection();
        PreparedStatement statement = connection.prepareStatement("select price, note from items where id = ?")) {
      statement.setInt(1, id);
      ResultSet row = statement.executeQuery();
      row.next();
      return "{\"id\": " + id + ", \"price\": " + row.getInt(1) + ", \"note\": \"" + row.getString(2) + "\"}";
    }
  }

  /** One statement, and then one for each of its eight rows. */
  static String order(int customer) throws SQLException {
    try (Connection connection = pool.getConnection();
        PreparedStatement statement = wrapped(connection.prepareStatement("select id from items where customer = ?"))) {
      statement.setInt(1, customer);
      List<Integer> prices = new ArrayList<>();
      for (ResultSet rows = statement.executeQuery(); rows.next(); ) {
        int id = rows.getInt(1);
        prices.add(prices.size() < 6 ? price(connection, id) : latePrice(connection, id));
      }
      return prices.toString();
    }
  }

  /** To a reader this looks as a loop does whose callee has become counted. */
  static int latePrice(Connection connection, int id) throws SQLException {
    return price(connection, id);
  }

  static int price(Connection connection, int id) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      ResultSet row = statement.executeQuery("select price from items where id = " + id);
      row.next();
      return row.getInt(1);
    }
  }

  /** As a logging library would. */
  static PreparedStatement wrapped(PreparedStatement statement) {
    Class<?>[] types = {PreparedStatement.class};
    return (PreparedStatement)
        Proxy.newProxyInstance(
            Shop.class.getClassLoader(),
            types,
            (proxy, method, arguments) -> {
              try {
                return method.invoke(statement, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }

  /** Two statements on other threads. The first takes 0.6 s for customer 77. */
  static String report(int customer) {
    String sql = customer == 77 ? "select ?, pg_sleep(0.6)" : "select count(*) from items where customer = ?";
    CompletableFuture<Integer> count = CompletableFuture.supplyAsync(() -> number(sql, customer), WORKERS);
    CompletableFuture<Integer> last =
        CompletableFuture.supplyAsync(() -> number("select max(id) from items where customer = ?", customer), WORKERS);
    return count.thenCombine(last, (first, second) -> first + " " + second).join();
  }

  static int number(String sql, int customer) {
    try (Connection connection = pool.getConnection();
        PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setInt(1, customer);
      ResultSet row = statement.executeQuery();
      row.next();
      return row.getInt(1);
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }

  static String restock() throws SQLException {
    try (Connection connection = pool.getConnection();
        PreparedStatement statement = connection.prepareStatement("update items set price = price where id = ?")) {
      for (int id = 0; id < 5; id++) {
        statement.setInt(1, id);
        statement.addBatch();
      }
      return "updated " + statement.executeBatch().length;
    }
  }

  /** Puts the text into literals, comments, a parameter, the messages of exceptions and the thread's name. */
  static String search(String text) throws SQLException {
    Thread.currentThread().setName("worker - GET /search?q=" + text);
    String sql =
        "select /* TEXT */ id from items where note in ('TEXT', 'it''s TEXT', $$TEXT$$, U&'TEXT', N'TEXT', ?) -- TEXT";
    try (Connection connection = pool.getConnection();
        PreparedStatement statement = connection.prepareStatement(sql.replace("TEXT", text));
        Statement failing = connection.createStatement()) {
      statement.setString(1, text);
      statement.executeQuery();
      failing.execute("select cast('" + text + "' as int)");
      return "found";
    } catch (SQLException expected) {
      return "refused " + quantity(text);
    }
  }

  static String importRows() {
    int sum = 0;
    for (int row = 0; row < 100; row++) {
      sum += quantity(row + ".0");
    }
    return "imported " + sum;
  }

  static int quantity(String text) {
    try {
      return Integer.parseInt(text);
    } catch (NumberFormatException e) {
      return 1;
    }
  }

  static synchronized int rate() {
    return 2;
  }

  static int stock() {
    STOCK.lock();
    STOCK.unlock();
    return 3;
  }

  /** Each holds its lock for a third of the time. */
  static String startJobs() {
    Executors.newSingleThreadScheduledExecutor(job -> new Thread(job, "rates"))
        .scheduleAtFixedRate(Shop::refreshRates, 0, 600, TimeUnit.MILLISECONDS);
    Executors.newSingleThreadScheduledExecutor(job -> new Thread(job, "stock"))
        .scheduleAtFixedRate(Shop::countStock, 300, 600, TimeUnit.MILLISECONDS);
    return "started";
  }

  static synchronized void refreshRates() {
    sleepSeconds(0.2);
  }

  static void countStock() {
    STOCK.lock();
    try {
      sleepSeconds(0.2);
    } finally {
      STOCK.unlock();
    }
  }

  public static int sleepSeconds(double seconds) {
    try {
      Thread.sleep((long) (seconds * 1000));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    return 0;
  }
}
