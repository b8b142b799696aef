import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Writes objects as JSON, and reads them back as objects and as a tree. */
final class JacksonJob implements Job {
    private static final int ORDERS = 200;

    public static final class Order {
        public long id;
        public String customer;
        public boolean paid;
        public List<Line> lines = new ArrayList<>();
        public Map<String, String> labels = new LinkedHashMap<>();
    }

    public static final class Line {
        public String product;
        public int quantity;
        public double price;
    }

    private final ObjectMapper mapper = new ObjectMapper();
    private final Order[] orders = new Order[ORDERS];

    JacksonJob() {
        Words words = new Words();
        for (int number = 0; number < ORDERS; number++) {
            Order order = new Order();
            order.id = number * 7919L;
            order.customer = words.sentence(2);
            order.paid = number % 3 == 0;
            order.labels.put(words.word(), words.sentence(3));
            for (int quantity = 1; quantity <= 4; quantity++) {
                Line line = new Line();
                line.product = words.sentence(3);
                line.quantity = quantity;
                line.price = number * quantity / 4.0;
                order.lines.add(line);
            }
            orders[number] = order;
        }
    }

    @Override
    public long run(int size) throws IOException {
        long sum = 0;
        for (int done = 0; done < size; done++) {
            byte[] json = mapper.writeValueAsBytes(orders);
            for (Order order : mapper.readValue(json, Order[].class)) {
                sum += order.id + order.lines.size();
            }
            sum += mapper.readTree(json).findValues("quantity").size();
        }
        return sum;
    }
}
