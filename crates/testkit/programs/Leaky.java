package com.acme;

import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Leaks in the way that each line of its input says, and then prints the line back. */
public class Leaky {
    static final Desk DESK = new Desk();
    static final Map<String, Item> CACHE = new HashMap<>();
    static final ThreadLocal<List<Item>> SCRATCH = ThreadLocal.withInitial(ArrayList::new);
    static final List<Object> PLUGINS = new ArrayList<>();
    static final List<Object> LOOSE = new ArrayList<>();
    static final ExecutorService POOL = Executors.newSingleThreadExecutor(work -> {
        Thread thread = new Thread(work, "worker");
        thread.setDaemon(true);
        return thread;
    });
    static Link chain;
    static volatile Object sink;

    static class Desk {
        final List<Item> open = new ArrayList<>();
        final Map<String, String> settings = new HashMap<>();
        String owner = "Zo\u00eb \u20ac";
        String password = new StringBuilder("2retnuh").reverse().toString();
        double rate = 0.5;
    }

    public static class Item implements Cloneable {
        final int number;
        final byte[] data = new byte[1000];

        public Item(int number) {
            this.number = number;
        }

        Item copy() throws CloneNotSupportedException {
            return (Item) clone();
        }
    }

    /** Each loader gets its own. */
    public static class Plugin {
        static final long[] TABLE = new long[20_000];
    }

    /** One loader gets both, as under Spring Boot. */
    public static class Left {
        static final List<Item> KEPT = items(3000);

        static List<Item> items(int count) {
            List<Item> items = new ArrayList<>();
            while (items.size() < count) {
                items.add(new Item(0));
            }
            return items;
        }
    }

    public static class Right {
        static final List<Item> KEPT = Left.items(2000);
    }

    static class Stuck {
        final byte[] data = new byte[1000];

        @Override
        @SuppressWarnings("deprecation")
        protected void finalize() {
            rest(0);
        }
    }

    /** As a record is, it is below a class of the JDK's. */
    static class Pair extends ThreadLocal<Object> {
        final byte[] first = new byte[100];
        final byte[] second = new byte[100];
    }

    interface Limits {
        int LOW = 1;
        int HIGH = 2;
    }

    /** The constants of its interface shift the number by which JVMTI knows the referent. */
    static class Ticket extends WeakReference<Item> implements Limits {
        final Item stub = new Item(-1);

        Ticket(Item item) {
            super(item);
        }
    }

    static class Link {
        final Link next;

        Link(Link next) {
            this.next = next;
        }
    }

    static class Customer {
        String name;
        Customer friend;
        long since;
        final List<int[]> orders = new ArrayList<>(2);
    }

    static void open(int number) {
        DESK.open.add(new Item(number));
    }

    static void cache(int number) {
        CACHE.put("key " + CACHE.size(), new Item(number));
    }

    static void stash(int number) {
        SCRATCH.get().add(new Item(number));
    }

    static void plugIn(int number) throws Exception {
        URL[] path = {Leaky.class.getProtectionDomain().getCodeSource().getLocation()};
        PLUGINS.add(new URLClassLoader(path, null).loadClass(Plugin.class.getName()).getConstructor().newInstance());
    }

    static void deploy() throws Exception {
        URL[] path = {Leaky.class.getProtectionDomain().getCodeSource().getLocation()};
        ClassLoader loader = new URLClassLoader(path, null);
        Class.forName(Right.class.getName(), true, loader);
        sink = loader;
    }

    static void rest(int depth) {
        while (depth == 0) {
            LockSupport.park();
        }
        rest(depth - 1);
    }

    static void restVirtually(int depth) throws Exception {
        Runnable task = () -> rest(depth);
        Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        while (thread.getState() != Thread.State.WAITING) {
            Thread.yield();
        }
        LOOSE.add(thread);
    }

    static void churn(int number) {
        sink = new Item(number);
        sink = null;
    }

    static void soften(int number) {
        LOOSE.add(new SoftReference<>(new Item(number)));
    }

    static Item ticketed(int number) {
        return new Item(number);
    }

    static void enrol(int count) {
        Map<String, Customer> customers = new HashMap<>();
        Customer[] recent = new Customer[1024];
        for (int i = 0; i < count; i++) {
            Customer customer = new Customer();
            customer.name = "customer " + i;
            customer.friend = recent[i * 31 & 1023];
            customer.orders.add(new int[8 + i % 64]);
            customers.put(customer.name, recent[i & 1023] = customer);
        }
        LOOSE.add(customers);
    }

    static void serve(int requests) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            if (exchange.getRequestURI().getPath().equals("/order")) {
                open(0);
            }
            for (int i = 0; i < 20; i++) {
                churn(i);
            }
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        server.start();
        for (int i = 0; i < 2 * requests; i++) {
            String path = i % 2 == 0 ? "/order" : "/price";
            URI address = new URI("http", null, "127.0.0.1", server.getAddress().getPort(), path, null, null);
            ((HttpURLConnection) address.toURL().openConnection()).getResponseCode();
        }
        server.stop(0);
    }

    static void step(String kind, int number) throws Exception {
        switch (kind) {
            case "list": open(number); break;
            case "map": cache(number); break;
            case "local": POOL.submit(() -> stash(number)).get(); break;
            case "loader": plugIn(number); break;
            case "deploy": deploy(); break;
            case "stuck": new Stuck(); break;
            case "pair": LOOSE.add(new Pair()); break;
            case "virtual": restVirtually(number); break;
            case "collect": System.gc(); break;
            case "churn": churn(number); break;
            case "soft": soften(number); break;
            case "ticket": LOOSE.add(new Ticket(ticketed(number))); break;
            case "clone": LOOSE.add(DESK.open.get(0).copy()); break;
            case "chain": chain = new Link(chain); break;
            case "drop": DESK.open.clear(); System.gc(); break;
            default: throw new IllegalArgumentException(kind);
        }
    }

    public static void main(String[] arguments) throws Exception {
        DESK.settings.put("apiToken", DESK.password);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null; System.out.println(line)) {
            String[] words = line.split(" ");
            int count = Integer.parseInt(words[2]);
            if (words[1].equals("serve")) {
                serve(count);
            } else if (words[1].equals("enrol")) {
                enrol(count);
            } else {
                for (int i = 0; i < count; i++) {
                    step(words[1], i);
                }
            }
        }
    }
}
