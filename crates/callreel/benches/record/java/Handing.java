import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.stream.LongStream;

/** Takes a kind of work, a number of rounds and their size, and prints the time of each round. */
public final class Handing {
  static final ExecutorService POOL = Executors.newSingleThreadExecutor();
  static final int BATCH = 1000;
  static volatile long sink;

  static long mix(long value) {
    return (value * 0x9E3779B97F4A7C15L) >>> 7;
  }

  /** The worker is held until all are queued, so that the times of both ends add up. */
  static void pool(int tasks) throws InterruptedException {
    Semaphore gate = new Semaphore(0);
    CountDownLatch done = new CountDownLatch(tasks);
    POOL.execute(
        () -> {
          gate.acquireUninterruptibly();
          done.countDown();
        });
    for (int task = 1; task < tasks; task++) {
      POOL.execute(done::countDown);
    }
    gate.release();
    done.await();
  }

  static void streams(int streams) {
    for (int stream = 0; stream < streams; stream++) {
      sink += LongStream.range(0, 200_000).parallel().map(Handing::mix).sum();
    }
  }

  static void virtualThreads(int threads) throws InterruptedException {
    Semaphore room = new Semaphore(1000);
    for (int thread = 0; thread < threads; thread++) {
      room.acquire();
      Thread.startVirtualThread(() -> room.release());
    }
    room.acquire(1000);
  }

  static void time(String kind, int size) {
    long start = System.nanoTime();
    try {
      switch (kind) {
        case "pool" -> {
          for (int handed = 0; handed < size; handed += BATCH) {
            pool(BATCH);
          }
        }
        case "stream" -> streams(size);
        default -> virtualThreads(size);
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    System.out.println("round_ns " + (System.nanoTime() - start));
  }

  /** Each round is a request, since those have all their tasks followed. Zero rounds are one outside any. */
  public static void main(String[] args) throws Exception {
    if (args[1].equals("0")) {
      time(args[0], Integer.parseInt(args[2]));
      return;
    }
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext(
        "/",
        exchange -> {
          time(args[0], Integer.parseInt(args[2]));
          exchange.sendResponseHeaders(200, -1);
          exchange.close();
        });
    server.start();
    for (int round = 0; round < Integer.parseInt(args[1]); round++) {
      URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/round").toURL().openStream().close();
    }
    System.exit(0);
  }
}
