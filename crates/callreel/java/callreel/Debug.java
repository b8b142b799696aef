package callreel;

import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.Charset;

/**
 * Lets a program record itself, with the methods of {@code android.os.Debug}. It loads callreel's agent on first use.
 *
 * <p>A JVM has one recording at a time, of all its threads. Starting a second says so on stderr and changes nothing.
 * Each start throws {@link IllegalArgumentException} for a bad argument, {@link UncheckedIOException} if the file
 * cannot be opened, and {@link IllegalStateException} if this JVM cannot be recorded.
 */
public final class Debug {
    /** A flag: also count allocations by class. */
    public static final int TRACE_COUNT_ALLOCS = 1;

    /** From {@link #getMethodTracingMode}: nothing is being recorded. */
    public static final int TRACING_INACTIVE = 0;
    /** From {@link #getMethodTracingMode}: a recording that does not sample is under way. */
    public static final int METHOD_TRACING_ACTIVE = 1;
    /** From {@link #getMethodTracingMode}: stacks are being sampled. */
    public static final int SAMPLE_PROFILING_ACTIVE = 2;

    private static final String DEFAULT_PATH = "dmtrace.trace";

    private Debug() {}

    /** Records every call to {@code dmtrace.trace} in the working folder. */
    public static void startMethodTracing() {
        startMethodTracing(DEFAULT_PATH);
    }

    /**
     * Records every call.
     *
     * @param tracePath gets the ending {@code .trace} if it lacks that, unless it names a pipe or a device
     */
    public static void startMethodTracing(String tracePath) {
        startMethodTracing(tracePath, 0, 0);
    }

    /**
     * Records every call.
     *
     * @param bufferSize the bytes of events after which recording stops, at least 64 KB; or 0 to stream them all
     */
    public static void startMethodTracing(String tracePath, int bufferSize) {
        startMethodTracing(tracePath, bufferSize, 0);
    }

    /**
     * Records every call.
     *
     * @param flags 0 or {@link #TRACE_COUNT_ALLOCS}
     */
    public static void startMethodTracing(String tracePath, int bufferSize, int flags) {
        startMethodTracing(tracePath, options(bufferSize, flags));
    }

    /**
     * Records as the agent's options say.
     *
     * @param options such as {@code "include=com.acme.**,clock=dual"}
     */
    public static void startMethodTracing(String tracePath, String options) {
        start((options == null ? "" : options) + ",file=" + encode(tracePath));
    }

    /** Records every call to a copy of a descriptor, so the caller may close it at any time. */
    public static void startMethodTracing(FileDescriptor fd, int bufferSize, int flags) {
        String options = options(bufferSize, flags);
        if (fd == null || !fd.valid()) {
            throw new UncheckedIOException(new IOException("cannot write the trace to a descriptor that is not open"));
        }
        DebugAgent.link();
        start(options + ",fd=" + DebugAgent.number(fd));
    }

    /** As {@link #startMethodTracing(FileDescriptor, int, int)}. The name is not used. */
    public static void startMethodTracing(String traceName, FileDescriptor fd, int bufferSize, int flags) {
        startMethodTracing(fd, bufferSize, flags);
    }

    /**
     * Samples every thread's stack, and changes no code.
     *
     * @param intervalUs the microseconds between two samples
     */
    public static void startMethodTracingSampling(String tracePath, int bufferSize, int intervalUs) {
        startMethodTracing(tracePath, "mode=sample,interval=" + intervalUs + "us," + options(bufferSize, 0));
    }

    /**
     * Restores the program's code, and returns once the file is whole. Does nothing if nothing is being recorded.
     *
     * @throws UncheckedIOException if the file could not be written
     */
    public static void stopMethodTracing() {
        if (DebugAgent.linkIfLoaded()) {
            ask("stop", "");
        }
    }

    /** Returns {@link #TRACING_INACTIVE}, {@link #METHOD_TRACING_ACTIVE} or {@link #SAMPLE_PROFILING_ACTIVE}. */
    public static int getMethodTracingMode() {
        String mode = DebugAgent.linkIfLoaded() ? ask("mode", "") : "";
        if (mode.isEmpty()) {
            return TRACING_INACTIVE;
        }
        return mode.equals("sample") ? SAMPLE_PROFILING_ACTIVE : METHOD_TRACING_ACTIVE;
    }

    private static void start(String options) {
        DebugAgent.link();
        ask("start", options);
    }

    private static String ask(String action, String options) {
        String answer = DebugAgent.request(action, options);
        int colon = answer.indexOf(':');
        String text = answer.substring(colon + 1);
        switch (answer.substring(0, colon)) {
            case "done":
                return text;
            case "argument":
                throw new IllegalArgumentException(text);
            case "file":
                throw new UncheckedIOException(text, new IOException(text));
            default:
                throw new IllegalStateException(text);
        }
    }

    private static String options(int bufferSize, int flags) {
        if (bufferSize < 0) {
            throw new IllegalArgumentException("the buffer size is " + bufferSize + "; give 0 to stream");
        }
        if ((flags & ~TRACE_COUNT_ALLOCS) != 0) {
            throw new IllegalArgumentException("the flags are " + flags + "; the only one is TRACE_COUNT_ALLOCS");
        }
        return (bufferSize == 0 ? "" : "buffer=" + bufferSize) + (flags == 0 ? "" : ",count-allocs");
    }

    /** Every byte is percent-encoded, so that none can be taken for a part of the options. */
    private static String encode(String tracePath) {
        String path = tracePath == null || tracePath.isEmpty() ? DEFAULT_PATH : tracePath;
        File file = new File(path);
        boolean isSpecial = file.exists() && !file.isFile() && !file.isDirectory();
        if (!path.endsWith(".trace") && !isSpecial) {
            path += ".trace";
        }
        Charset names = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));
        StringBuilder encoded = new StringBuilder();
        for (byte unit : path.getBytes(names.newEncoder().canEncode(path) ? names : Charset.forName("UTF-8"))) {
            encoded.append(String.format("%%%02X", unit & 0xFF));
        }
        return encoded.toString();
    }
}
