import org.mockito.Mockito;

/** Makes as many queries as it is told to, which an inline mock answers. */
public class MockedQueries {
    public static final class Db {
        public int query(int id) {
            return id;
        }
    }

    public static void main(String[] arguments) {
        Db db = Mockito.mock(Db.class);
        if (arguments.length > 1) {
            callreel.Debug.startMethodTracing(arguments[1], "mode=count,include=MockedQueries");
        }
        int sum = 0;
        for (int id = Integer.parseInt(arguments[0]); id > 0; id--) {
            sum += db.query(id);
        }
        System.out.println(sum);
    }
}
