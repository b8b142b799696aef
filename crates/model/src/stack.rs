//! Follows one thread's stack through events that may not balance.

use std::collections::HashMap;

use crate::{Call, MethodIndex};

/// What an exit means for the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitMatch {
    /// It ends an open call, and the calls above that one, whose exits are missing.
    Open { above: usize },
    /// The stack is empty, so the call began before the trace did.
    BeforeTrace,
    /// Calls are open, but none of this method.
    Stray,
}

#[derive(Clone, Debug, Default)]
pub struct StackTracker {
    calls: Vec<Call>,
    /// How often each method occurs in `calls[..counted]`. It is filled only when an exit misses the top, and keeps
    /// many stray exits on a deep stack from taking quadratic time.
    occurrences: HashMap<MethodIndex, u32>,
    counted: usize,
}

impl StackTracker {
    /// The open calls, outermost first.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    #[inline]
    pub fn push(&mut self, call: Call) {
        self.calls.push(call);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Call> {
        let call = self.calls.pop()?;
        if self.counted > self.calls.len() {
            self.counted -= 1;
            self.occurrences.entry(call.method).and_modify(|count| *count -= 1);
        }
        Some(call)
    }

    /// Finds the call that an exit ends, and leaves the popping to the caller. An exit that names no method ends the top.
    #[inline]
    pub fn match_exit(&mut self, method: Option<MethodIndex>) -> ExitMatch {
        match (self.calls.last(), method) {
            (None, _) => ExitMatch::BeforeTrace,
            (Some(top), Some(method)) if top.method != method => self.search(method),
            _ => ExitMatch::Open { above: 0 },
        }
    }

    #[cold]
    fn search(&mut self, method: MethodIndex) -> ExitMatch {
        for call in &self.calls[self.counted..] {
            *self.occurrences.entry(call.method).or_default() += 1;
        }
        self.counted = self.calls.len();
        if self.occurrences.get(&method).is_none_or(|count| *count == 0) {
            return ExitMatch::Stray;
        }
        ExitMatch::Open { above: self.calls.iter().rev().take_while(|call| call.method != method).count() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracker(methods: &[u32]) -> StackTracker {
        let mut tracker = StackTracker::default();
        methods.iter().for_each(|method| tracker.push(Call { method: MethodIndex(*method), ..Call::default() }));
        tracker
    }

    #[test]
    fn an_exit_ends_the_innermost_call_of_its_method() {
        let mut stack = tracker(&[1, 2, 1, 3, 4]);
        assert_eq!(stack.match_exit(None), ExitMatch::Open { above: 0 });
        assert_eq!(stack.match_exit(Some(MethodIndex(4))), ExitMatch::Open { above: 0 });
        assert_eq!(stack.match_exit(Some(MethodIndex(1))), ExitMatch::Open { above: 2 });
        assert_eq!(tracker(&[]).match_exit(Some(MethodIndex(1))), ExitMatch::BeforeTrace);
    }

    #[test]
    fn a_method_that_has_left_the_stack_is_stray() {
        let mut stack = tracker(&[1, 2, 3]);
        assert_eq!(stack.match_exit(Some(MethodIndex(2))), ExitMatch::Open { above: 1 });
        stack.pop();
        stack.pop();
        stack.push(Call { method: MethodIndex(5), ..Call::default() });
        stack.push(Call { method: MethodIndex(6), ..Call::default() });
        assert_eq!(stack.match_exit(Some(MethodIndex(2))), ExitMatch::Stray);
        assert_eq!(stack.match_exit(Some(MethodIndex(5))), ExitMatch::Open { above: 1 });
    }
}
