//! Turns the JVM's stacks into the frames that a reader needs beside the timeline.

use callreel_model::{Method, MethodId};
use foldhash::HashMap;

use super::{Counting, method_ids};
use crate::calls::Calls;
use crate::jvm::{Jni, JvmMethod};
use crate::untraceable;

/// A program that keeps making classes must not make the cache grow without end.
const MOST_KNOWN: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    Probed(u32),
    Untraced(u32),
    /// Most likely of a class without probes, but it has no name. The id stands for all such frames.
    Nameless(u32),
    /// Generated for a lambda or a method handle. Stack traces leave it out too.
    Hidden,
    /// One of our probes. All that it calls is part of its caller's time.
    Probe,
    /// What lies outside it is unknown, or is a carrier's stack and not the virtual thread's.
    Bottom,
}

pub fn classify(calls: &Calls, jni: Jni<'_>, method: JvmMethod) -> Frame {
    let Some(method) = calls.recording.agent.jvmti.describe(jni, method) else { return Frame::Bottom };
    if method.class.starts_with("java.lang.Callreel") {
        Frame::Probe
    } else if method.class == "jdk.internal.vm.Continuation" && method.name.starts_with("enter") {
        Frame::Bottom
    } else if untraceable::is_hidden(&method.class) || method.class.ends_with("$$Lambda") || is_holder(&method.class) {
        Frame::Hidden
    } else {
        let of_id = |id| if calls.classes.is_probed(id) { Frame::Probed(id) } else { Frame::Untraced(id) };
        calls.recording.agent.methods.id(&method).map_or(Frame::Hidden, of_id)
    }
}

/// The JDK ships the commonest code of method handles in these.
fn is_holder(class: &str) -> bool {
    class.starts_with("java.lang.invoke.") && class.ends_with("$Holder")
}

#[derive(Default)]
pub struct FrameCache(HashMap<JvmMethod, Frame>);

impl FrameCache {
    pub fn get(&mut self, calls: &Calls, jni: Jni<'_>, method: Option<JvmMethod>) -> Frame {
        if self.0.len() > MOST_KNOWN {
            self.0.clear();
        }
        let known = method.map(|method| *self.0.entry(method).or_insert_with(|| classify(calls, jni, method)));
        known.unwrap_or_else(|| without_id(calls))
    }
}

/// If it may be a traced call, which the timeline has anyway, the frames outside it must not be taken for its callees.
fn without_id(calls: &Calls) -> Frame {
    let covers_probed = calls.counting.as_ref().is_some_and(|counting| counting.method_ids.cover_all_probed());
    let is_narrowed = !calls.recording.options.include.is_empty() || !calls.recording.options.exclude.is_empty();
    if !(method_ids::are_dear(calls.recording.agent.jvmti) && covers_probed && is_narrowed) {
        return Frame::Bottom;
    }
    let class = "(unknown)".into();
    let name = "(code without probes)".into();
    let method = Method { class, name, signature: "()V".into(), source: String::new() };
    calls.recording.agent.methods.id(&method).map_or(Frame::Bottom, Frame::Nameless)
}

pub struct Stack {
    /// Outermost first. Only `Probed` and `Untraced`.
    frames: Vec<Frame>,
    pub is_cut: bool,
}

impl Stack {
    /// `frames` is innermost first, and `is_cut` says whether it lacks outer ones.
    pub fn new(frames: impl Iterator<Item = Frame>, mut is_cut: bool) -> Self {
        let mut kept = Vec::new();
        for frame in frames {
            match frame {
                Frame::Probed(_) | Frame::Untraced(_) => kept.push(frame),
                Frame::Nameless(id) => {
                    is_cut = true;
                    kept.extend(Some(Frame::Untraced(id)).filter(|frame| kept.last() != Some(frame)));
                }
                Frame::Hidden => {}
                Frame::Probe => kept.clear(),
                Frame::Bottom => {
                    is_cut = true;
                    break;
                }
            }
        }
        kept.reverse();
        Self { frames: kept, is_cut }
    }

    pub fn probed(&self) -> impl Iterator<Item = u32> {
        self.frames.iter().filter_map(|frame| if let Frame::Probed(id) = frame { Some(*id) } else { None })
    }

    /// Outermost first. Untraced frames that lie under a call on the timeline tell nothing, and are left out.
    pub fn ids(&self, counting: &Counting) -> Vec<MethodId> {
        let is_traced = |frame: &Frame| matches!(frame, Frame::Probed(id) if !counting.was_counted(*id));
        let last_traced = self.frames.iter().rposition(is_traced).unwrap_or(0);
        let id = |(depth, frame): (usize, &Frame)| match *frame {
            Frame::Probed(id) => Some(MethodId(id.into())),
            Frame::Untraced(id) if depth >= last_traced => Some(MethodId(id.into())),
            _ => None,
        };
        self.frames.iter().enumerate().filter_map(id).collect()
    }
}
