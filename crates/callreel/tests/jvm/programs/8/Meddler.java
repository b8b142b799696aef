import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Random;

/** Calls every public probe with numbers that no rewritten method would pass, while another thread makes real calls. */
public class Meddler {
    static final long[] NUMBERS = {0, -1, 4, 128, 256, 384, 128 | 32, (1 << 28) + 1, 4_000_000, 1L << 32 | 128, Long.MIN_VALUE};
    static volatile boolean isDone;
    static volatile long sink;

    public static void main(String[] arguments) throws Exception {
        Thread honest = new Thread(Meddler::beHonest, "honest");
        honest.start();
        Random random = new Random(1);
        int calls = 0;
        while (!isDone) {
            for (String name : new String[] {"CallreelProbe", "CallreelProbeAuto", "CallreelProbeLeaf"}) {
                for (Method probe : probesOf("java.lang." + name)) {
                    Class<?>[] types = probe.getParameterTypes();
                    Object[] values = new Object[types.length];
                    for (int i = 0; i < types.length; i++) {
                        long number = random.nextBoolean() ? NUMBERS[random.nextInt(NUMBERS.length)] : random.nextLong();
                        // The ids of this class's own methods would be recorded as their calls.
                        values[i] = types[i] == int.class ? (Object) ((int) number | (number == 0 ? 0 : 1 << 21)) : (Object) number;
                    }
                    probe.invoke(null, values);
                    calls++;
                }
            }
        }
        honest.join();
        System.out.println(calls > 0);
    }

    static Method[] probesOf(String name) {
        try {
            Method[] all = Class.forName(name).getMethods();
            return java.util.Arrays.stream(all).filter(it -> Modifier.isStatic(it.getModifiers())).toArray(Method[]::new);
        } catch (ClassNotFoundException notInThisMode) {
            return new Method[0];
        }
    }

    static void beHonest() {
        for (int round = 0; round < 300; round++) {
            for (int i = 0; i < 10_000; i++) sink += step(i);
            java.util.concurrent.locks.LockSupport.parkNanos(2_000_000);
        }
        isDone = true;
    }

    static int step(int value) { return Integer.bitCount(value); }
}
