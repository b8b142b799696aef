package shop;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;

/** Hands work over in every way, with all requests at once. Each statement names its way and its request. */
final class Relay {
  static final int REQUESTS = 50;
  static final ExecutorService POOL = Executors.newFixedThreadPool(3);
  static final ScheduledExecutorService TIMER = Executors.newScheduledThreadPool(2);
  static final ForkJoinPool FORKS = new ForkJoinPool(3);
  static final ExecutorService CLOSED = Executors.newSingleThreadExecutor();
  static final BlockingQueue<Runnable> JOBS = new LinkedBlockingQueue<>();
  static final AtomicBoolean HAS_BACKGROUND = new AtomicBoolean();
  static final CountDownLatch ALL_HAVE_STAGES = new CountDownLatch(REQUESTS);
  static final CompletableFuture<String> SHARED = new CompletableFuture<>();
  static final Semaphore SAME_HAS_RUN = new Semaphore(0);
  static final Runnable SAME =
      () -> {
        query("same", "");
        SAME_HAS_RUN.release();
      };

  private Relay() {}

  static void query(String way, String request) {
    Shop.number("select cast(? as int) as " + way + "_" + request, 1);
  }

  static String serve(String request) throws Exception {
    if (!HAS_BACKGROUND.getAndSet(true)) {
      CLOSED.shutdown();
      TIMER.scheduleAtFixedRate(() -> query("periodic", ""), 0, 20, TimeUnit.MILLISECONDS);
      Thread worker = new Thread(Relay::takeJobs);
      worker.start();
      while (worker.getState() != Thread.State.WAITING) {
        Thread.sleep(1);
      }
    }
    CompletableFuture<Void> foreign = SHARED.thenRun(() -> query("foreign", request));
    ALL_HAVE_STAGES.countDown();
    ALL_HAVE_STAGES.await();
    SHARED.complete("");

    CountDownLatch done = new CountDownLatch(2);
    POOL.execute(SAME);
    POOL.execute(new Retry(request, done));
    JOBS.add(done::countDown);
    POOL.submit(() -> query("submitted", request)).get();
    TIMER.schedule(() -> query("scheduled", request), 5, TimeUnit.MILLISECONDS).get();
    TIMER.schedule(() -> query("cancelled", request), 1, TimeUnit.HOURS).cancel(false);
    try {
      CLOSED.execute(SAME);
    } catch (RejectedExecutionException expected) {
      query("rejected", request);
    }
    FORKS.invoke(new Halves(request, 2));
    IntStream.range(0, 4).parallel().forEach(item -> query("parallel", request));
    CompletableFuture.completedFuture("")
        .thenRun(() -> query("direct", request))
        .thenRunAsync(() -> query("async", request), POOL)
        .thenCombine(CompletableFuture.runAsync(() -> query("common", request)), (one, other) -> "")
        .thenRun(() -> query("combined", request))
        .thenRunAsync(() -> query("forked", request), FORKS)
        .join();
    for (Thread thread : threads(request)) {
      thread.start();
      thread.join();
    }
    foreign.join();
    done.await();
    SAME_HAS_RUN.acquire();
    return "relayed";
  }

  /** Work that never runs, and work that is no request's although a request runs it. */
  static String stray(String step) throws Exception {
    if (step.equals("drop")) {
      ExecutorService doomed = Executors.newSingleThreadExecutor();
      doomed.execute(() -> Shop.sleepSeconds(60));
      doomed.execute(SAME);
      return "dropped " + doomed.shutdownNow().size();
    }
    if (step.equals("complete")) {
      CompletableFuture<String> future = new CompletableFuture<>();
      TIMER.scheduleAtFixedRate(() -> future.thenRun(() -> query("background", "")), 0, 1, TimeUnit.HOURS);
      while (future.getNumberOfDependents() == 0) {
        Thread.sleep(1);
      }
      return "completed " + future.complete("");
    }
    POOL.execute(SAME);
    SAME_HAS_RUN.acquire();
    return "ran";
  }

  static List<Thread> threads(String request) throws ReflectiveOperationException {
    List<Thread> threads = new ArrayList<>();
    threads.add(new Thread(() -> query("thread", request)));
    if (System.getProperty("java.specification.version").matches("2.")) {
      Runnable task = () -> query("virtual", request);
      Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
      Class<?> builders = Class.forName("java.lang.Thread$Builder");
      threads.add((Thread) builders.getMethod("unstarted", Runnable.class).invoke(builder, task));
    }
    return threads;
  }

  static void takeJobs() {
    try {
      while (true) {
        Runnable job = JOBS.take();
        query("worker", "");
        job.run();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Submits itself twice more. */
  static final class Retry implements Runnable {
    final String request;
    final CountDownLatch done;
    int tries;

    Retry(String request, CountDownLatch done) {
      this.request = request;
      this.done = done;
    }

    @Override
    public void run() {
      query("retried", request);
      if (++tries < 3) {
        POOL.execute(this);
      } else {
        done.countDown();
      }
    }
  }

  static final class Halves extends RecursiveAction {
    private static final long serialVersionUID = 1;
    final String request;
    final int depth;

    Halves(String request, int depth) {
      this.request = request;
      this.depth = depth;
    }

    @Override
    protected void compute() {
      if (depth == 0) {
        query("half", request);
      } else {
        invokeAll(new Halves(request, depth - 1), new Halves(request, depth - 1));
      }
    }
  }
}
