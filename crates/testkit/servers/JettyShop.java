package shop;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.EnumSet;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import javax.servlet.AsyncContext;
import javax.servlet.DispatcherType;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ErrorPageErrorHandler;
import org.eclipse.jetty.servlet.FilterHolder;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.context.support.GenericWebApplicationContext;
import org.springframework.web.servlet.DispatcherServlet;

/** Takes a JDBC URL. Spring MVC serves what is under /spring. */
public final class JettyShop {
  private JettyShop() {}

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

  @Controller
  public static final class Shelves {
    @RequestMapping("/shelves/{shelf}")
    @ResponseBody
    public String shelf(@PathVariable("shelf") String shelf) {
      return Shop.answer("/items/" + shelf.length(), null);
    }

    @RequestMapping("/boxes/{box}")
    @ResponseBody
    public String box(@PathVariable("box") String box) {
      return Shop.report(box.length());
    }
  }

  /** Hands work over before the route is known. */
  static final class Audit implements Filter {
    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
        throws IOException, ServletException {
      Shop.WORKERS.execute(() -> Shop.sleepSeconds(0));
      chain.doFilter(request, response);
    }
  }

  public static void main(String[] args) throws Exception {
    Shop.open(args[0]);
    GenericWebApplicationContext beans = new GenericWebApplicationContext();
    beans.getBeanFactory().registerSingleton("shelves", new Shelves());
    ServletContextHandler context = new ServletContextHandler();
    ServletHolder counter = new ServletHolder(new Counter());
    counter.setAsyncSupported(true);
    context.addServlet(counter, "/*");
    context.addServlet(new ServletHolder(new DispatcherServlet(beans)), "/spring/*");
    context.addFilter(new FilterHolder(new Audit()), "/spring/boxes/*", EnumSet.of(DispatcherType.REQUEST));
    ErrorPageErrorHandler errors = new ErrorPageErrorHandler();
    errors.addErrorPage(404, "/sorry");
    context.setErrorHandler(errors);
    context.setProtectedTargets(new String[] {"/WEB-INF"});
    Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(context);
    server.start();
    Shop.serveUntilInputEnds(server.getURI().getPort());
  }
}
