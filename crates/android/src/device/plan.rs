//! Chooses how to record, from what is asked and what the device's API level has.

use callreel_model::Clocks;

use super::{DeviceError, Result};

const OLDEST_LEVEL: u32 = 19;
/// `am start --sampling`.
const COLD_SAMPLING_LEVEL: u32 = 21;
/// `am profile start --sampling`.
const SAMPLING_LEVEL: u32 = 23;
/// The property that sets the size of the buffer.
const BUFFER_LEVEL: u32 = 24;
const STREAMING_LEVEL: u32 = 26;
const CLOCK_LEVEL: u32 = 34;
/// Android 12 took the allocation tracker out of DDMS.
const LAST_TRACKER_LEVEL: u32 = 30;

#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// `None` traces every call.
    pub interval_us: Option<u32>,
    pub clocks: Clocks,
    pub buffer_bytes: Option<u32>,
    /// Without it, the trace is streamed only if the device can and no buffer is given.
    pub must_stream: bool,
    pub tracks_allocations: bool,
    pub counts_allocations: bool,
    pub is_cold: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// The activity manager has the app write a file. This works from a cold start, for apps that are only
    /// profileable, and while another tool holds the app's one JDWP connection.
    File { options: Vec<String>, buffer_mib: Option<u32> },
    /// For what the activity manager cannot ask for.
    Ddms,
}

impl Wishes {
    pub fn plan(&self, level: u32) -> Result<Plan> {
        let lacks = |what: &str, needed: u32| {
            Err(DeviceError::Unsupported(format!("{what} needs API level {needed}, and the device has {level}")))
        };
        let has_allocations = self.tracks_allocations || self.counts_allocations;
        if level < OLDEST_LEVEL {
            return lacks("--android", OLDEST_LEVEL);
        } else if self.must_stream && level < STREAMING_LEVEL {
            return lacks("--streaming", STREAMING_LEVEL);
        } else if self.tracks_allocations && level > LAST_TRACKER_LEVEL {
            return Err(DeviceError::Unsupported(format!(
                "--alloc needs the allocation tracker of DDMS, which Android has up to API level {LAST_TRACKER_LEVEL}, \
                 and the device has {level}. Use an older device or emulator"
            )));
        } else if has_allocations && (self.is_cold || self.must_stream) {
            let reason = "allocations come over DDMS, which cannot stream and needs an app that is running. Start the \
                          app, and record without --cold and --streaming";
            return Err(DeviceError::Unsupported(reason.to_owned()));
        }
        let is_sampled = self.interval_us.is_some();
        let lacks_buffer = self.buffer_bytes.is_some() && level < BUFFER_LEVEL;
        if self.is_cold && lacks_buffer {
            return lacks("--buffer with a cold start", BUFFER_LEVEL);
        } else if self.is_cold && is_sampled && level < COLD_SAMPLING_LEVEL {
            return lacks("sampling a cold start", COLD_SAMPLING_LEVEL);
        } else if !self.is_cold && (has_allocations || lacks_buffer || is_sampled && level < SAMPLING_LEVEL) {
            return Ok(Plan::Ddms);
        }
        let mut options = Vec::new();
        if let Some(interval_us) = self.interval_us {
            options.extend(["--sampling".to_owned(), interval_us.to_string()]);
        }
        if level >= STREAMING_LEVEL && self.buffer_bytes.is_none() {
            options.push("--streaming".to_owned());
        }
        // Older devices record both clocks.
        if level >= CLOCK_LEVEL {
            let clock = match self.clocks {
                Clocks::Wall => "wall",
                Clocks::Cpu => "thread-cpu",
                Clocks::Dual => "dual",
            };
            options.extend(["--clock-type", clock].map(str::to_owned));
        }
        Ok(Plan::File { options, buffer_mib: self.buffer_bytes.map(|bytes| bytes.div_ceil(1 << 20)) })
    }
}
