import java.nio.charset.StandardCharsets;
import java.util.zip.Deflater;

/** Only calls the JDK, so probes do not slow it. Its round is longer, to make it the largest of a mix. */
final class DeflateJob implements Job {
    private final byte[] text = new Words().sentence(10_000).getBytes(StandardCharsets.UTF_8);

    @Override
    public long run(int size) {
        byte[] output = new byte[text.length];
        long bytes = 0;
        Deflater deflater = new Deflater();
        for (int done = 0; done < size; done++) {
            deflater.reset();
            deflater.setInput(text);
            deflater.finish();
            while (!deflater.finished()) {
                bytes += deflater.deflate(output);
            }
        }
        deflater.end();
        return bytes;
    }
}
