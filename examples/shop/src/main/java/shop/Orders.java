package shop;

import java.sql.SQLException;
import java.util.List;

/** Reads orders. */
public final class Orders {
    private final Db db;

    public Orders(Db db) {
        this.db = db;
    }

    public String customer(int order) throws SQLException {
        String sql = "SELECT c.name FROM orders o JOIN customer c ON c.id = o.customer WHERE o.id = ?";
        return db.query(sql, order, row -> row.getString(1)).get(0);
    }

    /** One query, however many lines there are. */
    public List<Line> lines(int order) throws SQLException {
        String sql = "SELECT p.name, p.cents, l.quantity FROM line l JOIN product p ON p.id = l.product"
                + " WHERE l.order_id = ? ORDER BY l.position";
        return db.query(sql, order, row -> new Line(row.getString(1), row.getInt(2), row.getInt(3)));
    }
}
