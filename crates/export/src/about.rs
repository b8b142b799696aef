//! What an output says of itself, wherever its format has room.

use callreel_analysis::{Caveat, CaveatKind};
use callreel_model::Clocks;

pub(crate) struct About {
    pub title: String,
    pub caveats: Vec<Caveat>,
    /// Those that every trace has.
    pub clocks: Clocks,
    /// If any trace is, no figure is a count of calls.
    pub is_sampled: bool,
    /// If any trace only counts, no figure is a time.
    pub only_counts: bool,
}

impl About {
    /// The clock of a format that has only one.
    pub fn clock_name(&self) -> &'static str {
        clock_name(self.clocks)
    }

    /// `subject`, and then the caveats in a few words each.
    pub fn one_line(&self, subject: &str) -> String {
        [&[subject], &tags(&self.caveats)[..]].concat().join("; ")
    }
}

pub(crate) fn clock_name(clocks: Clocks) -> &'static str {
    if clocks.has_wall() { "wall time" } else { "thread CPU time" }
}

/// For places too small for sentences.
pub(crate) fn tags(caveats: &[Caveat]) -> Vec<&'static str> {
    let mut tags = Vec::new();
    for caveat in caveats {
        let tag = match caveat.kind {
            CaveatKind::Counted => "hot methods counted and sampled",
            CaveatKind::LowerBound | CaveatKind::CountedFocus => "some counts are lower bounds",
            CaveatKind::Distorted => "call-heavy code looks larger",
            CaveatKind::Cut => "incomplete: the file is cut",
            CaveatKind::Loss => "incomplete: events were lost",
            CaveatKind::Sampled => "sampled: times are estimates",
            CaveatKind::Estimated => "allocations are estimates where marked",
            CaveatKind::Paused => "paused for a time",
            CaveatKind::Ring => "only the latest calls",
            CaveatKind::Trigger => "saved by a trigger",
            CaveatKind::ProbesRemoved => "some counts are lower bounds",
            CaveatKind::Idle => "without idle time",
            CaveatKind::Repaired => "repaired stacks",
            CaveatKind::Technique | CaveatKind::Partial | CaveatKind::Interpolated => continue,
            CaveatKind::GuessedTime => "some time was placed by a guess",
            CaveatKind::Skipped => "some code was not traced",
            CaveatKind::Compensated => "probe cost subtracted",
            CaveatKind::Warning => "has warnings",
        };
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    tags
}
