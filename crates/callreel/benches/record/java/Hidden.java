import java.util.Random;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntToLongFunction;

/** Hides slow calls among bursts of tiny ones, and prints what each slow method took by its own clock. */
public final class Hidden {
    /** The only class that is traced. Each slow method returns the nanoseconds that it took. */
    static final class Traced {
        int state;

        void tiny() {
            state = state * 31 + 1;
        }

        /** The slow call is a sibling of the tiny ones, with no traced frame between. */
        long rounds(IntToLongFunction slow, int rounds, Random random) {
            long total = 0;
            for (int round = 0; round < rounds; round++) {
                for (int left = random == null ? 2000 : 1000 + random.nextInt(3000); left > 0; left--) {
                    tiny();
                }
                total += slow.applyAsLong(round);
            }
            return total;
        }

        long spins10us(int round) {
            return spin(10);
        }

        long spins50us(int round) {
            return spin(50);
        }

        long spins300us(int round) {
            return spin(300);
        }

        long sleeps300us(int round) {
            return sleep(300);
        }

        long spins5ms(int round) {
            return spin(5000);
        }

        long sleeps5ms(int round) {
            return sleep(5000);
        }

        long oneIn50Spins500us(int round) {
            return round % 50 == 49 ? spin(500) : 0;
        }

        /** A slow phase lasts 50 ms. */
        long switchesBetweenTinyAnd20us(int round) {
            return round / 2500 % 2 == 1 ? spin(20) : 0;
        }

        long spins100usBetweenTinyCallees(int round) {
            long start = System.nanoTime();
            for (int callee = 0; callee < 200; callee++) {
                tiny();
                if (callee == 100) {
                    spin(100);
                }
            }
            return System.nanoTime() - start;
        }
    }

    interface Slow {
        IntToLongFunction of(Traced traced);
    }

    record Shape(String name, int rounds, Slow slow, LongAdder total) {
        Shape(String name, int rounds, Slow slow) {
            this(name, rounds, slow, new LongAdder());
        }
    }

    /** Each takes about 150 ms on each thread. */
    static final Shape[] SHAPES = {
        new Shape("spins10us", 15_000, traced -> traced::spins10us),
        new Shape("spins50us", 3_000, traced -> traced::spins50us),
        new Shape("spins300us", 500, traced -> traced::spins300us),
        new Shape("sleeps300us", 500, traced -> traced::sleeps300us),
        new Shape("spins5ms", 30, traced -> traced::spins5ms),
        new Shape("sleeps5ms", 30, traced -> traced::sleeps5ms),
        new Shape("oneIn50Spins500us", 15_000, traced -> traced::oneIn50Spins500us),
        new Shape("switchesBetweenTinyAnd20us", 15_000, traced -> traced::switchesBetweenTinyAnd20us),
        new Shape("spins100usBetweenTinyCallees", 1_500, traced -> traced::spins100usBetweenTinyCallees),
    };

    static long spin(long micros) {
        long start = System.nanoTime();
        long elapsed;
        do {
            elapsed = System.nanoTime() - start;
        } while (elapsed < micros * 1000);
        return elapsed;
    }

    static long sleep(long micros) {
        long start = System.nanoTime();
        LockSupport.parkNanos(micros * 1000);
        return System.nanoTime() - start;
    }

    /** Takes the number of threads, and fixed or random for the length of the bursts. */
    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        for (int number = 0; number < threads.length; number++) {
            Random random = args[1].equals("random") ? new Random(number) : null;
            threads[number] = Thread.ofPlatform().start(() -> {
                Traced traced = new Traced();
                for (Shape shape : SHAPES) {
                    shape.total.add(traced.rounds(shape.slow.of(traced), shape.rounds, random));
                }
            });
        }
        for (Thread thread : threads) {
            thread.join();
        }
        for (Shape shape : SHAPES) {
            System.out.println("shape " + shape.name + " " + shape.rounds * threads.length + " " + shape.total);
        }
    }
}
