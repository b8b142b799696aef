/** Control flow that probes could get wrong. It uses nothing newer than Java 1.1, so its version can be lowered. */
public final class Shapes {
    private static final Object LOCK = new Object();

    private Shapes() {}

    static int check(int n) {
        if (n < 0) {
            throw new IllegalArgumentException("negative");
        }
        return n;
    }

    public static int recurse(int n) {
        return n == 0 ? 0 : recurse(n - 1) + 1;
    }

    public static int loopAtStart(int n) {
        do {
            n -= 2;
        } while (n > 0);
        return n;
    }

    public static long pass(int n) {
        return check(n) * 10_000_000_000L;
    }

    public static double catches(int n) {
        try {
            return pass(n);
        } catch (IllegalStateException | IllegalArgumentException e) {
            return e.getMessage().length();
        }
    }

    public static int catchesOwn(int n) {
        try {
            return 6 / n;
        } catch (ArithmeticException e) {
            return -1;
        }
    }

    public static int missesCatch(int n) {
        try {
            return check(n);
        } catch (ArithmeticException e) {
            return -1;
        }
    }

    public static int throwsInFinally(int n) {
        try {
            return check(n);
        } finally {
            if (n == -2 || n == 2) {
                throw new IllegalStateException("finally");
            }
        }
    }

    public static int locks(int n) {
        synchronized (LOCK) {
            return check(n);
        }
    }

    public static synchronized int catchesInLock(int n) {
        synchronized (LOCK) {
            try {
                return check(n);
            } catch (IllegalArgumentException e) {
                return Thread.holdsLock(LOCK) ? 100 : 200;
            }
        }
    }

    public static int switches(int n) {
        if (n == 7) {
            return 7;
        }
        switch (n) {
            case 0: return 10;
            case 1: return 11;
            case 2: return 12;
            default: break;
        }
        switch (n) {
            case -5: return 20;
            case 1000: return 21;
            default: return 22;
        }
    }

    /** The frames at the conditional name the offset of a "new" that has moved. */
    public static String uninitialised(int n) {
        if (n == 7) {
            return "seven";
        }
        return new StringBuilder(n > 0 ? "plus" : "minus").toString();
    }

    public static int initialises(int n) {
        return Lazy.VALUE + n;
    }

    public static String catchesConstructor(int n) {
        try {
            new Derived(n);
            return "made";
        } catch (RuntimeException e) {
            return e.getMessage();
        }
    }

    static final class Lazy {
        static final int VALUE = check(40);
    }

    public static class Base {
        Base(Object unused, int n) {
            if (n == 1) {
                throw new IllegalStateException("super");
            }
        }
    }

    public static final class Derived extends Base {
        public Derived(int n) {
            this(n > 2 ? new Base(null, n - 2) : null, check(n));
            if (n == 2) {
                throw new IllegalStateException("body");
            }
        }

        Derived(Base other, int n) {
            super(other, n);
        }
    }
}
