package shop;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** The shop's one way to its database, which makes {@link #query} a good thing to put a budget on. */
public final class Db implements AutoCloseable {
    /** Makes a value of the row that a result stands at. */
    public interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    private final Connection connection;

    private Db(Connection connection) {
        this.connection = connection;
    }

    /** A private database in memory, with 20 customers, 200 products and 50 orders of 40 lines each. */
    public static Db withSampleData() throws SQLException {
        Db db = new Db(DriverManager.getConnection("jdbc:h2:mem:"));
        db.run("CREATE TABLE customer(id INT PRIMARY KEY, name VARCHAR)");
        db.run("CREATE TABLE product(id INT PRIMARY KEY, name VARCHAR, cents INT)");
        db.run("CREATE TABLE orders(id INT PRIMARY KEY, customer INT)");
        db.run("CREATE TABLE line(order_id INT, position INT, product INT, quantity INT,"
                + " PRIMARY KEY(order_id, position))");
        db.run("INSERT INTO customer SELECT x, 'Customer ' || x FROM SYSTEM_RANGE(0, 19)");
        db.run("INSERT INTO product SELECT x, 'Product ' || x, 100 + x FROM SYSTEM_RANGE(0, 199)");
        db.run("INSERT INTO orders SELECT x, MOD(x, 20) FROM SYSTEM_RANGE(0, 49)");
        db.run("INSERT INTO line SELECT x / 40, MOD(x, 40), MOD(x * 7, 200), 1 + MOD(x, 3) FROM SYSTEM_RANGE(0, 1999)");
        return db;
    }

    public <T> List<T> query(String sql, int parameter, RowReader<T> reader) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setInt(1, parameter);
            try (ResultSet rows = statement.executeQuery()) {
                List<T> values = new ArrayList<>();
                while (rows.next()) {
                    values.add(reader.read(rows));
                }
                return values;
            }
        }
    }

    private void run(String sql) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.execute();
        }
    }

    @Override
    public void close() throws SQLException {
        connection.close();
    }
}
