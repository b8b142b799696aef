package shop;

import java.sql.SQLException;

/** What the server calls, once for each request. */
public final class Api {
    private final Orders orders;

    public Api(Db db) {
        orders = new Orders(db);
    }

    /** The page of one order. */
    public String order(int id) throws SQLException {
        StringBuilder page = new StringBuilder("Order " + id + " of " + orders.customer(id) + "\n");
        int cents = 0;
        for (Line line : orders.lines(id)) {
            page.append(line.text()).append('\n');
            cents += line.cents();
        }
        return page.append("Total: ").append(cents).append(" cents\n").toString();
    }
}
