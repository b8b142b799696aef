//! A value for each pair of a caller and a callee.

use callreel_model::MethodIndex;
use foldhash::HashMap;

/// A caller, or `None` for the bottom of the stack, and its callee.
pub type Pair = (Option<MethodIndex>, MethodIndex);

/// Each pair is packed into one word, since every call looks one up.
pub struct EdgeTable<T>(HashMap<u64, T>);

impl<T> Default for EdgeTable<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> EdgeTable<T> {
    #[inline]
    pub fn get_or_insert(&mut self, (caller, callee): Pair, new: impl FnOnce() -> T) -> &mut T {
        let caller = caller.map_or(0, |caller| u64::from(caller.0) + 1);
        self.0.entry(caller << 32 | u64::from(callee.0)).or_insert_with(new)
    }

    #[inline]
    pub fn at(&mut self, pair: Pair) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert(pair, T::default)
    }

    /// Takes in another worker's table.
    pub fn absorb(&mut self, other: Self, add: impl Fn(&mut T, &T)) {
        if self.0.is_empty() {
            *self = other;
            return;
        }
        for (pair, more) in other.0 {
            self.0.entry(pair).and_modify(|sum| add(sum, &more)).or_insert(more);
        }
    }

    /// By caller, then by callee.
    pub fn into_sorted(self) -> impl Iterator<Item = (Pair, T)> {
        let mut edges = Vec::from_iter(self.0);
        edges.sort_unstable_by_key(|(pair, _)| *pair);
        edges.into_iter().map(|(pair, value)| {
            let caller = ((pair >> 32) as u32).checked_sub(1).map(MethodIndex);
            ((caller, MethodIndex(pair as u32)), value)
        })
    }
}
