package shop;

import java.sql.SQLException;

/** Serves pages until it is ended. One in 200 waits for a supplier, which makes it the slow request. */
public final class Server {
    private Server() {}

    public static void main(String[] arguments) throws SQLException, InterruptedException {
        try (Db db = Db.withSampleData()) {
            Api api = new Api(db);
            for (long request = 1; ; request++) {
                serve(api, request);
                Thread.sleep(5);
            }
        }
    }

    static String serve(Api api, long request) throws SQLException, InterruptedException {
        if (request % 200 == 0) {
            askSupplier();
        }
        return api.order((int) (request % 50));
    }

    static void askSupplier() throws InterruptedException {
        Thread.sleep(300);
    }
}
