import java.io.File;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;

/** The jobs that real programs do again and again. Each returns a number that tracing must not change. */
final class Rounds {
    private Rounds() {}

    /** Compiles the JDK's locks, and returns the size of the class files. */
    static long compile() {
        List<String> arguments =
                new ArrayList<>(List.of("-proc:none", "--patch-module", "java.base=java.base", "-d", "out"));
        for (File source : new File("java.base/java/util/concurrent/locks").listFiles()) {
            arguments.add(source.getPath());
        }
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(new String[0])) != 0) {
            throw new IllegalStateException("the sources did not compile");
        }
        long bytes = 0;
        for (File output : new File("out/java/util/concurrent/locks").listFiles()) {
            bytes += output.length();
        }
        return bytes;
    }

    /** Inserts, updates, indexed aggregates and a join, in memory. Returns the sum of the answers. */
    static long query() throws SQLException {
        try (Connection database = DriverManager.getConnection("jdbc:h2:mem:");
                Statement statement = database.createStatement()) {
            statement.execute("create table orders(id int primary key, customer int, cents bigint)");
            statement.execute("create index on orders(customer)");
            return repeat(database, 10_000, "insert into orders values(?1, mod(?1, 500), ?1 * 7)")
                    + repeat(database, 5_000, "update orders set cents = cents + 1 where id = ?1 * 2")
                    + repeat(database, 2_000, "select sum(cents) from orders where customer = mod(?1, 500)")
                    + repeat(database, 1, "select count(*) + ?1 from orders a join orders b on a.customer = b.id");
        }
    }

    static long repeat(Connection database, int times, String sql) throws SQLException {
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
