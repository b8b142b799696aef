import com.android.ddmlib.AllocationInfo;
import com.android.ddmlib.AllocationsParser;
import com.android.ddmlib.AndroidDebugBridge;
import com.android.ddmlib.Client;
import com.android.ddmlib.ClientData;
import com.android.ddmlib.ClientData.AllocationTrackingStatus;
import com.android.ddmlib.ClientData.MethodProfilingStatus;
import com.android.ddmlib.DdmPreferences;
import com.android.ddmlib.IDevice;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Drives the one app of the adb server on the given port, as each line of its input says. */
public class Ddmlib implements ClientData.IMethodProfilingHandler, ClientData.IAllocationTrackingHandler {
    final BlockingQueue<byte[]> received = new LinkedBlockingQueue<>();
    Client app;

    public static void main(String[] arguments) {
        try {
            new Ddmlib().run(Integer.parseInt(arguments[0]));
        } catch (Exception | Error failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    @SuppressWarnings("deprecation") // only the handler tells when an answer has come
    void run(int port) throws Exception {
        // With these it listens for no debugger, and with no path to adb it starts none.
        DdmPreferences.setSelectedDebugPort(-1);
        DdmPreferences.setDebugPortBase(0);
        System.setProperty("ANDROID_ADB_SERVER_PORT", Integer.toString(port));
        AndroidDebugBridge.init(true);
        if (AndroidDebugBridge.getSocketAddress().getPort() != port) throw new AssertionError("another adb server");
        ClientData.setMethodProfilingHandler(this);
        ClientData.setAllocationTrackingHandler(this);
        AndroidDebugBridge bridge = AndroidDebugBridge.createBridge();
        await(() -> Arrays.stream(bridge.getDevices()).anyMatch(IDevice::hasClients));
        app = bridge.getDevices()[0].getClients()[0];
        ClientData data = app.getClientData();
        await(() -> data.hasFeature(ClientData.FEATURE_SAMPLING_PROFILER));
        await(() -> data.getMethodProfilingStatus() == MethodProfilingStatus.OFF);
        System.out.println("app " + data.getClientDescription() + " " + data.getPid() + " " + data.getVmIdentifier());

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (int obeyed = 0; ; obeyed++) {
            System.out.println("[" + obeyed + "]");
            String line = input.readLine();
            if (line == null) return;
            obey(line.split(" ", 2), data);
        }
    }

    void obey(String[] words, ClientData data) throws Exception {
        switch (words[0]) {
            case "trace":
                DdmPreferences.setProfilerBufferSizeMb(Integer.parseInt(words[1]));
                app.startMethodTracer();
                await(() -> data.getMethodProfilingStatus() == MethodProfilingStatus.TRACER_ON);
                break;
            case "sample":
                app.startSamplingProfiler(Integer.parseInt(words[1]), TimeUnit.MICROSECONDS);
                await(() -> data.getMethodProfilingStatus() == MethodProfilingStatus.SAMPLER_ON);
                break;
            case "save":
                if (data.getMethodProfilingStatus() == MethodProfilingStatus.SAMPLER_ON) app.stopSamplingProfiler();
                else app.stopMethodTracer();
                Files.write(Paths.get(words[1]), received.take());
                await(() -> data.getMethodProfilingStatus() == MethodProfilingStatus.OFF);
                break;
            case "track":
                AllocationTrackingStatus wanted = AllocationTrackingStatus.valueOf(words[1]);
                app.enableAllocationTracker(wanted == AllocationTrackingStatus.ON);
                app.requestAllocationStatus();
                await(() -> data.getAllocationStatus() == wanted);
                break;
            case "fetch":
                app.requestAllocationDetails();
                StringBuilder lines = new StringBuilder();
                for (AllocationInfo one : AllocationsParser.parse(ByteBuffer.wrap(received.take()))) {
                    lines.append(one.getAllocatedClass() + " " + one.getSize());
                    lines.append(" " + Arrays.toString(one.getStackTrace()) + "\n");
                }
                Files.writeString(Paths.get(words[1]), lines);
                break;
            default: throw new AssertionError(words[0]);
        }
    }

    static void await(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) Thread.sleep(5);
    }

    static void fail(String what) {
        System.err.println(what);
        Runtime.getRuntime().halt(1);
    }

    @Override public void onSuccess(byte[] bytes, Client client) { received.add(bytes); }

    @Override public void onSuccess(String file, Client client) { fail("it wrote " + file); }

    @Override public void onStartFailure(Client client, String message) { fail("start: " + message); }

    @Override public void onEndFailure(Client client, String message) { fail("end: " + message); }
}
