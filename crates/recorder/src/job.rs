//! What the writer is asked to do.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use callreel_model::note::{Awaited, Note, WaitKind};
use callreel_model::{ThreadId, Times};

use crate::buffer::{Buffer, Stamp};
use crate::snapshot::Snapshot;

pub enum Job {
    Note(Note),
    /// In ticks: an ended thread's wait for the writer or, with no thread, a garbage collector's pause.
    Stall {
        thread: Option<ThreadId>,
        start: u64,
        end: u64,
    },
    ThreadAdded {
        thread: ThreadId,
        name: String,
    },
    ThreadRenamed {
        thread: ThreadId,
        name: String,
    },
    ThreadEnded {
        thread: ThreadId,
        ticks: u64,
    },
    Events(Published),
    StackSnapshot(StackSnapshot),
    Sample {
        thread: ThreadId,
        sample: Sample,
    },
    Lock {
        thread: ThreadId,
        sighting: LockSighting,
    },
    Paused(u64),
    Resumed(u64),
    /// Answered when the file holds all that came before.
    Flush(Sender<()>),
    Snapshot {
        ticks: u64,
        answer: Sender<Snapshot>,
    },
    Triggered(Triggered),
}

/// The part of a buffer that its thread has finished writing.
pub struct Published {
    pub thread: ThreadId,
    pub buffer: Arc<Buffer>,
    pub events: usize,
    pub stamps: usize,
    /// The thread has given the buffer up. Otherwise a later job holds more of it.
    pub is_final: bool,
}

impl Published {
    /// The events, and the stamps from newest to oldest. Only the writer may call this.
    pub fn contents(&self) -> (&[u32], &[Stamp]) {
        // SAFETY: the thread published these counts after writing, and only the writer recycles buffers.
        let stamps = unsafe { self.buffer.stamps(self.stamps) };
        let stamped_events = stamps.iter().find(|stamp| !stamp.kind.is_detail()).map_or(0, |stamp| stamp.events);
        // SAFETY: as above; an event is written before its stamp is published.
        (unsafe { self.buffer.events(self.events.max(stamped_events as usize)) }, stamps)
    }
}

/// A look at a thread's stack, for the calls that were under way when recording began or resumed.
pub struct StackSnapshot {
    pub thread: ThreadId,
    pub ticks: u64,
    /// Outermost first.
    pub methods: Vec<u32>,
    pub by: Observer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Observer {
    /// The thread itself, before its first event.
    Joining,
    /// The thread itself, after all its events so far and with none of their calls open.
    Itself,
    /// Another thread, which also saw whether this one waits.
    Other(Option<(WaitKind, Awaited)>),
}

pub struct Sample {
    pub at: Times,
    /// Outermost first.
    pub methods: Vec<u32>,
}

/// A call that has ended and may meet one of its method's rules. Times are ticks.
#[derive(Clone, Copy)]
pub struct Triggered {
    pub thread: ThreadId,
    pub method: u32,
    pub entered: u64,
    pub ended: u64,
    pub threw: bool,
    /// The number of a rule that the runtime has found it to meet.
    pub rule: Option<usize>,
}

/// The lock for which a thread waited at some moment, and who held it if that is known.
#[derive(Clone)]
pub struct LockSighting {
    pub ticks: u64,
    pub lock: Arc<str>,
    /// It tells whether two sightings are of one lock, since their names may differ.
    pub hash: i32,
    pub holder: Option<ThreadId>,
}

pub fn shared_depth(stack: &[u32], other: &[u32]) -> usize {
    stack.iter().zip(other).take_while(|(method, other)| method == other).count()
}
