package com.acme;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToLongFunction;

/** Does what each line of its input says, and then prints the line back. */
public class Market {
    static final List<Order> orders = new ArrayList<>();
    static final IntToLongFunction quote = Market::price;
    static final List<Object> stalls = new ArrayList<>();
    static volatile long sink;

    public static class Stall {
        int rent;
    }

    static class Order implements Comparable<Order> {
        static int made;
        final int[] amounts = {++made};

        long total() {
            return total(18);
        }

        long total(int rounds) {
            return quote.applyAsLong(rounds) + amounts[0];
        }

        @Override
        public int compareTo(Order other) {
            return amounts[0] - other.amounts[0];
        }
    }

    static long price(int rounds) {
        return rounds < 2 ? rounds : price(rounds - 1) + price(rounds - 2);
    }

    static void place(int count) {
        for (int i = 0; i < count; i++) {
            orders.add(new Order());
        }
    }

    /** Works until it has had this much processor time, however busy the machine is. */
    static void trade(int milliseconds) {
        java.lang.management.ThreadMXBean clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + milliseconds * 1_000_000L;
        while (clock.getCurrentThreadCpuTime() < end) {
            orders.subList(0, 1).forEach(order -> sink += order.total());
        }
    }

    /** Each loader gets a proxy class of its own, with a new name. */
    static void keepLoadingClasses() {
        List<Object> proxies = new ArrayList<>();
        while (proxies.size() < 400) {
            ClassLoader loader = new ClassLoader() {};
            proxies.add(Proxy.newProxyInstance(loader, new Class<?>[] {Runnable.class}, (self, method, all) -> null));
            java.util.concurrent.locks.LockSupport.parkNanos(25_000_000);
        }
    }

    /** Keeps some objects of a second class that is named like {@link Stall}. */
    static void openRivalStalls(int count) throws Exception {
        URL[] path = {Market.class.getProtectionDomain().getCodeSource().getLocation()};
        Class<?> rival = new URLClassLoader(path, null).loadClass(Stall.class.getName());
        stalls.add(new Stall());
        for (int i = 0; i < count; i++) {
            stalls.add(rival.getConstructor().newInstance());
        }
    }

    static void inBackground(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) throws Exception {
        place(1);
        trade(1);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; System.out.println(line)) {
            String[] words = line.split(" ");
            switch (words[1]) {
                case "place":
                    place(Integer.parseInt(words[2]));
                    break;
                case "trade":
                    trade(Integer.parseInt(words[2]));
                    break;
                case "total":
                    sink += orders.get(0).total(Integer.parseInt(words[2]));
                    break;
                case "rivals":
                    openRivalStalls(Integer.parseInt(words[2]));
                    break;
                case "load":
                    inBackground("loader", Market::keepLoadingClasses);
                    break;
                default:
                    throw new IllegalArgumentException(line);
            }
        }
    }
}
