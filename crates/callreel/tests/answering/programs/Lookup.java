import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Runs one query many times on H2. The argument "index" gives it an index to use. */
public class Lookup {
    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection("jdbc:h2:mem:"); Statement setup = db.createStatement()) {
            setup.execute("CREATE TABLE item(id INT PRIMARY KEY, code INT, name VARCHAR)");
            if (arguments[0].equals("index")) {
                setup.execute("CREATE INDEX by_code ON item(code)");
            }
            setup.execute("INSERT INTO item SELECT x, x * 3, 'item ' || x FROM SYSTEM_RANGE(1, 1000)");
            try (PreparedStatement query = db.prepareStatement("SELECT name FROM item WHERE code = ?")) {
                for (int item = 1; item <= 100; item++) {
                    query.setInt(1, item * 3);
                    try (ResultSet rows = query.executeQuery()) {
                        if (!rows.next()) {
                            throw new AssertionError("no item " + item);
                        }
                    }
                }
            }
        }
    }
}
