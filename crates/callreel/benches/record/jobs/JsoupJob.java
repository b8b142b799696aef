import org.jsoup.Jsoup;
import org.jsoup.nodes.Document;

/** Parses a page, selects from it, and writes it as text and as HTML. */
final class JsoupJob implements Job {
    private static final int ARTICLES = 50;

    private final String page;

    JsoupJob() {
        Words words = new Words();
        StringBuilder html = new StringBuilder("<!doctype html><title>News</title>");
        for (int article = 0; article < ARTICLES; article++) {
            html.append("<div class='article kind").append(article % 5).append("'><h2>").append(words.sentence(4));
            html.append("</h2><p>").append(words.sentence(20)).append(" &amp; <b>").append(words.word());
            html.append("</b><ul><li><a href='/").append(words.word()).append("'>").append(words.sentence(2));
            html.append("</a><li>").append(words.word()).append("</ul><table><tr><td>").append(article);
            html.append("<td>").append(words.word()).append("</table></div>");
        }
        page = html.toString();
    }

    @Override
    public long run(int size) {
        long sum = 0;
        for (int done = 0; done < size; done++) {
            Document document = Jsoup.parse(page);
            sum += document.select("div.kind2 li > a[href]").size();
            sum += document.select("td:contains(ka), h2 + p b").size();
            sum += document.text().length();
            sum += document.outerHtml().length();
        }
        return sum;
    }
}
