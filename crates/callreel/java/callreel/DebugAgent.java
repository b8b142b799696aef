package callreel;

import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Finds the agent's library in this JVM, or else loads it from the jar. A JVM must never have two copies. */
final class DebugAgent {
    private static final String LIBRARY = "libcallreel_agent.so";
    /** A literal is one object in the whole JVM, so it also holds off this class's copies in other loaders. */
    private static final String LOCK = "callreel.DebugAgent lock";

    private static boolean isLinked;

    private DebugAgent() {}

    /** Returns a kind of answer, a colon and a text. */
    static native String request(String action, String options);

    static native int number(FileDescriptor descriptor);

    /** The JVM looks for native methods in agents by itself. The bridge is for a library that Java code loaded. */
    static boolean linkIfLoaded() {
        synchronized (LOCK) {
            isLinked = isLinked || nativesAnswer() || bindThroughBridge();
            return isLinked;
        }
    }

    private static boolean bindThroughBridge() {
        try {
            Class<?> bridge = Class.forName("callreel.DebugBridge", true, null);
            bridge.getMethod("bind", Class.class).invoke(null, DebugAgent.class);
            return true;
        } catch (ClassNotFoundException absent) {
            return false;
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException("cannot reach the callreel agent that this JVM has", failure);
        }
    }

    static void link() {
        synchronized (LOCK) {
            if (!linkIfLoaded()) {
                load();
                isLinked = true;
            }
        }
    }

    private static boolean nativesAnswer() {
        try {
            number(FileDescriptor.err);
            return true;
        } catch (UnsatisfiedLinkError absent) {
            return false;
        }
    }

    private static void load() {
        if (hasOtherAgent()) {
            throw new IllegalStateException("this JVM has the agent of another version of callreel; restart it");
        }
        String chosen = System.getenv("CALLREEL_AGENT_DIR");
        String[] folders = {chosen, System.getProperty("java.io.tmpdir"), System.getProperty("user.home")};
        StringBuilder problems = new StringBuilder("cannot load callreel's agent");
        for (String folder : folders) {
            try {
                if (folder != null && !folder.isEmpty()) {
                    loadFrom(Paths.get(folder).toAbsolutePath());
                    return;
                }
            } catch (IOException | UnsatisfiedLinkError problem) {
                problems.append("; from ").append(folder).append(": ").append(problem);
                if (hasOtherAgent()) {
                    break;
                }
            } catch (RuntimeException denied) {
                // Such as IllegalCallerException, which Java 8 lacks.
                throw new IllegalStateException("this JVM does not let callreel load its agent. If it restricts native"
                        + " access, add --enable-native-access=ALL-UNNAMED, or =callreel on the module path", denied);
            }
        }
        throw new IllegalStateException(
                problems + ". It needs Linux, and in CALLREEL_AGENT_DIR a folder from which programs may run");
    }

    private static boolean hasOtherAgent() {
        try {
            byte[] map = Files.readAllBytes(Paths.get("/proc/self/maps"));
            return new String(map, StandardCharsets.ISO_8859_1).contains("/libcallreel_agent");
        } catch (IOException unknown) {
            return false;
        }
    }

    private static void loadFrom(Path parent) throws IOException {
        Path folder = Files.createTempDirectory(Files.createDirectories(parent), "callreel");
        Path library = folder.resolve(LIBRARY);
        try (InputStream bytes = DebugAgent.class.getResourceAsStream(LIBRARY)) {
            if (bytes == null) {
                throw new IOException("callreel/" + LIBRARY + " is missing from the jar");
            }
            Files.copy(bytes, library);
            System.load(library.toString());
        } finally {
            Files.deleteIfExists(library);
            Files.delete(folder);
        }
    }
}
