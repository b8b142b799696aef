//! What a recording has missed, gathered so that each kind is told once.

use std::time::Duration;

#[derive(Default)]
pub struct Shortfalls {
    /// The length of each gap.
    pub gaps_us: Vec<u64>,
    /// For each isolate that went before its last samples were read, how long ago it was last read.
    pub unread: Vec<Duration>,
}

impl Shortfalls {
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        let gaps = (!self.gaps_us.is_empty()).then(|| {
            format!(
                "the VM's ring came round before all of it was read (gaps: {}, up to {} ms in all). Trace a rarer \
                 class, give a longer --interval, or start the VM with --sample-buffer-duration=60 or more",
                self.gaps_us.len(),
                self.gaps_us.iter().sum::<u64>().div_ceil(1000)
            )
        });
        let unread = self.unread.iter().max().map(|longest| {
            format!(
                "the last samples of isolates that ended or did not answer are missing (isolates: {}, up to {} ms \
                 each). With --observe or --pause-isolates-on-exit, an isolate waits to be read before it ends",
                self.unread.len(),
                longest.as_millis()
            )
        });
        gaps.into_iter().chain(unread)
    }
}
