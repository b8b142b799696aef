import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.function.UnaryOperator;

/** Another agent. Each way in which it changes Dial shows in one digit of its reading. */
public class Meddler {
    static class Dial {
        static long read() {
            return Long.parseLong("patch=1 retransformed=0 transformed=0".replaceAll("\\D", ""));
        }
    }

    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static byte[] raise(byte[] bytes, String digit, int by) {
        byte[] raised = bytes.clone();
        raised[new String(bytes, StandardCharsets.ISO_8859_1).indexOf(digit) + digit.length()] += (byte) by;
        return raised;
    }

    static void transform(Class<?> wanted, boolean canRetransform, UnaryOperator<byte[]> change) {
        ClassFileTransformer transformer = new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return old == wanted ? change.apply(bytes) : null;
            }
        };
        instrumentation.addTransformer(transformer, canRetransform);
    }

    static ClassDefinition patch(int version) throws Exception {
        return new ClassDefinition(Dial.class, raise(SlowLoader.bytesOf("Meddler$Dial"), "patch=", version - 1));
    }

    static long obey(String order, int number) throws Exception {
        switch (order) {
            case "read":
                break;
            case "patch":
                instrumentation.redefineClasses(patch(number));
                break;
            case "patch-in-vain":
                try {
                    instrumentation.redefineClasses(patch(number), new ClassDefinition(Patient.Till.class, new byte[9]));
                } catch (ClassFormatError expected) {
                    break;
                }
                throw new AssertionError("the JVM took an empty class");
            case "retransform":
                transform(Dial.class, true, bytes -> raise(bytes, " retransformed=", 1));
                instrumentation.retransformClasses(Dial.class);
                break;
            case "transform":
                transform(Dial.class, false, bytes -> raise(bytes, " transformed=", 1));
                break;
            case "move-constants":
                String moved = new String(SlowLoader.bytesOf("Parcem"), StandardCharsets.ISO_8859_1);
                byte[] renamed = moved.replace("Parcem", "Parcel").getBytes(StandardCharsets.ISO_8859_1);
                transform(Class.forName("Parcel"), true, bytes -> renamed);
                break;
            case "save-while-retransforming":
                transform(Patient.Account.class, true, bytes -> new Patient.Savings("Sam") == null ? bytes : null);
                instrumentation.retransformClasses(Patient.Account.class);
                break;
            default:
                throw new IllegalArgumentException(order);
        }
        return Dial.read();
    }
}
