//! The thread that does a recording's periodic tasks. It joins the JVM only once it has one, so a plain recording adds no Java
//! thread to the program.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::jvm::{self, Jni, Retries};
use crate::lifecycle::Lifecycle;
use crate::overhead::Governor;
use crate::recording::Recording;

const SHORTEST_NAP: Duration = Duration::from_millis(20);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// Dropping it ends the thread.
pub struct Housekeeping {
    wake: Sender<()>,
    thread: JoinHandle<()>,
}

impl Housekeeping {
    pub fn start(recording: Arc<Recording>) -> io::Result<Self> {
        let (wake, woken) = mpsc::channel();
        // A recording that counts keeps its limit by itself.
        let governor = recording.options.max_overhead.filter(|_| recording.counting.is_none()).map(Governor::new);
        let thread = spawn_without_signals("callreel keeper", move || Tasks { recording, woken, governor }.run())?;
        Ok(Self { wake, thread })
    }

    pub fn wake(&self) {
        let _ = self.wake.send(());
    }

    pub fn join(self) {
        drop(self.wake);
        let _ = self.thread.join();
    }
}

struct Tasks {
    recording: Arc<Recording>,
    woken: Receiver<()>,
    governor: Option<Governor>,
}

impl Tasks {
    fn run(mut self) {
        let (mut retries, mut next_try) = (Retries::default(), Instant::now());
        while self.nap() {
            let has_work =
                self.governor.is_some() || self.next_round().is_some() || self.recording.tracer.has_stopped();
            if !has_work {
                continue;
            }
            if Instant::now() < next_try {
                // A round that is overdue leaves no time for a nap.
                std::thread::sleep(SHORTEST_NAP);
            } else if jvm::as_own_thread(c"callreel keeper", |jni| while self.work(jni) && self.nap() {}).is_some() {
                return;
            } else {
                next_try = Instant::now() + retries.next_gap();
            }
        }
    }

    /// Returns false once its [`Housekeeping`] is dropped.
    fn nap(&self) -> bool {
        let until_round = self.next_round().map(|due| due.saturating_duration_since(Instant::now()));
        let nap = until_round.map_or(LONGEST_NAP, |time| time.min(LONGEST_NAP));
        self.woken.recv_timeout(nap) != Err(RecvTimeoutError::Disconnected) && !jvm::is_exiting()
    }

    fn next_round(&self) -> Option<Instant> {
        lock(&self.recording.rounds).next().filter(|_| !self.recording.is_paused())
    }

    /// Returns false when nothing is left to do.
    fn work(&mut self, jni: Jni<'_>) -> bool {
        let (recording, agent) = (&*self.recording, self.recording.agent);
        if recording.tracer.has_stopped() {
            // Whoever holds the lifecycle may be waiting for this thread.
            let Some(mut lifecycle) = Lifecycle::try_lock(agent) else { return true };
            let active = lifecycle.active().filter(|active| Arc::ptr_eq(&active.recording, &self.recording));
            active.into_iter().for_each(|active| active.disengage(agent, jni));
            return false;
        }
        if self.next_round().is_some_and(|due| due <= Instant::now()) {
            lock(&recording.rounds).look_again(recording, jni);
        }
        self.governor.iter_mut().for_each(|governor| governor.step(recording, jni));
        true
    }
}
