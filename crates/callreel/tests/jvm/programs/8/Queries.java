import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** A little work for H2, with a statement that fails. */
public class Queries {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:");
                Statement statement = connection.createStatement()) {
            statement.execute("create table t (id int primary key) as select x from system_range(1, 100)");
            try {
                statement.execute("insert into t values (1)");
            } catch (SQLException expected) {
                System.out.println(expected.getErrorCode());
            }
            ResultSet result = statement.executeQuery("select sum(id) from t");
            result.next();
            System.out.println(result.getLong(1));
        }
    }
}
