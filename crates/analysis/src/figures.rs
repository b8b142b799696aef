//! The sums that most views have for each row.

use callreel_model::Times;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub calls: u64,
    pub inclusive: Times,
    pub exclusive: Times,
}

impl Figures {
    #[inline]
    pub fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.inclusive = self.inclusive.plus(other.inclusive);
        self.exclusive = self.exclusive.plus(other.exclusive);
    }
}
