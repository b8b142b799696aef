import java.util.ArrayList;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Makes objects whose super constructors throw, where only the JDK catches the exception. */
public class Unborn {
    static final IllegalStateException REFUSAL = new IllegalStateException();

    static class Base {
        Base() {
            throw REFUSAL;
        }
    }

    static class Child extends Base {}

    static class Grandchild extends Child {}

    static class OfJdk extends ArrayList<Object> {
        private static final long serialVersionUID = 1;

        OfJdk() {
            super(-1);
        }
    }

    static void later() {}

    public static void main(String[] arguments) {
        Callable<Object> ours = Grandchild::new;
        Callable<Object> ofJdk = OfJdk::new;
        for (int left = Integer.parseInt(arguments[0]); left > 0; left--) {
            new FutureTask<>(ours).run();
            later();
        }
        for (int left = 3; left > 0; left--) {
            new FutureTask<>(ofJdk).run();
            later();
        }
    }
}
