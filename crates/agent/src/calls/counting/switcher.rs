//! The thread that switches methods from traced to counted and back. It joins the JVM only once there is one to count.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use callreel_model::MethodId;
use callreel_model::note::{self, Note};
use callreel_recorder::raw::{MAX_COUNTERS, lock, spawn_without_signals};

use super::Counting;
use super::review::{Review, Verdict};
use crate::calls::Calls;
use crate::calls::overhead;
use crate::error::Result;
use crate::jvm::{self, AutoProbes, Jni, Retries};
use crate::{probe, retransform};

const NAP: Duration = Duration::from_millis(100);
/// It can be held up by a pause of the JVM.
const PATIENCE: Duration = Duration::from_secs(5);
const OUT_OF_COUNTERS: &str = "This JVM has used all of its 65,503 counters, so further hot methods stay traced.";
const _: () = assert!(MAX_COUNTERS - callreel_recorder::raw::FIRST_COUNTER == 65_503);

pub enum Message {
    Short(u32),
    Stop,
}

pub fn start(calls: &Arc<Calls>, counting: &Counting) -> Result<()> {
    let (inbox, tables) =
        lock(&counting.inbox).take().zip(calls.probes.tables()).ok_or("the recording cannot count")?;
    let (alive, life) = mpsc::channel();
    let calls = calls.clone();
    spawn_without_signals("callreel switcher", move || {
        let _alive: Sender<()> = alive;
        if let Some(counting) = &calls.counting {
            let review = Review::new(&calls.recording.options);
            let probes = &tables.probes;
            Switcher { calls: &calls, counting, probes, inbox, review, short: Vec::new(), counted: HashSet::new() }
                .run();
        }
    })?;
    *lock(&counting.switcher_life) = Some(life);
    Ok(())
}

pub fn stop(counting: &Counting) {
    if let Some(life) = lock(&counting.switcher_life).take() {
        let _ = counting.messages.send(Message::Stop);
        let _ = life.recv_timeout(PATIENCE);
    }
}

struct Switcher<'a> {
    calls: &'a Calls,
    counting: &'a Counting,
    probes: &'a AutoProbes,
    inbox: Receiver<Message>,
    review: Review,
    /// They wait for their counters.
    short: Vec<u32>,
    /// The probes have a counter for each.
    counted: HashSet<u32>,
}

impl Switcher<'_> {
    fn run(mut self) {
        let mut retries = Retries::default();
        let mut nap = NAP;
        while self.receive(nap) {
            if self.short.is_empty() {
                // It may find busy methods, but with none counted it has no verdict.
                self.review.step(self.calls, self.counting);
            } else if self
                .calls
                .recording
                .agent
                .jvmti
                .as_own_thread(c"callreel switcher", |jni| self.run_in_jvm(jni))
                .is_some()
            {
                return;
            } else {
                nap = retries.next_gap();
            }
        }
    }

    fn run_in_jvm(&mut self, jni: Jni<'_>) {
        // The first million calls have found these, and the JIT has compiled the hottest of them meanwhile.
        let mut goes_on = self.receive(Duration::ZERO);
        if goes_on {
            self.count_short(jni);
            retransform::now(self.calls.recording.agent.jvmti, jni, |class| class.name == probe::GATE_CLASS);
        }
        while goes_on {
            self.count_short(jni);
            if let Some(verdict) = self.review.step(self.calls, self.counting) {
                self.carry_out(jni, verdict);
            }
            goes_on = self.receive(NAP);
        }
        // The next recording begins with every method traced.
        for method in self.counted.drain().take_while(|_| !jvm::is_exiting()) {
            self.probes.set_counter(jni, method, 0);
        }
    }

    /// Returns false once it is to stop.
    fn receive(&mut self, patience: Duration) -> bool {
        let first = match self.inbox.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => return false,
            received => received.ok(),
        };
        for message in first.into_iter().chain(self.inbox.try_iter()) {
            match message {
                Message::Short(method) => self.short.extend(self.calls.classes.may_count(method).then_some(method)),
                Message::Stop => return false,
            }
        }
        !jvm::is_exiting()
    }

    fn count_short(&mut self, jni: Jni<'_>) {
        for method in std::mem::take(&mut self.short) {
            if !self.counted.contains(&method) {
                self.calls.classes.with_resumed(method).for_each(|method| self.count(jni, method));
            }
        }
    }

    fn count(&mut self, jni: Jni<'_>, method: u32) {
        let Some(counter) = self.calls.recording.agent.probe_memory.counters.counter_for(method) else {
            return self.calls.recording.warn_once(OUT_OF_COUNTERS);
        };
        self.counting.rank(method);
        self.note(method, true);
        if self.probes.set_counter(jni, method, counter) {
            self.counted.insert(method);
        }
    }

    fn carry_out(&mut self, jni: Jni<'_>, Verdict { slow, still_counted, too_costly }: Verdict) {
        let calls = self.calls;
        for method in slow.into_iter().flat_map(|method| calls.classes.with_resumed(method)) {
            if self.counted.remove(&method) {
                calls.recording.tracer.time_again(method);
                self.probes.set_counter(jni, method, 0);
                self.note(method, false);
            }
        }
        // Compiled code holds a counter as a constant, and is only discarded with its class.
        let stale = still_counted.into_iter().filter(|method| !self.counted.contains(method));
        let mut classes: HashSet<_> = stale.filter_map(|method| calls.classes.class_of(method)).collect();
        classes.extend(too_costly.into_iter().filter_map(|method| overhead::give_up(calls, method)));
        if !classes.is_empty() {
            retransform::now_and_later(calls.recording.agent.jvmti, jni, |class| classes.contains(class.name));
        }
    }

    fn note(&self, method: u32, is_counted: bool) {
        let method = MethodId(method.into());
        let at_ns = self.calls.recording.now_ns();
        self.calls.recording.note(Note::Counting(note::Counting { method, at_ns, is_counted }));
    }
}
