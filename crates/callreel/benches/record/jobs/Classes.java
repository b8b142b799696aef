import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;

/** Fills a JVM with real classes. Needs JDK 11 or later. */
final class Classes {
    private Classes() {}

    /** Loads and links classes of H2 and then of javac, and returns how many. */
    static long load(int wanted) throws IOException, URISyntaxException {
        URI h2 = org.h2.Driver.class.getProtectionDomain().getCodeSource().getLocation().toURI();
        Path module = Paths.get(URI.create("jrt:/jdk.compiler"));
        List<String> files = new ArrayList<>();
        try (JarFile jar = new JarFile(new File(h2));
                Stream<Path> javac = Files.walk(module.resolve("com/sun/tools/javac"))) {
            jar.stream().map(JarEntry::getName).filter(file -> file.startsWith("org/h2/")).forEach(files::add);
            javac.map(file -> module.relativize(file).toString()).forEach(files::add);
        }
        return files.stream().filter(file -> file.endsWith(".class")).filter(Classes::links).limit(wanted).count();
    }

    private static boolean links(String file) {
        String name = file.replace(".class", "").replace('/', '.');
        try {
            Class.forName(name, false, Classes.class.getClassLoader()).getMethods();
            return true;
        } catch (ClassNotFoundException | LinkageError needsAnotherLibrary) {
            return false;
        }
    }
}
