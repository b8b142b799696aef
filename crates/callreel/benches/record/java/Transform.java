import java.io.StringReader;
import java.io.StringWriter;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import javax.xml.xpath.XPathFactory;
import org.w3c.dom.Document;
import org.xml.sax.InputSource;

/** Parses, queries and transforms a document with the JDK's Xerces and Xalan. */
final class Transform {
    static final int ORDERS = 10_000;
    static final String STYLE = """
            <stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
              <template match="/"><for-each select="//order"><sort select="@customer" data-type="number"/>
                <value-of select="concat(@customer, ' ', sum(line/@cents))"/><copy-of select="line"/>
              </for-each></template>
            </stylesheet>""";

    private Transform() {}

    /** Returns the sum of the query's answer and the output's length. */
    static long run() throws Exception {
        StringBuilder text = new StringBuilder("<orders>");
        for (int order = 0; order < ORDERS; order++) {
            text.append("<order customer='").append(order * 31 % 500).append("'>");
            text.append(("<line cents='" + order % 97 + "'>tea &amp; cake</line>").repeat(3)).append("</order>");
        }
        InputSource source = new InputSource(new StringReader(text.append("</orders>").toString()));
        Document document = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(source);
        String dear = XPathFactory.newInstance().newXPath().evaluate("count(//line[@cents > 50])", document);
        StringWriter output = new StringWriter();
        TransformerFactory.newInstance()
                .newTransformer(new StreamSource(new StringReader(STYLE)))
                .transform(new DOMSource(document), new StreamResult(output));
        return Long.parseLong(dear) + output.getBuffer().length();
    }
}
