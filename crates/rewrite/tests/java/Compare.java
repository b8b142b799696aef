import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;

/** Reads pairs of class files, each after its length. Prints the pairs of which only the first links, then a count. */
public final class Compare extends ClassLoader {
    private Compare() {}

    private static Throwable failureOfNext(DataInputStream input) throws IOException {
        byte[] bytes = new byte[input.readInt()];
        input.readFully(bytes);
        try {
            new Compare().defineClass(null, bytes, 0, bytes.length).getConstructors();
            return null;
        } catch (LinkageError | SecurityException error) {
            return error;
        }
    }

    public static void main(String[] arguments) throws IOException {
        int valid = 0;
        try (DataInputStream input = new DataInputStream(new BufferedInputStream(new FileInputStream(arguments[0])))) {
            for (int pair = 0; input.available() > 0; pair++) {
                Throwable before = failureOfNext(input);
                Throwable after = failureOfNext(input);
                if (before == null) {
                    valid++;
                    if (after != null) {
                        System.out.println("pair " + pair + ": " + after);
                    }
                }
            }
        }
        System.out.println(valid);
    }
}
