package shop;

import java.sql.SQLException;

/** Serves 200 pages, and prints a checksum of them. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) throws SQLException {
        try (Db db = Db.withSampleData()) {
            Api api = new Api(db);
            int checksum = 0;
            for (int request = 0; request < 200; request++) {
                checksum = 31 * checksum + api.order(request % 50).hashCode();
            }
            System.out.println("200 pages, checksum " + Integer.toHexString(checksum));
        }
    }
}
