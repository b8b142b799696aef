//! Which methods `--mode auto` was counting during a call, and the samples that fell inside it.

use callreel_analysis::{Sample, Selection};
use callreel_model::{MethodIndex, Times};
use callreel_source::SourceError;
use foldhash::HashSet;

use super::pick::Spotted;

/// Without a wall clock, that is all that were ever counted.
pub(super) fn counted_during(selection: &Selection, call: &Spotted) -> HashSet<MethodIndex> {
    let trace = selection.trace();
    let has_wall = trace.facts().clocks.has_wall();
    let mut countings = trace.notes().countings.clone();
    countings.sort_by_key(|counting| counting.at_ns);
    let mut counted = HashSet::default();
    for counting in countings.iter().filter(|counting| !has_wall || counting.at_ns <= call.exit.at.wall_ns) {
        if counting.is_counted {
            counted.insert(counting.method);
        } else if has_wall && counting.at_ns <= call.entered.wall_ns {
            counted.remove(&counting.method);
        }
    }
    counted.into_iter().filter_map(|id| trace.method_index(id)).map(|method| selection.translate(method)).collect()
}

/// In order, and without their GC pauses, of which the timeline knows better.
pub(super) fn samples_in(selection: &Selection, call: &Spotted) -> Result<Vec<Sample>, SourceError> {
    let inside =
        selection.samples_within(selection.thread(call.thread).id, call.entered.wall_ns..call.exit.at.wall_ns)?;
    let unpaused = |sample: &Sample| {
        let weight = Times { wall_ns: sample.weight.wall_ns - sample.gc_ns, ..sample.weight };
        Sample { weight, gc_ns: 0, ..*sample }
    };
    Ok(inside.iter().map(unpaused).collect())
}
