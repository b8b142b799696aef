//! Turns a walk's events into one row for each call, for tables.

use callreel_model::{Call, CallId, MethodIndex, ThreadIndex, Times};

use crate::{Batch, Event, Selection};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallRow {
    pub thread: ThreadIndex,
    pub id: CallId,
    pub parent_id: Option<CallId>,
    /// Zero for a call that has no caller.
    pub depth: u32,
    pub method: MethodIndex,
    pub entered: Times,
    pub inclusive: Times,
    pub exclusive: Times,
    pub unwind: bool,
    pub partial: bool,
    /// Inside another call of its method, whose inclusive time already holds this one's.
    pub reentrant: bool,
}

pub struct CallRows {
    thread: Option<ThreadIndex>,
    open: Vec<OpenCall>,
    open_by_method: Vec<u32>,
}

struct OpenCall {
    id: CallId,
    method: MethodIndex,
    entered: Times,
    callees: Times,
}

impl CallRows {
    pub fn new(selection: &Selection) -> Self {
        Self { thread: None, open: Vec::new(), open_by_method: vec![0; selection.methods().len()] }
    }

    /// Forgets the open calls, so that a thread can be read again.
    pub fn restart(&mut self) {
        self.open.drain(..).for_each(|call| self.open_by_method[call.method.get()] = 0);
        self.thread = None;
    }

    /// When the open calls began, outermost first.
    pub fn open_since(&self) -> impl Iterator<Item = Times> {
        self.open.iter().map(|call| call.entered)
    }

    /// Appends the calls that end in this batch, in the order of their ends.
    pub fn take(&mut self, batch: &Batch, rows: &mut Vec<CallRow>) {
        if self.thread != Some(batch.thread) {
            self.restart();
            self.thread = Some(batch.thread);
        }
        for event in batch.events {
            match event {
                Event::Enter(call) => {
                    self.open_by_method[call.method.get()] += 1;
                    let &Call { id, method, entered, .. } = call;
                    self.open.push(OpenCall { id, method, entered, callees: Times::default() });
                }
                Event::Exit(call, exit) => {
                    let OpenCall { id, method, callees, .. } = self.open.pop().expect("a walk is well nested");
                    let inclusive = exit.at.since(call.entered);
                    self.open_by_method[method.get()] -= 1;
                    if let Some(caller) = self.open.last_mut() {
                        caller.callees = caller.callees.plus(inclusive);
                    }
                    rows.push(CallRow {
                        thread: batch.thread,
                        id,
                        parent_id: self.open.last().map(|caller| caller.id),
                        depth: self.open.len() as u32,
                        method,
                        entered: call.entered,
                        inclusive,
                        exclusive: inclusive.since(callees),
                        unwind: exit.unwind,
                        partial: exit.partial,
                        reentrant: self.open_by_method[method.get()] > 0,
                    });
                }
            }
        }
    }
}
