import java.util.List;

/** HotSpot misreads the type annotations of a record's components when it moves constants. */
public record Parcel(@Checked("full") String label, List<@Checked("each") String> items) {
    static String carrier = "post";

    public static String describe() {
        return Clerk.describe(new Parcel("books", List.of(carrier)));
    }
}
