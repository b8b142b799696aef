package shop;

import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** An exchange rate. Its refresh holds the lock while it downloads, so requests wait for that. */
final class Rates {
    private int centsPerEuro = 108;

    static Rates refreshedEverySecond() {
        Rates rates = new Rates();
        Executors.newSingleThreadScheduledExecutor(work -> new Thread(work, "rates"))
                .scheduleAtFixedRate(rates::refresh, 1, 1, TimeUnit.SECONDS);
        return rates;
    }

    String note() {
        synchronized (this) {
            return "One euro is " + centsPerEuro + " cents.\n";
        }
    }

    private void refresh() {
        synchronized (this) {
            centsPerEuro = download();
        }
    }

    private int download() {
        try {
            Thread.sleep(100);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        return centsPerEuro;
    }
}
