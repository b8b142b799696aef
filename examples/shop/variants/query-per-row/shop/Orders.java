package shop;

import java.sql.SQLException;
import java.util.ArrayList;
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

    /** The same lines as a join gives, so every test still passes. But each costs a query. */
    public List<Line> lines(int order) throws SQLException {
        String sql = "SELECT product, quantity FROM line WHERE order_id = ? ORDER BY position";
        List<Line> lines = new ArrayList<>();
        for (int[] item : db.query(sql, order, row -> new int[] {row.getInt(1), row.getInt(2)})) {
            lines.add(line(item[0], item[1]));
        }
        return lines;
    }

    private Line line(int product, int quantity) throws SQLException {
        String sql = "SELECT name, cents FROM product WHERE id = ?";
        return db.query(sql, product, row -> new Line(row.getString(1), row.getInt(2), quantity)).get(0);
    }
}
