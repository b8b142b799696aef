//! What was still reachable at the end of a recording with `--live`.

use std::sync::Arc;

use callreel_model::ThreadId;
use callreel_model::note::LabelKind;
use callreel_source::SourceError;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{AllocationEntry, AllocationLog};
use crate::{Joiner, Selection};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveFigures {
    pub count: u64,
    pub bytes: u64,
    /// The objects and bytes that were made under each request or test.
    pub by_label: IndexMap<Arc<str>, [u64; 2], RandomState>,
}

impl LiveFigures {
    pub fn absorb(&mut self, other: &Self) {
        self.add(None, [other.count, other.bytes]);
        other.by_label.iter().for_each(|(label, figures)| self.add_to_label(label, *figures));
    }

    pub(super) fn add(&mut self, label: Option<&Arc<str>>, [count, bytes]: [u64; 2]) {
        self.count = self.count.saturating_add(count);
        self.bytes = self.bytes.saturating_add(bytes);
        label.into_iter().for_each(|label| self.add_to_label(label, [count, bytes]));
    }

    fn add_to_label(&mut self, label: &Arc<str>, [count, bytes]: [u64; 2]) {
        let sum = self.by_label.entry(label.clone()).or_default();
        *sum = [sum[0].saturating_add(count), sum[1].saturating_add(bytes)];
    }

    /// Most bytes first.
    pub fn labels(&self) -> Vec<(&str, [u64; 2])> {
        let mut labels: Vec<_> = self.by_label.iter().map(|(label, figures)| (&**label, *figures)).collect();
        labels.sort_by_key(|(label, [_, bytes])| (std::cmp::Reverse(*bytes), *label));
        labels
    }
}

/// Gives `each` every survivor, with the request or test under which it was made.
pub(super) fn each_survivor(
    selection: &Selection,
    log: &AllocationLog,
    mut each: impl FnMut(AllocationEntry, Option<&Arc<str>>),
) -> Result<(), SourceError> {
    let mut current: Option<(ThreadId, Joiner)> = None;
    for entry in log.survivors() {
        let entry = entry?;
        let Some(thread) = entry.thread else { continue };
        let (_, joiner) = match current.take().filter(|(own, _)| *own == thread) {
            Some(same) => current.insert(same),
            None => current.insert((thread, Joiner::new(selection, thread, entry.at_ns)?)),
        };
        joiner.advance(entry.at_ns)?;
        each(entry, joiner.labels().filter(|label| label.kind != LabelKind::Sql).last().map(|label| &label.text));
    }
    Ok(())
}
