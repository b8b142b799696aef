import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntSupplier;

/** Runs a rule in a loader that lets it see only two classes of the JDK. */
public class Sandbox extends ClassLoader {
    public static class Rule implements IntSupplier {
        @Override
        public int getAsInt() {
            return 90;
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolves) throws ClassNotFoundException {
        if (name.equals("java.lang.Object") || name.equals("java.util.function.IntSupplier")) {
            return Class.forName(name);
        }
        if (!name.equals("Sandbox$Rule")) {
            throw new ClassNotFoundException(name);
        }
        try {
            byte[] bytes = Files.readAllBytes(Paths.get(Sandbox.class.getResource(name + ".class").toURI()));
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException | URISyntaxException problem) {
            throw new ClassNotFoundException(name, problem);
        }
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        Object rule = new Sandbox().loadClass("Sandbox$Rule").getConstructor().newInstance();
        System.out.println(((IntSupplier) rule).getAsInt());
    }
}
