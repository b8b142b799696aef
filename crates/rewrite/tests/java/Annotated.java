import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Annotations on methods and inside code, and methods that are trivial or just fail to be. */
public abstract class Annotated implements Comparable<Annotated> {
    @Retention(RetentionPolicy.RUNTIME)
    @Target(ElementType.TYPE_USE)
    @interface Seen {}

    @Target({ElementType.TYPE_USE, ElementType.METHOD})
    @interface Unseen {
        String[] value() default {};
    }

    @Retention(RetentionPolicy.RUNTIME)
    @interface Nested {
        Target[] targets();

        Class<?> type();
    }

    private int field;

    @Nested(targets = {@Target({}), @Target({ElementType.TYPE, ElementType.FIELD})}, type = int.class)
    @Deprecated
    @Unseen
    abstract void marked();

    static Object annotatedCode(Object value) {
        try {
            if (value instanceof @Seen String) {
                return (@Unseen({"a", "b"}) String) value;
            }
            @Seen List<@Seen String> list = new @Seen ArrayList<>();
            list.addAll(Collections.<@Seen String>emptyList());
            return list;
        } catch (IllegalStateException e) {
            return null;
        } catch (@Seen RuntimeException e) {
            return e;
        }
    }

    int gets() {
        return field;
    }

    int branches(int[] values) {
        return field > 0 ? values[field] : new int[field].length;
    }

    void loops() {
        while (field > 0) {
            field--;
        }
    }

    void locks() {
        synchronized (this) {
            field++;
        }
    }

    synchronized void isLocked() {}

    void fails(Error error) {
        throw error;
    }

    @Override
    public int compareTo(Annotated other) {
        return gets();
    }
}
