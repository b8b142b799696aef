//! What a recording is asked to do.

use callreel_model::Clocks;
use callreel_model::note::Timing;

/// The settings of one recording. Start from [`Options::default`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Which events read the clock. The default is adaptive.
    pub timing: Timing,
    /// Which clocks the file holds. The default is the wall clock.
    pub clocks: Clocks,
    /// Recording stops before the file grows past this: 4 GiB by default, [`Options::MIN_MAX_BYTES`] at least.
    pub max_bytes: u64,
    /// Whether to read the processor's counter where it can be trusted, which is faster than the system's clock.
    pub hardware_counter: bool,
    /// The runtime's name, for the `vm` key of the file's summary.
    pub runtime: String,
    /// Facts for people, which `callreel info` shows.
    pub properties: Vec<(String, String)>,
    /// Told at once, with a sentence for the user, when events are lost. It must not block.
    pub on_loss: fn(&str),
}

impl Options {
    /// The smallest `max_bytes` that leaves room for events.
    pub const MIN_MAX_BYTES: u64 = 64 << 10;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            clocks: Clocks::default(),
            max_bytes: 4 << 30,
            hardware_counter: true,
            runtime: "callreel".to_owned(),
            properties: Vec::new(),
            on_loss: |_| {},
        }
    }
}
