//! Sums that need only each call's duration and caller, in any order.

use callreel_model::{Call, CallSink, Exit, MethodIndex};
use callreel_source::EndedCall;

use crate::Fold;

const BATCH_CALLS: usize = 256;

pub trait Sum: Send {
    fn add(&mut self, calls: &[EndedCall]);
}

/// Feeds a sum from filtered entries and exits.
pub(crate) struct Summing<S> {
    sum: S,
    /// By method.
    open_calls: Vec<u32>,
    batch: Vec<EndedCall>,
}

impl<S: Sum> Summing<S> {
    pub fn new(sum: S, methods: usize) -> Self {
        Self { sum, open_calls: vec![0; methods], batch: Vec::with_capacity(BATCH_CALLS) }
    }

    pub fn finish(mut self) -> S {
        self.sum.add(&self.batch);
        self.sum
    }
}

impl<S: Sum> CallSink for Summing<S> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        self.open_calls[call.method.get()] += 1;
    }

    #[inline]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        self.leave(call);
        let caller = caller.unwrap_or(MethodIndex(self.open_calls.len() as u32));
        self.batch.push(EndedCall::new(call, caller, exit, self.open_calls[call.method.get()]));
        if self.batch.len() == BATCH_CALLS {
            self.sum.add(&self.batch);
            self.batch.clear();
        }
    }
}

impl<S: Sum> Fold for Summing<S> {
    #[inline]
    fn leave(&mut self, call: &Call) {
        self.open_calls[call.method.get()] -= 1;
    }
}
