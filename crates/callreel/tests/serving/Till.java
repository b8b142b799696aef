package com.acme;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.function.IntUnaryOperator;

/** Does what each line of its input says on a new thread, which then prints the line back. Comments name lines. */
public class Till {
    static final Till FRONT = new Till("front");
    static final Till BACK = new Till("back");
    static final IntUnaryOperator DOUBLE = times(2);
    static final IntUnaryOperator TRIPLE = times(3);
    static int sales;

    final String name;
    final String apiKey = "hunter2";
    long drawer;

    Till(String name) {
        this.name = name;
    }

    static IntUnaryOperator times(int factor) {
        return amount -> amount * factor;
    }

    long sell(int count, String password) {
        double price = 2.5; // ENTRY
        long result = 0;
        // NO CODE
        for (int item = 0; item < count; item++) {
            result += (long) (price * 100); // LOOP
        }
        try {
            drawer += result; // DRAWER
            return 100 / count;
        } finally {
            sales++; // FINALLY
        }
    }

    static void act(String what, int number) {
        switch (what) {
            case "front": FRONT.sell(number, "hunter2"); break; // CALLER
            case "back": BACK.sell(number, "hunter2"); break;
            case "double": DOUBLE.applyAsInt(number); break;
            case "triple": TRIPLE.applyAsInt(number); break;
            case "late": new Receipt().print(number); break;
            case "parse":
                try {
                    Integer.parseInt("x" + number); // PARSE
                } catch (NumberFormatException expected) {
                    sales += 0;
                }
                break;
            default: throw new IllegalArgumentException(what);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; ) {
            String order = line;
            String[] words = line.split(" ");
            Thread clerk = new Thread(() -> {
                try {
                    act(words[1], Integer.parseInt(words[2]));
                } finally {
                    System.out.println(order);
                }
            }, "clerk " + words[0]);
            clerk.setUncaughtExceptionHandler((thread, exception) -> System.out.println("handled " + order));
            clerk.start();
        }
    }
}
