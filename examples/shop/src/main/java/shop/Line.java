package shop;

/** One product of an order. */
public final class Line {
    private final String product;
    private final int unitCents;
    private final int quantity;

    public Line(String product, int unitCents, int quantity) {
        this.product = product;
        this.unitCents = unitCents;
        this.quantity = quantity;
    }

    public int cents() {
        return unitCents * quantity;
    }

    public String text() {
        return quantity + " x " + product;
    }
}
