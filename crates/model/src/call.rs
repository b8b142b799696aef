//! Calls as readers see them: repaired, well nested, and numbered densely.

use crate::Times;

/// A position in a table of methods. Unlike a [`MethodId`](crate::MethodId), it is always small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodIndex(pub u32);

impl MethodIndex {
    #[inline]
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// A position in a trace's table of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadIndex(pub u32);

impl ThreadIndex {
    #[inline]
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// A call's number in its thread, from 1 in the order of entry. Filters do not change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// A call that has begun.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// Zero if reading began inside the call, and the reader did not ask for ids.
    pub id: CallId,
    pub method: MethodIndex,
    pub entered: Times,
    /// The entry was not seen: the call began at some time before `entered`.
    pub partial: bool,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    /// Never before the entry, on either clock.
    pub at: Times,
    /// By an exception.
    pub unwind: bool,
    /// The entry or the exit was not seen, so the call was longer than its times say.
    pub partial: bool,
}

/// Takes one thread's calls in order. Each exit belongs to the innermost call that was entered and has not ended.
pub trait CallSink {
    fn enter(&mut self, call: &Call);
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit);
}

/// For a reader that wants only the stack afterwards.
impl CallSink for () {
    fn enter(&mut self, _: &Call) {}
    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, _: Exit) {}
}
