import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Inserts, updates, indexed aggregates and a join, in a database in memory. */
final class H2Job implements Job {
    @Override
    public long run(int size) throws SQLException {
        try (Connection database = DriverManager.getConnection("jdbc:h2:mem:");
                Statement statement = database.createStatement()) {
            statement.execute("create table orders(id int primary key, customer int, cents bigint)");
            statement.execute("create index on orders(customer)");
            return repeat(database, 100 * size, "insert into orders values(?1, mod(?1, 500), ?1 * 7)")
                    + repeat(database, 50 * size, "update orders set cents = cents + 1 where id = ?1 * 2")
                    + repeat(database, 20 * size, "select sum(cents) from orders where customer = mod(?1, 500)")
                    + repeat(database, 1, "select count(*) + ?1 from orders a join orders b on a.customer = b.id");
        }
    }

    private static long repeat(Connection database, int times, String sql) throws SQLException {
        long sum = 0;
        try (PreparedStatement statement = database.prepareStatement(sql.replace("?1", "cast(?1 as int)"))) {
            for (int number = 0; number < times; number++) {
                statement.setInt(1, number);
                if (!statement.execute()) {
                    sum += statement.getUpdateCount();
                    continue;
                }
                try (ResultSet answer = statement.getResultSet()) {
                    answer.next();
                    sum += answer.getLong(1);
                }
            }
        }
        return sum;
    }
}
