import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Throws, waits for a socket or deadlocks, as its argument says. */
public final class Stalled {
  static final Object MONITOR = new Object();
  static final ReentrantLock LOCK = new ReentrantLock();
  static final CountDownLatch BOTH_HOLD_ONE = new CountDownLatch(2);
  static volatile long sink;

  static int parse(String text) {
    try {
      return Integer.parseInt(text);
    } catch (NumberFormatException caughtAtOnce) {
      return 0;
    }
  }

  static void load() {
    throw new IllegalStateException();
  }

  static void passOn() {
    try {
      load();
    } finally {
      sink++;
    }
  }

  static void parseOnce() {
    parse("x");
  }

  static void parseTwice() {
    parse("x");
    parse("x");
  }

  static void parseBelow(int levels) {
    if (levels == 0) {
      parse("x");
    } else {
      parseBelow(levels - 1);
    }
  }

  static void throwMany() {
    for (int round = 0; round < 400_000; round++) {
      parse(round % 4 == 0 ? "x" : "1");
      try {
        if (round % 16 == 0) {
          passOn();
        }
      } catch (IllegalStateException expected) {
        sink++;
      }
    }
  }

  static void readReply() throws IOException {
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket client = new Socket(server.getInetAddress(), server.getLocalPort())) {
      client.setSoTimeout(1000);
      sink = client.getInputStream().read();
    } catch (SocketTimeoutException expected) {
      sink++;
    }
  }

  static void meet() {
    BOTH_HOLD_ONE.countDown();
    while (BOTH_HOLD_ONE.getCount() > 0) {
      Thread.yield();
    }
  }

  static void monitorFirst() {
    synchronized (MONITOR) {
      meet();
      LOCK.lock();
    }
  }

  static void lockFirst() {
    LOCK.lock();
    meet();
    synchronized (MONITOR) {
      sink++;
    }
  }

  public static void main(String[] args) throws Exception {
    if (args[0].equals("throw")) {
      throwMany();
    } else if (args[0].equals("alternate")) {
      for (int round = 0; round < 100; round++) {
        parseOnce();
        parseTwice();
      }
      for (int round = 0; round < 4000; round++) {
        parseBelow(round % 400);
      }
    } else if (args[0].equals("read")) {
      readReply();
    } else {
      new Thread(Stalled::monitorFirst, "one").start();
      new Thread(Stalled::lockFirst, "two").start();
      Thread.sleep(2500);
      System.exit(0);
    }
  }
}
