//! Rations the stack walks for which the JVM stops all threads, as it does before JDK 16.
//!
//! Such a pause lasts until the last thread reaches a safepoint, and compiled loops can go without one for long.

use std::time::{Duration, Instant};

/// The program runs for this many times as long as it is paused.
const REST_FACTOR: u32 = 25;
/// How far the pauses may run ahead of that.
const ADVANCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Pauses {
    paid_at: Option<Instant>,
}

impl Pauses {
    /// `None` if the program must be left alone for now.
    pub fn if_affordable<T>(&mut self, pause: impl FnOnce() -> T) -> Option<T> {
        let started = Instant::now();
        let paid_at = self.paid_at.map_or(started, |paid_at| paid_at.max(started));
        let result = (paid_at <= started + ADVANCE).then(pause)?;
        self.paid_at = Some(paid_at + started.elapsed() * REST_FACTOR);
        Some(result)
    }
}
