import java.util.List;

/** Once its name is changed, this is Parcel with its constants in other places. */
public record Parcem(@Checked("full") String label, List<@Checked("each") String> items) {
    static String carrier = "post";

    public Parcem {
        label = label.strip();
    }

    public static String describe() {
        return Clerk.describe(new Parcem("books", List.of(carrier)));
    }
}
