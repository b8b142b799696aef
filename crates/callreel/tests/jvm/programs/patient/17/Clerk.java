import java.lang.reflect.RecordComponent;

class Clerk {
    static String describe(Record parcel) {
        StringBuilder text = new StringBuilder(parcel.toString());
        for (RecordComponent component : parcel.getClass().getRecordComponents()) {
            text.append(' ').append(component.getAnnotatedType()).append(' ').append(component.getName());
        }
        return text.toString();
    }
}
