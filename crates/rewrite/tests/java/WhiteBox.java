package jdk.test.whitebox;

import java.lang.reflect.Executable;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Has C1 compile every method of the classes listed in a file, and prints those that it refuses, then a count.
 * HotSpot binds its testing interface to a boot class of this name.
 */
public final class WhiteBox {
    private static final int TIER = 1;
    private static final int AT_ENTRY = -1;

    private WhiteBox() {}

    private static native void registerNatives();

    private native boolean enqueueMethodForCompilation0(Executable method, int tier, int offset);

    private native boolean isMethodCompiled0(Executable method, boolean onStack);

    public static void main(String[] arguments) throws java.io.IOException, ClassNotFoundException {
        registerNatives();
        WhiteBox jvm = new WhiteBox();
        int compiled = 0;
        for (String name : Files.readAllLines(Paths.get(arguments[0]))) {
            Class<?> type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
            for (Executable[] kind : new Executable[][] {type.getDeclaredMethods(), type.getDeclaredConstructors()}) {
                for (Executable method : kind) {
                    if (java.lang.reflect.Modifier.isAbstract(method.getModifiers())) {
                        continue;
                    }
                    jvm.enqueueMethodForCompilation0(method, TIER, AT_ENTRY);
                    if (jvm.isMethodCompiled0(method, false)) {
                        compiled++;
                    } else {
                        System.out.println("refused " + method);
                    }
                }
            }
        }
        System.out.println("compiled " + compiled);
    }
}
