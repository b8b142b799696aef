import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** What javac compiles in the demo. Its lambdas and generics give type inference something to do. */
public final class Orders {
    enum Region { NORTH, SOUTH }

    static final class Order {
        final Region region;
        final long cents;

        Order(Region region, long cents) {
            this.region = region;
            this.cents = cents;
        }
    }

    static Map<Region, Long> totals(List<Order> orders) {
        return orders.stream()
                .filter(order -> order.cents > 0)
                .collect(Collectors.groupingBy(
                        order -> order.region, TreeMap::new, Collectors.summingLong(order -> order.cents)));
    }

    public static void main(String[] args) {
        List<Order> orders = Arrays.asList(new Order(Region.NORTH, 1250), new Order(Region.SOUTH, 990));
        totals(orders).forEach((region, cents) -> System.out.println(region + ": " + cents));
    }
}
