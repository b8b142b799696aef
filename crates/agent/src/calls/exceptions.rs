//! Counts each exception once, where a probe first sees it, however many calls and handlers it then passes.

use callreel_recorder::raw::{Attachment, Position};
use callreel_recorder::{Call, ThreadRecorder};

use super::CallProbes;
use crate::jvm::{Jni, Object, Objects};
use crate::values;

/// As in the probe class. The high half of such a call is its counter.
const COUNTED: u64 = 4;
/// A handler may throw and catch others before it goes on with its own.
const MOST_UNDER_WAY: usize = 16;

pub struct Sighting<'a> {
    pub call: u64,
    pub exception: Option<Object<'a>>,
    /// Its identity hash.
    pub hash: i32,
    /// `None` if it leaves the call. Zero for a handler that cannot throw it again, or else the handler's number.
    pub handler: Option<i32>,
}

/// One thread's.
#[derive(Default)]
pub struct Exceptions {
    keeps_messages: bool,
    /// By their hashes, oldest first.
    under_way: Vec<(i32, Stage)>,
    /// The latest counter, and its method.
    counted: Option<(u16, u32)>,
}

#[derive(Clone, Copy)]
enum Stage {
    /// It left a call at this place among the thread's events.
    Unwinding(Position),
    Held {
        call: u64,
        handler: i32,
    },
}

impl Sighting<'_> {
    pub fn is_in_counted_call(&self) -> bool {
        self.call & COUNTED != 0
    }
}

impl Exceptions {
    pub fn new(keeps_messages: bool) -> Self {
        Self { keeps_messages, ..Self::default() }
    }

    pub fn see(&mut self, probes: &CallProbes, jni: Jni<'_>, recorder: &mut ThreadRecorder, sighting: &Sighting<'_>) {
        let traced = (!sighting.is_in_counted_call()).then(|| Call::from_bits(sighting.call));
        let earlier = self.under_way.iter().rposition(|(hash, _)| *hash == sighting.hash);
        // The JIT and many libraries throw one object again and again.
        let is_known = earlier.is_some_and(|position| match self.under_way.remove(position).1 {
            Stage::Unwinding(since) => !traced.is_some_and(|call| recorder.began_since(call, since)),
            Stage::Held { call, handler } => call == sighting.call && Some(handler) != sighting.handler,
        });
        if !is_known {
            self.count(probes, jni, recorder, sighting);
        }
        match (traced, sighting.handler) {
            (Some(call), None) => recorder.unwind(call),
            (Some(call), Some(_)) => recorder.caught(call),
            (None, _) => {}
        }
        let stage = match sighting.handler {
            None => Stage::Unwinding(recorder.position()),
            Some(0) => return,
            Some(handler) => Stage::Held { call: sighting.call, handler },
        };
        if self.under_way.len() == MOST_UNDER_WAY {
            self.under_way.remove(0);
        }
        self.under_way.push((sighting.hash, stage));
    }

    fn count(&mut self, probes: &CallProbes, jni: Jni<'_>, recorder: &mut ThreadRecorder, sighting: &Sighting<'_>) {
        let objects = Objects { jvmti: probes.agent.jvmti, jni };
        let Some(exception) = sighting.exception.and_then(|exception| objects.instance(exception)) else { return };
        let counted_method =
            sighting.is_in_counted_call().then(|| self.method_of(probes, (sighting.call >> 32) as u16));
        let message = self.keeps_messages.then(|| values::message_of(&exception)).flatten();
        recorder.attach(Attachment::Thrown {
            class: exception.class.name.clone(),
            counted_method: counted_method.flatten(),
            message: message.map(|(message, is_cut)| if is_cut { message + "…" } else { message }),
        });
    }

    fn method_of(&mut self, probes: &CallProbes, counter: u16) -> Option<u32> {
        let look_up = || Some((counter, probes.agent.probe_memory.counters.method_of(counter)?));
        self.counted = self.counted.filter(|(known, _)| *known == counter).or_else(look_up);
        self.counted.map(|(_, method)| method)
    }
}
