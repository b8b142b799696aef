package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** The web service. It listens on the loopback port that its argument names, until it is ended. */
public final class Server {
    private interface Page {
        String of(int order) throws SQLException, InterruptedException, ExecutionException;
    }

    private final Api api;
    private final Rates rates = Rates.refreshedEverySecond();
    private final Carrier carrier = new Carrier();

    private Server(Db db) {
        api = new Api(db);
    }

    public static void main(String[] arguments) throws IOException, SQLException {
        Server shop = new Server(Db.withSampleData());
        int port = Integer.parseInt(arguments[0]);
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
        server.createContext("/orders/", exchange -> serve(exchange, shop::order));
        server.createContext("/quotes/", exchange -> serve(exchange, shop::quote));
        server.setExecutor(Pools.named("http", 4));
        server.start();
        System.out.println("Try http://127.0.0.1:" + port + "/orders/7");
    }

    private String order(int id) throws SQLException {
        String page = api.order(id);
        Audit.remember(id, page);
        return page + rates.note();
    }

    /** The order with its cost of shipping, which another thread asks for meanwhile. */
    private String quote(int id) throws SQLException, InterruptedException, ExecutionException {
        Future<Integer> shipping = carrier.ask(id);
        return api.order(id) + "Shipping: " + shipping.get() + " cents\n";
    }

    private static void serve(HttpExchange exchange, Page page) throws IOException {
        String path = exchange.getRequestURI().getPath();
        try {
            reply(exchange, 200, page.of(Integer.parseInt(path.substring(path.lastIndexOf('/') + 1))));
        } catch (NumberFormatException | IndexOutOfBoundsException unknown) {
            reply(exchange, 404, "There is no such order.\n");
        } catch (SQLException | InterruptedException | ExecutionException failure) {
            reply(exchange, 500, failure + "\n");
        }
    }

    private static void reply(HttpExchange exchange, int status, String text) throws IOException {
        byte[] body = text.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }
}
