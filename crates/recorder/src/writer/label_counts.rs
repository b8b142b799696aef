//! The labels and exceptions of a recording that only counts, added up so that its file does not grow with time.

use std::sync::Arc;

use callreel_art::note::NoteWriter;
use callreel_model::MethodId;
use callreel_model::note::{Label, LabelCount, LabelKind, Thrown};
use foldhash::HashMap;

use crate::attachment::{Attachment, Scope, for_each_label_of_task};

/// Beyond this many bytes of texts in one test, or outside all, new ones are counted as [`OTHERS`].
const MOST_TEXT_BYTES: usize = 4 << 20;
const OTHERS: &str = "(others)";
/// What a count takes beside its texts, at most.
const COUNT_BYTES: usize = 32;

type Path = Vec<(LabelKind, Arc<str>)>;

/// One thread's open scopes, outermost first, each with the labels that have ended inside it. A label's text is final
/// only at its end.
#[derive(Clone, Default)]
pub struct OpenLabels(Vec<(Vec<Label>, Sums)>);

impl OpenLabels {
    /// The label of the test that its thread is running.
    pub fn test(&self) -> Option<&Label> {
        let mut labels = self.0.iter().flat_map(|(labels, _)| labels).rev();
        labels.find(|label| label.kind == LabelKind::Test || label.hides_outer).filter(|it| it.kind == LabelKind::Test)
    }
}

#[derive(Clone, Default)]
struct Sums {
    counts: HashMap<(Path, Option<MethodId>), u64>,
    bytes: usize,
    /// Without those of tests that have ended.
    limited_bytes: usize,
}

#[derive(Clone, Default)]
pub struct LabelCounts {
    labels: Sums,
    thrown: HashMap<(Arc<str>, Option<MethodId>), u64>,
}

impl Sums {
    fn add(&mut self, mut path: Path, method: Option<MethodId>, count: u64) {
        let is_limited = path.iter().all(|(kind, _)| *kind != LabelKind::Test);
        if is_limited && self.limited_bytes > MOST_TEXT_BYTES && !self.counts.contains_key(&(path.clone(), method)) {
            path.iter_mut().for_each(|(_, text)| *text = OTHERS.into());
        }
        let bytes = COUNT_BYTES + path.iter().map(|(_, text)| text.len()).sum::<usize>();
        let sum = self.counts.entry((path, method)).or_default();
        if *sum == 0 {
            self.bytes += bytes;
            self.limited_bytes += if is_limited { bytes } else { 0 };
        }
        *sum += count;
    }
}

fn labels_of(scope: Option<Scope>) -> Vec<Label> {
    let mut labels = Vec::new();
    match scope {
        Some(Scope::Label(label)) => labels.push(label),
        Some(Scope::Task { inherited, hides_outer, .. }) => {
            for_each_label_of_task(inherited.as_deref(), hides_outer, &mut |label| labels.push(label));
        }
        Some(Scope::Capture(_)) | None => {}
    }
    labels
}

impl LabelCounts {
    pub fn take(&mut self, open: &mut OpenLabels, attachment: Attachment, innermost: Option<u32>) {
        match attachment {
            Attachment::Begin(scope) => open.0.push((labels_of(scope), Sums::default())),
            Attachment::Amend(depth, scope) => {
                if let Some((labels, _)) = open.0.get_mut(depth) {
                    *labels = labels_of(Some(scope));
                }
            }
            Attachment::End(scope) => self.end(open, labels_of(scope)),
            Attachment::Finish => self.finish(open),
            Attachment::Suspension(_) => {}
            Attachment::Thrown { class, .. } => {
                *self.thrown.entry((class, innermost.map(|method| MethodId(method.into())))).or_default() += 1;
            }
        }
    }

    fn end(&mut self, open: &mut OpenLabels, labels: Vec<Label>) {
        let Some((_, inside)) = open.0.pop() else { return };
        let outer = open.0.last_mut().filter(|_| !labels.iter().any(|label| label.hides_outer));
        let outside = outer.map_or(&mut self.labels, |(_, sums)| sums);
        let named = labels.iter().filter(|label| !label.text.is_empty());
        let own: Path = named.map(|label| (label.kind, label.text.clone())).collect();
        for ((path, method), count) in inside.counts {
            outside.add([&own[..], &path].concat(), method, count);
        }
        if let Some(label) = labels.last().filter(|label| !label.is_continued) {
            outside.add(own, label.method, 1);
        }
    }

    fn finish(&mut self, open: &mut OpenLabels) {
        let labels = open.0.last_mut().map(|(labels, _)| std::mem::take(labels));
        self.end(open, labels.unwrap_or_default());
    }

    pub fn close(&mut self, open: &mut OpenLabels) {
        while !open.0.is_empty() {
            self.finish(open);
        }
    }

    /// Enough for what [`LabelCounts::write`] writes, in base64.
    pub fn bytes(&self) -> u64 {
        2 * self.labels.bytes as u64 + 256 * self.thrown.len() as u64
    }

    pub fn write(self, notes: &mut NoteWriter) {
        for ((labels, method), count) in self.labels.counts {
            notes.push(&LabelCount { labels, method, count }.into());
        }
        for ((class, site), count) in self.thrown {
            notes.push(&Thrown { class, site, count, ..Thrown::default() }.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_suite_keeps_its_texts_and_a_server_is_limited() {
        let mut sums = Sums::default();
        let statement: Arc<str> = "x".repeat(1_000).into();
        for kind in [LabelKind::Test, LabelKind::Http] {
            for number in 0..5_000 {
                sums.add(vec![(kind, number.to_string().into()), (LabelKind::Sql, statement.clone())], None, 1);
            }
        }
        let others = |kind| sums.counts.keys().filter(|(path, _)| path[0] == (kind, OTHERS.into())).count();
        assert_eq!([LabelKind::Test, LabelKind::Http].map(others), [0, 1]);
    }
}
