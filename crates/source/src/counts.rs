//! Keeps the counts of a long recording in bounded memory.

use callreel_model::note::{Counts, MethodCount, Span};

/// Beyond this many spans, each two become one, so a time range follows the counts less closely.
const MOST_SPANS: usize = 512;

#[derive(Default)]
pub(crate) struct CountsCollector {
    spans: Vec<Counts>,
    /// How often the spans have been joined, and how many notes the last one holds.
    joinings: u32,
    notes_in_last: u64,
}

impl CountsCollector {
    pub fn add(&mut self, counts: Counts) {
        match self.spans.last_mut() {
            Some(last) if self.notes_in_last < 1 << self.joinings => {
                join(last, counts);
                self.notes_in_last += 1;
            }
            _ => {
                if self.spans.len() == MOST_SPANS {
                    self.join_pairs();
                }
                self.spans.push(counts);
                self.notes_in_last = 1;
            }
        }
    }

    fn join_pairs(&mut self) {
        let mut spans = std::mem::take(&mut self.spans).into_iter();
        while let Some(mut first) = spans.next() {
            if let Some(second) = spans.next() {
                join(&mut first, second);
            }
            self.spans.push(first);
        }
        self.joinings += 1;
    }

    pub fn finish(self) -> Vec<Counts> {
        self.spans
    }
}

fn join(counts: &mut Counts, other: Counts) {
    let start_ns = counts.span.start_ns.min(other.span.start_ns);
    counts.span = Span { start_ns, duration_ns: counts.span.end_ns().max(other.span.end_ns()) - start_ns };
    counts.methods.extend(other.methods);
    counts.methods.sort_by_key(|count| count.method);
    counts.methods.dedup_by(|later: &mut MethodCount, kept| {
        let is_same = later.method == kept.method;
        if is_same {
            kept.calls = kept.calls.saturating_add(later.calls);
            kept.unwinds = kept.unwinds.saturating_add(later.unwinds);
        }
        is_same
    });
    counts.methods.shrink_to_fit();
}

#[cfg(test)]
mod tests {
    use callreel_model::MethodId;

    use super::*;

    #[test]
    fn many_spans_become_few_with_the_same_sums() {
        let mut collector = CountsCollector::default();
        for number in 0..5_000 {
            let methods = vec![MethodCount { method: MethodId(number % 3), calls: number, unwinds: 1 }];
            collector.add(Counts { span: Span { start_ns: 10 * number, duration_ns: 10 }, methods });
        }
        let spans = collector.finish();
        assert!((MOST_SPANS / 2..=MOST_SPANS).contains(&spans.len()));
        assert!(spans.windows(2).all(|pair| pair[0].span.end_ns() == pair[1].span.start_ns));
        let counts = || spans.iter().flat_map(|span| &span.methods);
        assert_eq!(counts().map(|count| count.calls).sum::<u64>(), (0..5_000).sum());
        assert_eq!(counts().map(|count| count.unwinds).sum::<u64>(), 5_000);
    }
}
