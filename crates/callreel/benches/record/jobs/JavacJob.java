import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Compiles the running JDK's own java.util.concurrent.locks into memory. */
final class JavacJob implements Job {
    private final List<File> sources = new ArrayList<>();
    private final List<String> options = new ArrayList<>(Arrays.asList("-proc:none", "-nowarn"));

    JavacJob() throws IOException {
        boolean hasModules = !System.getProperty("java.specification.version").equals("1.8");
        Path archive = Paths.get(System.getProperty("java.home"), hasModules ? "lib/src.zip" : "../src.zip");
        String prefix = (hasModules ? "java.base/" : "") + "java/util/concurrent/locks/";
        Path folder = Files.createTempDirectory("javac-job");
        folder.toFile().deleteOnExit();
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (entry.getName().startsWith(prefix) && !entry.isDirectory()) {
                    Path source = folder.resolve(entry.getName().substring(prefix.length()));
                    Files.copy(zip.getInputStream(entry), source);
                    source.toFile().deleteOnExit();
                    sources.add(source.toFile());
                }
            }
        }
        Collections.sort(sources);
        // Or it would open the other jobs' libraries in every round.
        Collections.addAll(options, "-classpath", folder.toString());
        // The sources use the JDK's internals.
        if (hasModules) {
            Collections.addAll(options, "--patch-module", "java.base=" + folder);
        } else {
            Collections.addAll(options, "-bootclasspath", System.getProperty("sun.boot.class.path"));
        }
    }

    @Override
    public long run(int size) throws IOException {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        List<File> chosen = sources.subList(0, Math.max(1, sources.size() * size / FULL_SIZE));
        StandardJavaFileManager files = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
        try (InMemory output = new InMemory(files)) {
            if (!compiler.getTask(null, output, null, options, null, files.getJavaFileObjectsFromFiles(chosen)).call()) {
                throw new IllegalStateException("the sources did not compile");
            }
            return output.bytes.size();
        }
    }

    /** Keeps the disk out of the figures. */
    private static final class InMemory extends ForwardingJavaFileManager<StandardJavaFileManager> {
        final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

        InMemory(StandardJavaFileManager files) {
            super(files);
        }

        @Override
        public JavaFileObject getJavaFileForOutput(
                Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
            return new SimpleJavaFileObject(URI.create("memory:/" + name), kind) {
                @Override
                public OutputStream openOutputStream() {
                    return bytes;
                }
            };
        }
    }
}
