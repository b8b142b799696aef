//! The flags that say what to record. Each has an agent option of the same name.

use callreel_control::{RecordOptions, parse_clocks, parse_max_size, parse_timing};
use callreel_model::note::Timing;
use callreel_model::{Clocks, Pattern};

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Trace only these, as in com.acme.**, com.acme.*Dao or com.acme.Order::total (repeatable)
    /// [default: every class but those of the boot and platform loaders]
    #[arg(long, value_name = "PATTERN")]
    include: Vec<Pattern>,
    /// Do not trace these, even if they are included (repeatable)
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<Pattern>,
    /// Do not trace bridges, nor methods with no call, loop, lock or throw, such as getters
    #[arg(long)]
    skip_trivial: bool,
    /// What to collect: trace is every call
    #[arg(long, value_parser = ["trace"], default_value = "trace")]
    mode: String,
    /// adaptive reads the clock for slow methods and interpolates tiny ones; exact reads it at every event
    #[arg(long, value_name = "adaptive|exact", value_parser = parse_timing, default_value = "adaptive")]
    timing: Timing,
    /// Always read the clock for these methods, if they are traced (repeatable)
    #[arg(long, value_name = "PATTERN")]
    time: Vec<Pattern>,
    /// Record elapsed time, each thread's CPU time, or both
    #[arg(long, value_name = "wall|cpu|dual", value_parser = parse_clocks, default_value = "wall")]
    clock: Clocks,
    /// Stop recording, and let the program go on, when a JVM's trace reaches this size
    #[arg(long, value_name = "SIZE", value_parser = parse_max_size, default_value = "4G")]
    max_size: u64,
}

impl From<RecordArgs> for RecordOptions {
    fn from(args: RecordArgs) -> Self {
        let RecordArgs { include, exclude, skip_trivial, mode: _, timing, time, clock, max_size } = args;
        Self { include, exclude, time, skip_trivial, timing, clocks: clock, max_bytes: max_size, ..Self::default() }
    }
}
