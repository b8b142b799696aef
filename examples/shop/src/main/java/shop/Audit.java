package shop;

import java.util.ArrayList;
import java.util.List;

/** Keeps each page that was served, and never lets one go. This is the leak. */
final class Audit {
    private static final List<Entry> ENTRIES = new ArrayList<>();

    private static final class Entry {
        final int order;
        final String page;

        Entry(int order, String page) {
            this.order = order;
            this.page = page;
        }
    }

    private Audit() {}

    static void remember(int order, String page) {
        Entry entry = new Entry(order, page);
        synchronized (ENTRIES) {
            ENTRIES.add(entry);
        }
    }
}
