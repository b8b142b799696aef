//! Turns the JVM's stacks into the trace's, with the frames that the patterns keep.

use std::collections::HashMap;

use callreel_model::{Method, MethodId};

use crate::jvm::{Jni, JvmMethod, MOST_FRAMES, WalkedStack};
use crate::probe_rules::is_named;
use crate::recording::Recording;

/// A program that keeps making classes must not make the cache grow without end.
const MOST_KNOWN: usize = 1 << 18;

pub struct Frames<'a> {
    recording: &'a Recording,
    jni: Jni<'a>,
    /// `None` for a method that the patterns leave out.
    known: HashMap<Option<JvmMethod>, Option<MethodId>>,
}

pub fn is_cut(stack: &WalkedStack) -> bool {
    stack.len() >= MOST_FRAMES
}

impl<'a> Frames<'a> {
    pub fn new(recording: &'a Recording, jni: Jni<'a>) -> Self {
        Self { recording, jni, known: HashMap::new() }
    }

    /// Outermost first.
    pub fn of(&mut self, stack: &WalkedStack) -> Vec<MethodId> {
        let Self { recording, jni, known } = self;
        if known.len() > MOST_KNOWN {
            known.clear();
        }
        let id = |method: Method| is_named(&recording.options, &method).then(|| recording.method_id(method)).flatten();
        let kept = stack.iter().rev().filter_map(|&frame| {
            *known.entry(frame).or_insert_with(|| {
                let method = frame.and_then(|method| recording.agent.jvmti.describe(*jni, method));
                id(method.unwrap_or_else(|| placeholder("(unloaded or redefined)")))
            })
        });
        is_cut(stack).then(|| id(placeholder("(outer frames)"))).flatten().into_iter().chain(kept).collect()
    }

    pub fn unread(&self) -> Vec<MethodId> {
        let method = Some(placeholder("(not read)")).filter(|method| is_named(&self.recording.options, method));
        method.and_then(|method| self.recording.method_id(method)).into_iter().collect()
    }
}

fn placeholder(name: &str) -> Method {
    Method { class: "(unknown)".into(), name: name.into(), signature: "()V".into(), source: String::new() }
}
