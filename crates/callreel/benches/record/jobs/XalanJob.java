import java.io.StringReader;
import java.io.StringWriter;
import javax.xml.transform.Templates;
import javax.xml.transform.TransformerException;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import org.apache.xalan.processor.TransformerFactoryImpl;

/** Parses, sorts and transforms orders with Apache's Xalan and Xerces. The JDK's copies get no probes by default. */
final class XalanJob implements Job {
    private static final int ORDERS = 50;
    private static final String STYLE = "<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>"
            + "<template match='/'><value-of select='count(//line[@cents > 50])'/>"
            + "<for-each select='//order'><sort select='@customer' data-type='number'/>"
            + "<value-of select=\"concat(@customer, ' ', sum(line/@cents))\"/><copy-of select='line'/>"
            + "</for-each></template></stylesheet>";

    private final Templates templates;
    private final String document;

    XalanJob() throws TransformerException {
        templates = new TransformerFactoryImpl().newTemplates(new StreamSource(new StringReader(STYLE)));
        StringBuilder text = new StringBuilder("<orders>");
        for (int order = 0; order < ORDERS; order++) {
            text.append("<order customer='").append(order * 31 % 500).append("'>");
            for (int line = 0; line < 3; line++) {
                text.append("<line cents='").append((order + line) * 7 % 97).append("'>tea &amp; cake</line>");
            }
            text.append("</order>");
        }
        document = text.append("</orders>").toString();
    }

    @Override
    public long run(int size) throws TransformerException {
        StringWriter output = new StringWriter();
        for (int done = 0; done < size; done++) {
            templates.newTransformer().transform(new StreamSource(new StringReader(document)), new StreamResult(output));
        }
        return output.getBuffer().length();
    }
}
