//! Undoes the wrap of 32-bit microseconds, which comes every 71 minutes.

use callreel_model::{Clocks, Times};

const PERIOD_US: u64 = 1 << 32;
/// A time this little before the last one is a clock that stepped back. Any other difference is time that passed.
const BACKWARD_STEP_US: u32 = 60_000_000;

/// One thread's latest times in microseconds, in the order of the file's columns: thread CPU time, then wall time.
#[derive(Clone, Copy, Default)]
pub(super) struct Unwrapper {
    latest: Option<[u64; 2]>,
}

/// What all threads share.
pub(super) struct WallClock {
    clocks: Clocks,
    latest_us: u64,
    elapsed_us: Option<u64>,
}

impl WallClock {
    pub fn new(clocks: Clocks, elapsed_ns: Option<u64>) -> Self {
        Self { clocks, latest_us: 0, elapsed_us: elapsed_ns.map(|ns| ns / 1000) }
    }

    /// A thread may start after a wrap. Its first time is then the one nearest to those of the other threads.
    fn first_time(&self, raw: u32) -> u64 {
        let raw = u64::from(raw);
        let periods = (self.latest_us + PERIOD_US / 2).saturating_sub(raw) / PERIOD_US;
        let possible = self.elapsed_us.map_or(periods, |elapsed| elapsed.saturating_sub(raw) / PERIOD_US);
        raw + periods.min(possible) * PERIOD_US
    }
}

impl Unwrapper {
    /// With one clock, both columns hold its reading.
    #[inline]
    pub fn times(&mut self, [cpu, wall]: [u32; 2], shared: &mut WallClock) -> Times {
        let [cpu, wall] = match self.latest {
            Some([last_cpu, last_wall]) => [follow(last_cpu, cpu), follow(last_wall, wall)],
            None => [cpu.into(), shared.first_time(wall)],
        };
        self.latest = Some([cpu, wall]);
        shared.latest_us = shared.latest_us.max(wall);
        Times {
            wall_ns: if shared.clocks.has_wall() { wall.saturating_mul(1000) } else { 0 },
            cpu_ns: if shared.clocks.has_cpu() { cpu.saturating_mul(1000) } else { 0 },
        }
    }
}

#[inline]
fn follow(last: u64, raw: u32) -> u64 {
    let step = raw.wrapping_sub(last as u32);
    let back = step.wrapping_neg();
    if (1..=BACKWARD_STEP_US).contains(&back) && u64::from(back) <= last {
        last - u64::from(back)
    } else {
        last + u64::from(step)
    }
}
