package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

/** Takes a JDBC URL. */
public final class JdkShop {
  private JdkShop() {}

  static void handle(HttpExchange exchange) throws IOException {
    byte[] body = Shop.answer(exchange.getRequestURI().getPath(), exchange.getRequestURI().getQuery()).getBytes();
    exchange.sendResponseHeaders(200, body.length);
    exchange.getResponseBody().write(body);
    exchange.close();
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    Shop.open(args[0]);
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/", JdkShop::handle);
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
    Shop.serveUntilInputEnds(server.getAddress().getPort());
  }
}
