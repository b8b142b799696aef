import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Processor time, as Linux accounts for it. */
final class Cpu {
    private Cpu() {}

    /** That of callreel's writer, in the kernel too. Zero if there is none. */
    static long writerNanos() {
        for (File task : new File("/proc/self/task").listFiles()) {
            try {
                if (Files.readString(task.toPath().resolve("comm")).trim().equals("callreel writer")) {
                    return nanos(task.toPath());
                }
            } catch (IOException ended) {
                continue;
            }
        }
        return 0;
    }

    static long ownNanos() {
        try {
            return nanos(Path.of("/proc/thread-self"));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static long nanos(Path task) throws IOException {
        return Long.parseLong(Files.readString(task.resolve("schedstat")).split(" ")[0]);
    }
}
