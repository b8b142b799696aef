import java.nio.file.Files;
import java.nio.file.Paths;

/** Links, and so verifies, each class listed in a file, without initialising it. Prints what fails, then a count. */
public final class Link {
    private Link() {}

    public static void main(String[] arguments) throws java.io.IOException {
        int linked = 0;
        for (String name : Files.readAllLines(Paths.get(arguments[0]))) {
            try {
                // HotSpot links a class before it lists its members.
                Class.forName(name, false, ClassLoader.getSystemClassLoader()).getConstructors();
                linked++;
            } catch (ClassNotFoundException | LinkageError | SecurityException error) {
                System.out.println(name + " " + error.toString().replace('\n', ' '));
            }
        }
        System.out.println("linked " + linked);
    }
}
