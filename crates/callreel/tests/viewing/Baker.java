/** Makes a call and an object each millisecond, for as long as it runs. */
public class Baker {
    static final class Loaf {}

    static volatile Loaf latest = new Loaf();

    static void bake() throws InterruptedException {
        latest = new Loaf();
        Thread.sleep(1);
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.out.println("ready");
        while (true) {
            bake();
        }
    }
}
