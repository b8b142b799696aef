//! Keeps the ids of threads from several traces apart.

use foldhash::HashSet;

#[derive(Default)]
pub(crate) struct Ids {
    taken: HashSet<u32>,
    last_given: u32,
}

impl Ids {
    /// `wanted` if it is free and in `1..=max`, and otherwise the lowest free id, which may be above `max`.
    pub fn take(&mut self, wanted: u32, max: u32) -> u32 {
        if (1..=max).contains(&wanted) && self.taken.insert(wanted) {
            return wanted;
        }
        loop {
            self.last_given += 1;
            if self.taken.insert(self.last_given) {
                return self.last_given;
            }
        }
    }
}
