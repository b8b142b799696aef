import java.io.IOException;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.store.ByteBuffersDirectory;
import org.apache.lucene.store.Directory;
import org.apache.lucene.util.QueryBuilder;

/** Indexes documents in memory, and searches them for words and for phrases. */
final class LuceneJob implements Job {
    private static final int DOCUMENTS_PER_SIZE = 30;
    private static final int QUERIES_PER_SIZE = 5;
    private static final String FIELD = "body";

    private final String[] texts = new String[DOCUMENTS_PER_SIZE * FULL_SIZE];
    private final String[] queries = new String[QUERIES_PER_SIZE * FULL_SIZE];

    LuceneJob() {
        Words words = new Words();
        for (int number = 0; number < texts.length; number++) {
            texts[number] = words.sentence(50);
        }
        for (int number = 0; number < queries.length; number++) {
            queries[number] = words.sentence(2);
        }
    }

    @Override
    public long run(int size) throws IOException {
        try (Directory directory = new ByteBuffersDirectory();
                Analyzer analyzer = new StandardAnalyzer()) {
            index(directory, analyzer, DOCUMENTS_PER_SIZE * size);
            return search(directory, analyzer, QUERIES_PER_SIZE * size);
        }
    }

    private void index(Directory directory, Analyzer analyzer, int count) throws IOException {
        try (IndexWriter writer = new IndexWriter(directory, new IndexWriterConfig(analyzer))) {
            for (int number = 0; number < count; number++) {
                Document document = new Document();
                document.add(new TextField(FIELD, texts[number], Field.Store.YES));
                writer.addDocument(document);
            }
        }
    }

    private long search(Directory directory, Analyzer analyzer, int count) throws IOException {
        try (DirectoryReader reader = DirectoryReader.open(directory)) {
            IndexSearcher searcher = new IndexSearcher(reader);
            QueryBuilder builder = new QueryBuilder(analyzer);
            long hits = 0;
            for (int number = 0; number < count; number++) {
                hits += searcher.search(builder.createBooleanQuery(FIELD, queries[number]), 10).totalHits.value;
                hits += searcher.search(builder.createPhraseQuery(FIELD, queries[number]), 10).totalHits.value;
            }
            return hits;
        }
    }
}
