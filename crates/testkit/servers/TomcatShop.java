package shop;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Takes a JDBC URL. */
public final class TomcatShop {
  private TomcatShop() {}

  static final class Counter extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
      String path = request.getRequestURI();
      if (path.startsWith("/later/")) {
        answerLater(request.startAsync(), path.substring("/later".length()));
      } else {
        Object earlier = request.getAttribute("answer");
        byte[] body = (earlier == null ? Shop.answer(path, request.getQueryString()) : earlier).toString().getBytes();
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
      }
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
    tomcat.start();
    Shop.serveUntilInputEnds(tomcat.getConnector().getLocalPort());
  }
}
