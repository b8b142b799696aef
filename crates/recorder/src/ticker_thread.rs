//! The thread that makes running threads read the clock each millisecond, and watches the writer.

use std::time::Instant;

use callreel_model::note::LossCause;

use crate::plan::Retention;
use crate::shared::Shared;
use crate::ticker::{TICK, WATCH_INTERVAL, WriterState, tick};

/// Counting looks instead of time means that a process which was suspended does not seem stalled.
const STALLED_LOOKS: u32 = 50;

pub fn run(shared: &Shared) {
    let mut armed = Vec::new();
    let mut watchdog = Watchdog { last_look: Instant::now(), write: None, looks: 0 };
    while shared.ticker.collect(&mut armed) {
        armed.retain(|slot| tick(&shared.probe_memory, *slot));
        watchdog.look(shared);
        if !armed.is_empty() {
            std::thread::sleep(TICK);
        }
    }
}

struct Watchdog {
    last_look: Instant,
    write: Option<u64>,
    /// How often `write` has been seen in progress.
    looks: u32,
}

impl Watchdog {
    fn look(&mut self, shared: &Shared) {
        if self.last_look.elapsed() < WATCH_INTERVAL {
            return;
        }
        self.last_look = Instant::now();
        let write = shared.write_in_progress();
        self.looks = if write.is_some() && write == self.write { self.looks.saturating_add(1) } else { 0 };
        self.write = write;
        // A ring needs its file only at the end.
        let can_go_on = || matches!(shared.plan.retention, Retention::Latest(_)) && !shared.queue.is_closed();
        if self.looks >= STALLED_LOOKS && !can_go_on() {
            let message = "recording stopped because its output took no bytes for 5 s; later calls are missing. \
                           Record to a file, or keep the pipe's reader running";
            shared.stop_with_loss(LossCause::OutputStalled, message.to_owned());
        }
        shared.ticker.set_writer(if self.looks >= STALLED_LOOKS { WriterState::Stalled } else { WriterState::Working });
    }
}
