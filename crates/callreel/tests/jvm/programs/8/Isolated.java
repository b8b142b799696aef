import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Loads one class into many loaders that see only `java.*`, and checks that they can be collected. */
public class Isolated extends ClassLoader {
    public static class Plugin {
        public static void work() {}
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("java.")) {
            throw new ClassNotFoundException(name);
        }
        return Class.forName(name, false, null);
    }

    static WeakReference<ClassLoader> runPlugin(byte[] bytes) throws ReflectiveOperationException {
        Isolated loader = new Isolated();
        loader.defineClass(null, bytes, 0, bytes.length).getMethod("work").invoke(null);
        return new WeakReference<>(loader);
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException, java.net.URISyntaxException {
        byte[] bytes = Files.readAllBytes(Paths.get(Isolated.class.getResource("Isolated$Plugin.class").toURI()));
        WeakReference<ClassLoader> first = runPlugin(bytes);
        for (int i = 1; i < 100; i++) {
            runPlugin(bytes);
        }
        System.gc();
        System.out.println("collected " + (first.get() == null));
        try {
            new Isolated().defineClass("Damaged", bytes, 0, bytes.length / 2);
        } catch (ClassFormatError expected) {
            System.out.println("refused");
        }
    }
}
