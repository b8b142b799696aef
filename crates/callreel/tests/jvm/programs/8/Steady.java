/** Makes calls, says so, and then either ends or hangs inside a call. */
public class Steady {
    static int tiny(int n) { return n + 1; }

    static void hang() throws InterruptedException {
        System.out.println("hanging");
        // Not a wait that the agent hears of, so only the writer can save the last events.
        while (!Thread.interrupted()) {
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int sum = 0;
        for (int calls = Integer.parseInt(arguments[0]); calls > 0; calls--) {
            sum = tiny(sum);
        }
        System.out.println("made " + sum);
        if (arguments.length > 1) {
            hang();
        }
    }
}
