//! A progress bar on stderr. It appears only on a terminal, and only once the work has taken a while.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use callreel_source::Progress;
use indicatif::{ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(400);

/// Drop it before printing, which clears its line.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    started: Instant,
    is_shown: AtomicBool,
}

impl Default for ProgressBar {
    fn default() -> Self {
        Self { bar: indicatif::ProgressBar::hidden(), started: Instant::now(), is_shown: AtomicBool::new(false) }
    }
}

impl ProgressBar {
    /// Takes the bar off the screen while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}

impl Progress for ProgressBar {
    fn begin(&self, step: &'static str, total: u64) {
        let template =
            if total == 0 { "{msg} {spinner} {bytes}" } else { "{msg} {wide_bar} {percent:>3}% {eta:>4} left" };
        self.bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_message(step);
    }

    fn advance(&self, units: u64) {
        if !self.is_shown.load(Ordering::Relaxed) && self.started.elapsed() > PATIENCE {
            self.is_shown.store(true, Ordering::Relaxed);
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(units);
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
