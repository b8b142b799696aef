//! `--mode auto`: the calls of hot short methods are counted instead of traced.
//!
//! The recorder finds such methods, and the thread of `switcher` gives each a counter, which `tables` holds for each
//! thread. A counted call has no events, so `sampler` and `wait_stacks` note the real stacks beside the timeline.
//! `review` has a method traced again when it turns slow, and more methods counted when the timeline grows too fast.

mod frames;
mod method_ids;
mod review;
mod sampler;
mod switcher;
mod tables;
mod wait_stacks;

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use callreel_recorder::raw::{MAX_METHODS, OnShort, Zeroed, lock};
use foldhash::HashMap;

use super::Calls;
use crate::error::Result;
use crate::jvm::{Jni, Jvmti, SampleTimers};
use crate::sampler_thread::SamplerThread;
use method_ids::MethodIds;
pub use method_ids::make_method_ids;
use switcher::Message;
pub use tables::Tables;
use wait_stacks::WaitStacks;

/// One recording's part of it.
pub struct Counting {
    /// For each method, its place in the order in which methods were first counted, from 1. Zero if it never was.
    ranks: Zeroed<AtomicU32>,
    last_rank: AtomicU32,
    messages: Sender<Message>,
    /// The switcher takes it.
    inbox: Mutex<Option<Receiver<Message>>>,
    /// What samples have seen of each counted method since the last review.
    seen: Mutex<HashMap<u32, Seen>>,
    /// Disconnected when the switcher has gone.
    switcher_life: Mutex<Option<Receiver<()>>>,
    pub(super) sampler: SamplerThread,
    pub(super) wait_stacks: WaitStacks,
    pub(super) timers: SampleTimers,
    method_ids: MethodIds,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    samples: u64,
    ns: u64,
}

impl Counting {
    pub fn new() -> io::Result<Self> {
        let (messages, inbox) = mpsc::channel();
        Ok(Self {
            // SAFETY: zero is a valid integer.
            ranks: unsafe { Zeroed::new(MAX_METHODS as usize)? },
            last_rank: AtomicU32::new(0),
            messages,
            inbox: Mutex::new(Some(inbox)),
            seen: Mutex::default(),
            switcher_life: Mutex::default(),
            sampler: SamplerThread::default(),
            wait_stacks: WaitStacks::default(),
            timers: SampleTimers::default(),
            method_ids: MethodIds::default(),
        })
    }

    pub fn on_short(&self, jvmti: Jvmti) -> OnShort {
        let messages = self.messages.clone();
        OnShort {
            found: Box::new(move || {
                if method_ids::are_dear(jvmti) {
                    method_ids::make_for_running_method(jvmti);
                }
            }),
            count: Box::new(move |method| drop(messages.send(Message::Short(method)))),
        }
    }

    /// It stays traced if the user has asked for that.
    pub(super) fn ask_to_count(&self, method: u32) {
        let _ = self.messages.send(Message::Short(method));
    }

    /// The probe class must be installed.
    pub(super) fn start(&self, calls: &Arc<Calls>, jni: Jni<'_>) -> Result<()> {
        calls.probes.install_auto_probes(jni)?;
        switcher::start(calls, self)?;
        sampler::start(calls, self);
        Ok(())
    }

    pub(super) fn stop(&self) {
        switcher::stop(self);
        self.sampler.stop();
    }

    /// How many methods have been counted so far.
    pub fn methods(&self) -> u32 {
        self.last_rank.load(SeqCst)
    }

    /// Whether the method is one of the first `methods` that were counted.
    pub fn is_among(&self, method: u32, methods: u32) -> bool {
        (1..=methods).contains(&self.ranks[method as usize].load(SeqCst))
    }

    /// Whether calls of it may be open that the timeline lacks.
    pub fn was_counted(&self, method: u32) -> bool {
        self.is_among(method, u32::MAX)
    }

    /// Only the switcher calls this, before the method's first call is counted.
    fn rank(&self, method: u32) {
        if !self.was_counted(method) {
            self.ranks[method as usize].store(self.methods() + 1, SeqCst);
            self.last_rank.fetch_add(1, SeqCst);
        }
    }

    fn take_seen(&self) -> HashMap<u32, Seen> {
        std::mem::take(&mut lock(&self.seen))
    }
}
