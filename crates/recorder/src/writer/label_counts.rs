//! The labels and exceptions of a recording that only counts, added up so that its file does not grow with time.

use std::sync::Arc;

use callreel_art::note::NoteWriter;
use callreel_model::MethodId;
use callreel_model::note::{Label, LabelCount, LabelKind, Thrown};
use foldhash::HashMap;

use crate::attachment::{Attachment, Scope};

/// Beyond this many bytes of texts, new ones are counted as [`OTHERS`].
const MOST_TEXT_BYTES: usize = 4 << 20;
const OTHERS: &str = "(others)";
/// What a count takes beside its texts, at most.
const COUNT_BYTES: usize = 32;

type Path = Vec<(LabelKind, Arc<str>)>;

/// One thread's open scopes, outermost first, each with the labels that have ended inside it. A label's text is final
/// only at its end.
#[derive(Clone, Default)]
pub struct OpenLabels(Vec<(Option<Label>, Sums)>);

#[derive(Clone, Default)]
struct Sums {
    counts: HashMap<(Path, Option<MethodId>), u64>,
    bytes: usize,
}

#[derive(Clone, Default)]
pub struct LabelCounts {
    labels: Sums,
    thrown: HashMap<(Arc<str>, Option<MethodId>), u64>,
}

impl Sums {
    fn add(&mut self, mut path: Path, method: Option<MethodId>, count: u64) {
        if self.bytes > MOST_TEXT_BYTES && !self.counts.contains_key(&(path.clone(), method)) {
            path.iter_mut().for_each(|(_, text)| *text = OTHERS.into());
        }
        let bytes = COUNT_BYTES + path.iter().map(|(_, text)| text.len()).sum::<usize>();
        let sum = self.counts.entry((path, method)).or_default();
        self.bytes += if *sum == 0 { bytes } else { 0 };
        *sum += count;
    }
}

fn label_of(scope: Option<Scope>) -> Option<Label> {
    if let Scope::Label(label) = scope? { Some(label) } else { None }
}

impl LabelCounts {
    pub fn take(&mut self, open: &mut OpenLabels, attachment: Attachment, innermost: Option<u32>) {
        match attachment {
            Attachment::Begin(scope) => open.0.push((label_of(scope), Sums::default())),
            Attachment::Amend(depth, scope) => {
                if let Some((label, _)) = open.0.get_mut(depth) {
                    *label = label_of(Some(scope));
                }
            }
            Attachment::End(scope) => self.end(open, label_of(scope)),
            Attachment::Thrown { class, .. } => {
                *self.thrown.entry((class, innermost.map(|method| MethodId(method.into())))).or_default() += 1;
            }
        }
    }

    fn end(&mut self, open: &mut OpenLabels, label: Option<Label>) {
        let Some((_, inside)) = open.0.pop() else { return };
        let outside = open.0.last_mut().map_or(&mut self.labels, |(_, sums)| sums);
        let own = Path::from_iter(label.as_ref().map(|label| (label.kind, label.text.clone())));
        for ((path, method), count) in inside.counts {
            outside.add([&own[..], &path].concat(), method, count);
        }
        if let Some(label) = label.filter(|label| !label.is_continued) {
            outside.add(own, label.method, 1);
        }
    }

    pub fn close(&mut self, open: &mut OpenLabels) {
        while let Some((label, _)) = open.0.last() {
            let label = label.clone();
            self.end(open, label);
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
