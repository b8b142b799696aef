package shop;

import java.util.TreeSet;

/** Prints every package of the JDK that this module, or the class path, can use or reflect on. */
public class Main {
    static void list(Module user) {
        TreeSet<String> reachable = new TreeSet<>();
        for (Module module : ModuleLayer.boot().modules()) {
            for (String name : module.getPackages()) {
                if (module.isExported(name, user)) {
                    reachable.add(name + (module.isOpen(name, user) ? " open" : ""));
                }
            }
        }
        System.out.println(reachable);
    }

    public static void main(String[] arguments) {
        list(Main.class.getModule());
        list(ClassLoader.getSystemClassLoader().getUnnamedModule());
    }
}
