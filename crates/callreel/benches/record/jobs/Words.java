import java.util.Random;

/** Text for the jobs to work on, the same in every run. */
final class Words {
    private static final String[] SYLLABLES = {"ka", "lo", "mi", "ren", "tus", "va", "shi", "on", "der", "pa", "qui", "zu"};

    private final Random random = new Random(1);

    /** Short words are common and long ones rare, as in prose. */
    String word() {
        StringBuilder word = new StringBuilder();
        for (int left = 1 + random.nextInt(4); left > 0; left--) {
            word.append(SYLLABLES[random.nextInt(SYLLABLES.length)]);
        }
        return word.toString();
    }

    String sentence(int words) {
        StringBuilder sentence = new StringBuilder(word());
        for (int count = 1; count < words; count++) {
            sentence.append(' ').append(word());
        }
        return sentence.toString();
    }
}
