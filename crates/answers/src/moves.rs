//! Tells a statement that a test runs more often from one that has only moved to it. What is done once, as by a static
//! initialiser, runs in whichever test comes first.

use std::collections::BTreeMap;

use crate::baseline::Range;

/// Of one statement in one test.
#[derive(Clone, Copy)]
pub(crate) struct Executions {
    pub old: u64,
    pub new: u64,
    /// The width of the old side's range.
    spread: u64,
}

impl Executions {
    /// Of two ranges, it takes the counts that are closest to showing no increase.
    pub fn of(old: Range, new: Range, is_in_both: bool) -> Self {
        let spread = if is_in_both { old.most - old.least } else { 0 };
        Self { old: old.most, new: old.most.clamp(new.least, new.most), spread }
    }

    pub fn varies(self) -> bool {
        self.spread > 0
    }

    /// A count that is known to vary has not changed, unless it exceeds its range by more than that is wide.
    pub fn shown(self) -> [u64; 2] {
        let is_as_before = self.varies() && self.new <= self.old.saturating_add(self.spread);
        [self.old, if is_as_before { self.old } else { self.new }]
    }

    fn rise(self) -> i128 {
        let [old, new] = self.shown();
        i128::from(new.saturating_sub(old))
    }

    fn fall(self) -> i128 {
        self.old.saturating_sub(self.new).into()
    }
}

/// One statement's executions in all tests.
#[derive(Default)]
struct Sums {
    /// What tests on both sides have lost, and others have not yet taken.
    given_up: i128,
    /// What they have gained, and no fall has yet been matched with.
    gained: i128,
    /// What has gone with removed tests, less what new ones run.
    removed: i128,
    still_runs: bool,
}

#[derive(Default)]
pub(crate) struct Moves<'a>(BTreeMap<&'a str, Sums>);

impl<'a> Moves<'a> {
    pub fn add(&mut self, statement: &'a str, executions: Executions, is_in_both: bool) {
        let sums = self.0.entry(statement).or_default();
        sums.still_runs |= executions.new > 0;
        if is_in_both {
            sums.given_up += executions.fall();
            sums.gained += executions.rise();
        } else {
            sums.removed += executions.fall() - executions.rise();
        }
    }

    /// What it adds to the queries of a test that is on both sides, apart from moves. Ask once for each, after all are added.
    pub fn growth(&mut self, statement: &'a str, executions: Executions) -> i128 {
        let sums = self.0.entry(statement).or_default();
        let mut rise = executions.rise();
        if rise > 0 {
            rise -= take(&mut sums.given_up, rise);
            // A removed test's own queries must not hide an increase, so most of them must have come here, or only one.
            if rise == 1 || 2 * rise > sums.removed {
                rise -= take(&mut sums.removed, rise);
            }
            return rise;
        }
        // One that no test runs any more may have a text that differs from run to run.
        let fall = if executions.varies() && sums.still_runs { 0 } else { executions.fall() };
        take(&mut sums.gained, fall) - fall
    }
}

/// Returns as much as it could take.
fn take(source: &mut i128, wanted: i128) -> i128 {
    let taken = wanted.min(*source).max(0);
    *source -= taken;
    taken
}
