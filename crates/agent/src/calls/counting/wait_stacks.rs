//! Notes the real stack of a wait that begins under a counted method. The timeline knows only the traced calls.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

use callreel_model::note::{self, Note};
use foldhash::HashMap;

use super::Counting;
use super::frames::{self, Stack};
use crate::calls::Calls;
use crate::calls::waits::FIRST_FRAMES;
use crate::jvm::{Jni, JvmMethod, Object};

/// A walk goes so far only if its first frames have not reached a traced call, or after a long wait.
const MOST_DEPTH: usize = 512;
/// Beside such a wait, a whole walk costs little.
const LONG_WAIT_NS: u64 = 1_000_000;
/// Each is kept until the recording ends, also by a ring.
const MOST_FRAMES: usize = 1 << 20;
const TOO_MANY: &str = "Waits came from too many different stacks. From some point on, one with a stack that had not \
                        been seen before belongs to its nearest traced caller.";

#[derive(Default)]
pub struct WaitStacks(RwLock<State>);

#[derive(Default)]
struct State {
    /// By the JVM's frames, innermost first.
    by_frames: HashMap<Box<[JvmMethod]>, Arc<Known>>,
    by_id: Vec<Arc<Known>>,
    frames: usize,
}

struct Known {
    id: u32,
    stack: Stack,
    is_noted: AtomicBool,
}

impl WaitStacks {
    /// The id of the calling thread's stack, which starts with `first_frames`, if it has a counted method.
    pub fn own(
        &self,
        calls: &Calls,
        counting: &Counting,
        jni: Jni<'_>,
        thread: Object<'_>,
        first_frames: &[JvmMethod],
        waited_ns: u64,
    ) -> Option<u32> {
        let mut known = self.find(calls, jni, first_frames, FIRST_FRAMES)?;
        // Whole stacks are many, and must leave room for those without which a wait has the wrong method.
        let has_room = || self.0.read().unwrap_or_else(PoisonError::into_inner).frames < MOST_FRAMES / 2;
        let lacks_traced_call = || known.stack.probed().all(|method| counting.was_counted(method));
        if known.stack.is_cut && (waited_ns >= LONG_WAIT_NS && has_room() || lacks_traced_call()) {
            known =
                self.find(calls, jni, &calls.recording.agent.jvmti.top_of_stack(thread, MOST_DEPTH)?, MOST_DEPTH)?;
        }
        if !known.stack.probed().any(|method| counting.was_counted(method)) {
            return None;
        }
        if !known.is_noted.load(Relaxed) && !known.is_noted.swap(true, Relaxed) {
            let frames = known.stack.ids(counting).into_iter().rev().collect();
            calls.recording.note(Note::WaitStack(note::Stack { id: known.id, frames, is_cut: known.stack.is_cut }));
        }
        Some(known.id)
    }

    fn find(&self, calls: &Calls, jni: Jni<'_>, methods: &[JvmMethod], depth: usize) -> Option<Arc<Known>> {
        let state = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = state.by_frames.get(methods) {
            return Some(known.clone());
        } else if state.frames > MOST_FRAMES {
            calls.recording.warn_once(TOO_MANY);
            return None;
        }
        // No call into the JVM is made under the lock.
        drop(state);
        let stack =
            Stack::new(methods.iter().map(|method| frames::classify(calls, jni, *method)), methods.len() == depth);
        let State { by_frames, by_id, frames } = &mut *self.0.write().unwrap_or_else(PoisonError::into_inner);
        *frames += methods.len();
        let add = || {
            by_id.push(Arc::new(Known { id: by_id.len() as u32, stack, is_noted: AtomicBool::new(false) }));
            by_id[by_id.len() - 1].clone()
        };
        Some(by_frames.entry(methods.into()).or_insert_with(add).clone())
    }

    /// Those with probes, each once.
    pub fn methods_of(&self, stack: u32) -> Vec<u32> {
        let state = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut methods: Vec<_> =
            state.by_id.get(stack as usize).into_iter().flat_map(|it| it.stack.probed()).collect();
        methods.sort_unstable();
        methods.dedup();
        methods
    }
}
