//! The flags that say what to record. Each has an agent option of the same name.

use std::time::Duration;

use anyhow::ensure;
use callreel_control::{
    Conflict, GivenOptions, RecordOptions, Trigger, live_clocks, parse_alloc, parse_alloc_sample, parse_buffer_size,
    parse_clocks, parse_interval, parse_keep, parse_max_size, parse_mode, parse_overhead, parse_timing,
};
use callreel_model::note::{Mode, Timing};
use callreel_model::{Clocks, Pattern};

#[derive(clap::Args)]
pub struct RecordArgs {
    #[command(flatten)]
    rest: RecordArgsButClock,
    /// Record elapsed time, each thread's CPU time, or both
    #[arg(long, value_name = "wall|cpu|dual", value_parser = parse_clocks, default_value = "wall")]
    clock: Clocks,
}

// Commands that both record and read have the readers' --clock.
#[derive(clap::Args)]
pub struct RecordArgsButClock {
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
    /// auto traces calls, but only counts and samples the hot short ones; trace puts every call on the timeline; sample
    /// takes stacks; count counts calls by caller; none records no calls [default: auto, or none if only allocations or compiled code are asked for]
    #[arg(long, value_name = "auto|trace|sample|count|none", value_parser = parse_mode)]
    mode: Option<Mode>,
    /// The time between two samples [default: 5ms, or 1ms with --mode sample]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    interval: Option<Duration>,
    /// adaptive reads the clock for slow methods and interpolates tiny ones; exact reads it at every event
    /// [implies --mode trace] [default: adaptive]
    #[arg(long, value_name = "adaptive|exact", value_parser = parse_timing)]
    timing: Option<Timing>,
    /// Keep every call of these methods on the timeline, and always read the clock for them (repeatable)
    #[arg(long, value_name = "PATTERN")]
    time: Vec<Pattern>,
    /// Stop recording, and let the program go on, when a JVM's trace reaches this size
    #[arg(long, value_name = "SIZE", value_parser = parse_max_size, default_value = "4G")]
    max_size: u64,
    /// Keep the first events, and stop when they fill this size
    #[arg(long, value_name = "SIZE", value_parser = parse_buffer_size)]
    buffer: Option<u64>,
    /// Keep only the latest events of this size, in memory, and write them at the end or for a snapshot
    #[arg(long, value_name = "SIZE", value_parser = parse_buffer_size)]
    ring: Option<u64>,
    /// Save the ring as NAME-1.trace, NAME-2.trace and so on when a call is slow or throws: 'PATTERN>250ms' or
    /// 'PATTERN throws' (repeatable) [implies --ring 64M]
    #[arg(long, value_name = "RULE")]
    when: Vec<Trigger>,
    /// How many files --when may save [default: 10]
    #[arg(long, value_name = "N", value_parser = parse_keep)]
    keep: Option<u32>,
    /// Count more methods, and at last leave out the hottest, until recording costs no more than this, as in 5%
    #[arg(long, value_name = "PERCENT", value_parser = parse_overhead)]
    max_overhead: Option<f64>,
    /// Record each allocation of these classes with its stack, as in com.acme.Order or 'byte[]' (repeatable)
    #[arg(long, value_name = "CLASS", value_parser = parse_alloc)]
    alloc: Vec<String>,
    /// Count all allocations by class
    #[arg(long)]
    count_allocs: bool,
    /// Sample allocations of all classes, one for about this many bytes, as in 512K
    #[arg(long, value_name = "SIZE", value_parser = parse_alloc_sample)]
    alloc_sample: Option<u64>,
    /// Record the code that the JIT compiles
    #[arg(long)]
    jit: bool,
}

impl RecordArgs {
    pub fn given_interval(&self) -> Option<Duration> {
        self.rest.interval
    }

    /// For a target that has a default mode of its own.
    pub fn options_with_default(mut self, mode: Mode) -> Result<RecordOptions, Conflict> {
        self.rest.mode.get_or_insert(mode);
        self.options()
    }

    /// Fails if the flags do not go together.
    pub fn options(self) -> Result<RecordOptions, Conflict> {
        self.rest.given(self.clock).resolve()
    }

    /// For an Android app, whose runtime cannot count.
    pub fn options_for_android(self) -> Result<RecordOptions, Conflict> {
        self.rest.given(self.clock).tracing_by_default().resolve()
    }
}

impl RecordArgsButClock {
    pub fn given_interval(&self) -> Option<Duration> {
        self.interval
    }

    /// For a recording that is read while it runs. Unless told what to do with calls, it has the `usual` mode and keeps
    /// JIT code.
    pub fn live_options(mut self, usual: Mode, clocks: Option<Clocks>) -> anyhow::Result<RecordOptions> {
        if self.mode.is_none() && self.timing.is_none() && self.include.is_empty() && self.max_overhead.is_none() {
            (self.mode, self.jit) = (Some(usual), true);
        }
        let clocks = clocks.unwrap_or(self.mode.map(live_clocks).unwrap_or_default());
        let options = self.given(clocks).resolve()?;
        ensure!(options.when.is_empty(), "--when saves files, which only `record` and `ctl` do");
        Ok(options)
    }

    fn given(self, clocks: Clocks) -> GivenOptions {
        let rest = RecordOptions {
            include: self.include,
            exclude: self.exclude,
            time: self.time,
            skip_trivial: self.skip_trivial,
            clocks,
            max_bytes: self.max_size,
            buffer: self.buffer,
            ring: self.ring,
            when: self.when,
            max_overhead: self.max_overhead,
            alloc: self.alloc,
            count_allocs: self.count_allocs,
            alloc_sample: self.alloc_sample,
            jit: self.jit,
            ..RecordOptions::default()
        };
        GivenOptions { mode: self.mode, interval: self.interval, timing: self.timing, keep: self.keep, rest }
    }
}
