import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;

/** Clients that keep an H2 server busy and check each answer. A line of stdin asks how many queries are done. */
public class BankClients {
    static final AtomicLong QUERIES = new AtomicLong();

    static void serve(String url, int account) {
        try (Connection database = DriverManager.getConnection(url);
                PreparedStatement add = database.prepareStatement("update accounts set cents = cents + 1 where id = ?");
                PreparedStatement read = database.prepareStatement("select cents from accounts where id = ?")) {
            add.setInt(1, account);
            read.setInt(1, account);
            for (long expected = 1; ; expected++) {
                add.executeUpdate();
                try (ResultSet answer = read.executeQuery()) {
                    if (!answer.next() || answer.getLong(1) != expected) {
                        throw new SQLException("a wrong answer");
                    }
                }
                QUERIES.addAndGet(2);
            }
        } catch (SQLException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        String url = "jdbc:h2:tcp://127.0.0.1:" + arguments[0] + "/mem:bank";
        Connection database = DriverManager.getConnection(url);
        database.createStatement().execute("create table accounts(id int primary key, cents bigint) as "
                + "select x, 0 from system_range(1, 1000)");
        for (int account = 1; account <= 2; account++) {
            int own = account;
            Thread client = new Thread(() -> serve(url, own));
            client.setDaemon(true);
            client.start();
        }
        Scanner input = new Scanner(System.in);
        for (int count = 1; input.hasNextLine(); count++) {
            input.nextLine();
            System.err.println(QUERIES.get() + " done " + count + ".");
        }
    }
}
