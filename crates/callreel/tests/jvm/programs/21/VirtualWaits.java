/** Runs the waits of the JDK 8 program on a virtual thread. */
public class VirtualWaits {
    public static void main(String[] arguments) throws ReflectiveOperationException, InterruptedException {
        Thread.startVirtualThread((Runnable) Class.forName("Waits").getConstructor().newInstance()).join();
    }
}
