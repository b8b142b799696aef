package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.sql.SQLException;
import org.junit.Test;

public class ApiTest {
    @Test
    public void aPageNamesItsCustomerAndItsProducts() throws SQLException {
        try (Db db = Db.withSampleData()) {
            assertTrue(new Api(db).order(0).startsWith("Order 0 of Customer 0\n1 x Product 0\n2 x Product 7\n"));
        }
    }

    @Test
    public void everyPageHasAllItsLines() throws SQLException {
        try (Db db = Db.withSampleData()) {
            Api api = new Api(db);
            for (int order = 1; order < 10; order++) {
                assertEquals(42, api.order(order).split("\n").length);
            }
        }
    }
}
