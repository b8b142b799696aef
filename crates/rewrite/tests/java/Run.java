import java.lang.reflect.InvocationTargetException;

/** Makes each call, written "Class.method(int)" or "new Class(int)", and prints its events and how it ended. */
public final class Run {
    private Run() {}

    public static void main(String[] calls) throws ReflectiveOperationException {
        for (String call : calls) {
            String outcome;
            try {
                outcome = "returns " + make(call.split("[.()]"));
            } catch (InvocationTargetException wrapper) {
                outcome = "throws " + wrapper.getCause().getMessage();
            }
            System.out.println(Probe.takeEvents() + outcome);
        }
    }

    private static Object make(String[] parts) throws ReflectiveOperationException {
        if (parts[0].startsWith("new ")) {
            Class.forName(parts[0].substring(4)).getConstructor(int.class).newInstance(Integer.valueOf(parts[1]));
            return "it";
        }
        return Class.forName(parts[0]).getMethod(parts[1], int.class).invoke(null, Integer.valueOf(parts[2]));
    }
}
