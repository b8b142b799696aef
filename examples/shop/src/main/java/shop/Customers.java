package shop;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;

/** Three customers who keep the server on a loopback port busy, until that has been gone for five seconds. */
public final class Customers {
    private static final long PATIENCE_NS = 5_000_000_000L;

    private Customers() {}

    public static void main(String[] arguments) {
        for (int customer = 0; customer < 3; customer++) {
            int first = customer * 100;
            new Thread(() -> browse(arguments[0], first)).start();
        }
    }

    /** One request in five is for a quote, and a few are for an order that does not exist. */
    private static void browse(String port, int first) {
        long answered = System.nanoTime();
        for (int visit = first; System.nanoTime() - answered < PATIENCE_NS; visit++) {
            String path = (visit % 5 == 0 ? "/quotes/" : "/orders/") + visit % 51;
            try {
                Thread.sleep(5);
                get("http://127.0.0.1:" + port + path);
                answered = System.nanoTime();
            } catch (IOException notUp) {
                // The server may still be starting.
            } catch (InterruptedException interrupted) {
                return;
            }
        }
    }

    private static void get(String address) throws IOException {
        HttpURLConnection connection = (HttpURLConnection) URI.create(address).toURL().openConnection();
        connection.setRequestProperty("Connection", "close");
        try (InputStream body = connection.getResponseCode() == 200 ? connection.getInputStream() : connection.getErrorStream()) {
            body.skip(Integer.MAX_VALUE);
        }
    }
}
