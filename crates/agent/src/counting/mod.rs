//! `--mode auto`: the calls of hot short methods are counted instead of traced.
//!
//! The recorder finds such methods, and the thread of `switcher` gives each a counter, which `tables` holds for each
//! thread. A counted call has no events, so `sampler` and `wait_stacks` note the real stacks beside the timeline.
//! `review` has a method traced again when it turns slow, and more methods counted when the timeline grows too fast.

mod frames;
pub mod method_ids;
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

use crate::agent::Agent;
use crate::collector::Collector;
use crate::jvm::{Jni, Jvmti, SampleTimers};
use crate::recording::Recording;
use method_ids::MethodIds;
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
    pub wait_stacks: WaitStacks,
    pub timers: SampleTimers,
    pub method_ids: MethodIds,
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

/// The probe class must be installed.
pub fn start(
    agent: &'static Agent,
    jni: Jni<'_>,
    recording: &Arc<Recording>,
    started: &mut Vec<Box<dyn Collector>>,
) -> Result<(), String> {
    agent.install_auto_probes(jni)?;
    started.push(switcher::start(recording).map_err(|error| error.to_string())?);
    started.extend(sampler::start(recording));
    Ok(())
}
