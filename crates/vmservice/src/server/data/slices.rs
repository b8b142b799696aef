//! The longest calls of a time range, for a timeline.

use std::cmp::Reverse;
use std::ops::Range;

use callreel_analysis::units::{count, duration};
use callreel_analysis::{Event, Selection};
use callreel_model::{MethodIndex, ThreadIndex};
use callreel_source::SourceError;

use super::window::Window;

const MAX_SLICES: usize = 100_000;
/// Some releases of Perfetto leave deeper slices unfinished.
const MAX_DEPTH: usize = 500;

/// The part of a call that is inside the window.
#[derive(Clone, Debug)]
pub struct Slice {
    pub thread: ThreadIndex,
    pub method: MethodIndex,
    pub ns: Range<u64>,
    pub depth: usize,
    /// Counts entries.
    order: u64,
}

/// A caller outranks its callees, so the best of any number are well nested.
type Rank = (u64, Reverse<u64>);

impl Slice {
    fn rank(&self) -> Rank {
        (self.ns.end - self.ns.start, Reverse(self.order))
    }
}

#[derive(Default)]
pub struct Slices {
    /// By thread, and then in the order of their entries.
    pub slices: Vec<Slice>,
    /// Sentences on what is left out.
    pub caveats: Vec<String>,
    best_dropped: Option<Rank>,
}

impl Slices {
    pub fn of(selection: &Selection, window: &Window) -> Result<Self, SourceError> {
        let clocks = selection.trace().facts().clocks;
        let mut walk = window.walk(selection);
        let mut kept = Self::default();
        let mut open = Vec::new();
        let mut entries = 0;
        let mut is_too_deep = false;
        while let Some(batch) = walk.next_batch()? {
            for event in batch.events {
                let Event::Exit(call, exit) = event else {
                    open.push(entries);
                    entries += 1;
                    continue;
                };
                let order = open.pop().expect("a walk is well nested");
                let start = call.entered.main_ns(clocks);
                let end = exit.at.main_ns(clocks);
                if start < window.ns.end && (end > window.ns.start || start >= window.ns.start) {
                    let ns = start.max(window.ns.start)..end.min(window.ns.end);
                    is_too_deep |= open.len() >= MAX_DEPTH;
                    kept.offer(Slice { thread: batch.thread, method: call.method, ns, depth: open.len(), order });
                }
            }
        }
        kept.drop_shortest();
        kept.slices.sort_unstable_by_key(|slice| slice.order);
        if let Some((longest_ns, _)) = kept.best_dropped {
            kept.caveats.push(format!(
                "A timeline holds the {} longest calls, so this one lacks calls of up to {}. A shorter time range, or \
                 `callreel view`, shows them.",
                count(MAX_SLICES as u64),
                duration(longest_ns)
            ));
        }
        if is_too_deep {
            kept.caveats.push(format!("A timeline leaves out the calls that are more than {MAX_DEPTH} deep."));
        }
        Ok(kept)
    }

    #[inline]
    fn offer(&mut self, slice: Slice) {
        if Some(slice.rank()) > self.best_dropped && slice.depth < MAX_DEPTH {
            self.slices.push(slice);
            if self.slices.len() == 2 * MAX_SLICES {
                self.drop_shortest();
            }
        }
    }

    fn drop_shortest(&mut self) {
        if self.slices.len() > MAX_SLICES {
            let (_, dropped, _) = self.slices.select_nth_unstable_by_key(MAX_SLICES, |slice| Reverse(slice.rank()));
            self.best_dropped = Some(dropped.rank());
            self.slices.truncate(MAX_SLICES);
        }
    }
}
