/** Runs nearly every kind of instruction while the uninitialised this lies at the bottom of the stack. */
public final class Operations extends Shapes.Base {
    private static long shared;
    private double own;

    public Operations(int n) {
        this(n, 1L, 2f, 3d, new Operations());
    }

    private Operations() {
        super(null, 0);
    }

    private Operations(int i, long l, float f, double d, Operations other) {
        super(new Object[] {
            -i + i - i * i / 7 % 300 << i >> i >>> i & i | i ^ 100_000,
            -l + l - l * l / 7L % 1L << i >> i >>> i & l | l ^ 0L,
            -f + f - f * 0f / 2f % 7f,
            -d + d - d * 0d / 1d % 7d,
            (byte) i + (char) i + (short) i + (int) l + (int) f + (int) d + i++,
            (long) i + (long) f + (long) d + l++,
            (float) i + (float) l + (float) d + f++,
            (double) i + (double) l + (double) f + d++,
            l < 2 || f < 2 || f > 2 || d < 2 || d > 2 || i == 0 || i >= 5 || other == null || other != new Object(),
            (new long[1])[0]++ + (new double[1])[0]++ + (new float[1])[0]++ + (new int[1])[0]++,
            (new byte[1])[0]++ + (new char[1])[0]++ + (new short[1])[0]++ + (new String[1][2])[0].length,
            shared++ + other.own++,
            (Object) other instanceof Runnable ? (Runnable) (Object) other : (Runnable) Thread::yield,
            ((CharSequence) new StringBuilder()).length(),
        }, Shapes.check(i - 1));
    }
}
