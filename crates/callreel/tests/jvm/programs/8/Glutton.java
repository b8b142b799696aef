import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;

/** Fills its heap at one byte of stdin, and empties it at the next. It says which without allocating. */
public final class Glutton {
    static Object[] hoard;

    static void fill() {
        for (int size = 1 << 16; size > 0; size /= 16) {
            try {
                while (true) {
                    Object[] more = new Object[size];
                    more[0] = hoard;
                    hoard = more;
                }
            } catch (OutOfMemoryError full) {
                // Smaller ones may still fit.
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        FileInputStream in = new FileInputStream(FileDescriptor.in);
        FileOutputStream out = new FileOutputStream(FileDescriptor.out);
        byte[] full = "full\n".getBytes("UTF-8");
        out.write("ready\n".getBytes("UTF-8"));
        in.read();
        fill();
        out.write(full);
        in.read();
        hoard = null;
        in.read();
    }
}
