package shop;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.apache.tomcat.util.descriptor.web.ErrorPage;

/** Takes a JDBC URL. */
public final class TomcatShop {
  private TomcatShop() {}

  static final class Counter extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Queue<AsyncContext> POLLS = new ConcurrentLinkedQueue<>();

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
      String path = request.getRequestURI();
      if (path.startsWith("/later/")) {
        answerLater(request.startAsync(), path.substring("/later".length()));
      } else if (path.equals("/poll")) {
        POLLS.add(request.startAsync());
        answer(response, "polling");
      } else if (path.equals("/publish")) {
        publish();
        answer(response, "published");
      } else if (path.equals("/fail")) {
        response.sendError(404);
      } else if (path.equals("/sorry")) {
        response.setStatus(200);
        answer(response, Shop.answer("/items/1", null));
      } else {
        Object earlier = request.getAttribute("answer");
        answer(response, earlier == null ? Shop.answer(path, request.getQueryString()) : earlier.toString());
      }
    }

    private static void answer(HttpServletResponse response, String text) throws IOException {
      byte[] body = text.getBytes();
      response.setContentLength(body.length);
      response.getOutputStream().write(body);
    }

    /** Completes another request. */
    private static void publish() {
      while (POLLS.isEmpty()) {
        Shop.sleepSeconds(0.01);
      }
      Shop.sleepSeconds(0.5);
      POLLS.remove().complete();
    }

    private static void answerLater(AsyncContext context, String path) {
      context.start(
          () -> {
            context.getRequest().setAttribute("answer", Shop.answer(path, null));
            context.dispatch("/answer");
          });
    }
  }

  @SuppressWarnings("deprecation")
  public static void main(String[] args) throws Exception {
    Shop.open(args[0]);
    Tomcat tomcat = new Tomcat();
    tomcat.setPort(0);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "counter", new Counter()).setAsyncSupported(true);
    context.addServletMappingDecoded("/*", "counter");
    ErrorPage sorry = new ErrorPage();
    sorry.setErrorCode(404);
    sorry.setLocation("/sorry");
    context.addErrorPage(sorry);
    tomcat.start();
    Shop.serveUntilInputEnds(tomcat.getConnector().getLocalPort());
  }
}
