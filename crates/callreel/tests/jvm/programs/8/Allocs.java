import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.Externalizable;
import java.io.InputStreamReader;
import java.io.ObjectInput;
import java.io.ObjectInputStream;
import java.io.ObjectOutput;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;

/** Makes known numbers of objects. Each argument, or else each line of stdin, names a job. */
public final class Allocs {
    static final List<Object> KEPT = new ArrayList<>();
    static final List<Thread> CROWD = new ArrayList<>();
    static final Semaphore CUE = new Semaphore(0);
    static volatile Object sink;

    static class Order implements Cloneable, Serializable {
        private static final long serialVersionUID = 1;
        long cents;

        Order() {
            this(1);
        }

        Order(long cents) {
            this.cents = cents;
        }

        /** It delegates to a constructor, and then makes another object with that same one. */
        Order(String twin) {
            this(2);
            sink = new Order(3);
        }

        @Override
        public Order clone() throws CloneNotSupportedException {
            return (Order) super.clone();
        }

        static final class Line {}
    }

    static final class Rush extends Order {
        private static final long serialVersionUID = 1;
    }

    /** Cloned by its superclass's code alone. */
    static final class Basket extends ArrayList<Object> {
        private static final long serialVersionUID = 1;
    }

    static final class Chained extends Order {
        private static final long serialVersionUID = 1;

        @Override
        public Order clone() throws CloneNotSupportedException {
            return super.clone();
        }
    }

    abstract static class Copier implements Cloneable {
        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    static final class Plain extends Copier {}

    /** Its clone method makes no clone. */
    static final class Rebuilt extends Copier {
        @Override
        protected Object clone() {
            return new Rebuilt();
        }
    }

    public static final class External implements Externalizable {
        private static final long serialVersionUID = 1;

        @Override
        public void writeExternal(ObjectOutput out) {}

        @Override
        public void readExternal(ObjectInput in) {}
    }

    static Order byNew() {
        return new Order();
    }

    static Order byClone(Order order) throws CloneNotSupportedException {
        return order.clone();
    }

    static Order byReflection() throws ReflectiveOperationException {
        return Order.class.getDeclaredConstructor().newInstance();
    }

    /** 500, 300 and 200 orders, amid this many megabytes of arrays and many objects of related classes. */
    static void thousand(int megabytes) throws Exception {
        for (int round = 0; round < 100; round++) {
            Order order = null;
            for (int i = 0; i < 5; i++) {
                order = byNew();
            }
            for (int i = 0; i < 3; i++) {
                sink = byClone(order);
            }
            for (int i = 0; i < 2; i++) {
                sink = byReflection();
            }
            for (int i = 0; i < megabytes; i++) {
                sink = new byte[10_240];
                sink = new Rush().clone();
                sink = new Order.Line();
            }
        }
    }

    static void byHandle() throws Throwable {
        sink = MethodHandles.lookup().findConstructor(Order.class, MethodType.methodType(void.class)).invoke();
    }

    static void byReference() {
        Supplier<Order> maker = Order::new;
        sink = maker.get();
    }

    static void byUnsafe() throws ReflectiveOperationException {
        Class<?> unsafe = Class.forName("sun.misc.Unsafe");
        Field only = unsafe.getDeclaredField("theUnsafe");
        only.setAccessible(true);
        sink = unsafe.getMethod("allocateInstance", Class.class).invoke(only.get(null), Order.class);
    }

    static void roundTrip(Object object) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        sink = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    static void ways() throws Throwable {
        byHandle();
        byReference();
        byUnsafe();
        roundTrip(new Order("twin"));
        roundTrip(new External());
        sink = new Basket().clone();
        sink = new ArrayList<>().clone();
        sink = new Chained().clone();
        sink = new Plain().copy();
        sink = new Rebuilt().copy();
    }

    static long descend(int depth) {
        return depth == 0 ? new Order().cents : descend(depth - 1);
    }

    static long left() {
        return descend(1);
    }

    static long right() {
        return descend(2);
    }

    /** Long enough to be compiled. The orders do not escape. */
    static void hot() {
        for (int i = 0; i < 90_000; i++) {
            sink = i % 3 == 0 ? left() : right();
        }
    }

    static void arrays(int count) {
        for (int i = 0; i < count; i++) {
            sink = new Order[100];
            sink = new Order[1][0];
        }
    }

    static void megabyteOnCue() {
        CUE.acquireUninterruptibly();
        for (int i = 0; i < 1000; i++) {
            sink = new long[123];
        }
    }

    static void run(String job) throws Throwable {
        String[] words = job.split("=");
        int number = words.length > 1 ? Integer.parseInt(words[1]) : 0;
        if (words[0].equals("thousand")) {
            thousand(number);
        } else if (job.equals("ways")) {
            ways();
        } else if (job.equals("hot")) {
            Thread helper = new Thread(Allocs::hot, "helper");
            helper.start();
            hot();
            helper.join();
        } else if (words[0].equals("arrays")) {
            arrays(number);
        } else if (job.equals("deep")) {
            descend(2000);
        } else if (words[0].equals("keep")) {
            for (int i = 0; i < number; i++) {
                KEPT.add(new Basket());
                sink = new Basket();
            }
            sink = null;
        } else if (job.equals("copy")) {
            sink = ((Basket) KEPT.get(0)).clone();
        } else if (words[0].equals("crowd")) {
            for (int i = 0; i < number; i++) {
                CROWD.add(new Thread(Allocs::megabyteOnCue));
                CROWD.get(i).start();
            }
        } else if (job.equals("cue")) {
            CUE.release(CROWD.size());
            for (Thread thread : CROWD) {
                thread.join();
            }
        } else if (words[0].equals("sleep")) {
            Thread.sleep(number);
        } else if (job.equals("gc")) {
            System.gc();
        } else if (job.equals("exit")) {
            System.exit(0);
        }
    }

    public static void main(String[] jobs) throws Throwable {
        for (String job : jobs) {
            run(job);
        }
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (int done = 0; jobs.length == 0; done++) {
            System.out.println("[" + done + "]");
            run(in.readLine());
        }
    }
}
