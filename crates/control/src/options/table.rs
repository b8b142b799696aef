//! Every option of a recording.

use callreel_model::note::Timing;

use super::RecordOptions;
use super::combination::{GivenOptions, default_interval, implied_mode};
use super::values::{
    BadValue, duration_text, overhead_text, parse_alloc, parse_alloc_sample, parse_buffer_size, parse_clocks,
    parse_duration, parse_interval, parse_keep, parse_max_size, parse_mode, parse_on_or_off, parse_overhead,
    parse_timing, parse_watch_depth, size_text,
};

pub struct OptionRow {
    /// Of both the flag and the agent's option.
    pub name: &'static str,
    pub takes: Takes,
    pub help: &'static str,
    /// False for an option that only the agent has.
    pub is_flag: bool,
    /// The runtimes that take it, besides the JVM.
    also_for: &'static [Runtime],
    /// A switch gets an empty value.
    pub set: fn(&mut GivenOptions, &str) -> Result<(), BadValue>,
    /// Its values, unless they are the default.
    pub(super) get: fn(&RecordOptions) -> Vec<String>,
}

/// The text is what the help shows in place of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One(&'static str),
    /// It can be repeated. Its values are names, which the agent's text form percent-encodes.
    Many(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Android,
    Dart,
}

const JVM_ONLY: &[Runtime] = &[];
const EVERY_RUNTIME: &[Runtime] = &[Runtime::Android, Runtime::Dart];

pub const OPTIONS: &[OptionRow] = &[
    OptionRow {
        name: "include",
        takes: Takes::Many("PATTERN"),
        help: "Trace only these, as in com.acme.**, com.acme.*Dao or com.acme.Order::total (repeatable) \
               [default: every class but those of the boot and platform loaders]",
        is_flag: true,
        also_for: &[Runtime::Dart],
        set: |given, text| push(&mut given.rest.include, text.parse()?),
        get: |options| texts(&options.include),
    },
    OptionRow {
        name: "exclude",
        takes: Takes::Many("PATTERN"),
        help: "Do not trace these, even if they are included (repeatable)",
        is_flag: true,
        also_for: &[Runtime::Dart],
        set: |given, text| push(&mut given.rest.exclude, text.parse()?),
        get: |options| texts(&options.exclude),
    },
    OptionRow {
        name: "time",
        takes: Takes::Many("PATTERN"),
        help: "Keep every call of these methods on the timeline, and always read the clock for them (repeatable)",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| push(&mut given.rest.time, text.parse()?),
        get: |options| texts(&options.time),
    },
    OptionRow {
        name: "skip-trivial",
        takes: Takes::Nothing,
        help: "Do not trace bridges, nor methods with no call, loop, lock or throw, such as getters",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, _| store(&mut given.rest.skip_trivial, true),
        get: |options| only_if(options.skip_trivial, ""),
    },
    OptionRow {
        name: "mode",
        takes: Takes::One("auto|trace|sample|count|none"),
        help: "auto traces calls, but only counts and samples the hot short ones; trace puts every call on the \
               timeline; sample takes stacks; count counts calls by caller; none records no calls \
               [default: auto, or none if only allocations or compiled code are asked for]",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, text| store(&mut given.mode, parse_mode(text)?),
        get: |options| {
            let implied = implied_mode(options, options.timing != Timing::default());
            only_if(options.mode != implied, options.mode.name())
        },
    },
    OptionRow {
        name: "interval",
        takes: Takes::One("TIME"),
        help: "The time between two samples [default: 5ms, or 1ms with --mode sample]",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, text| store(&mut given.interval, parse_interval(text)?),
        get: |options| {
            let is_chosen = options.takes_samples() && options.interval != default_interval(options.mode);
            only_if(is_chosen, duration_text(options.interval))
        },
    },
    OptionRow {
        name: "timing",
        takes: Takes::One("adaptive|exact"),
        help: "adaptive reads the clock for slow methods and interpolates tiny ones; exact reads it at every event \
               [implies --mode trace] [default: adaptive]",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, text| store(&mut given.timing, parse_timing(text)?),
        get: |options| only_if(options.timing != defaults().timing, options.timing.name()),
    },
    OptionRow {
        name: "clock",
        takes: Takes::One("wall|cpu|dual"),
        help: "Record elapsed time, each thread's CPU time, or both [default: wall]",
        is_flag: true,
        also_for: &[Runtime::Android],
        set: |given, text| store(&mut given.rest.clocks, parse_clocks(text)?),
        get: |options| only_if(options.clocks != defaults().clocks, options.clocks.name()),
    },
    OptionRow {
        name: "max-size",
        takes: Takes::One("SIZE"),
        help: "Stop recording, and let the program go on, when a JVM's trace reaches this size [default: 4G]",
        is_flag: true,
        also_for: &[Runtime::Dart],
        set: |given, text| store(&mut given.rest.max_bytes, parse_max_size(text)?),
        get: |options| only_if(options.max_bytes != defaults().max_bytes, size_text(options.max_bytes)),
    },
    OptionRow {
        name: "buffer",
        takes: Takes::One("SIZE"),
        help: "Keep the first events, and stop when they fill this size",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, text| store(&mut given.rest.buffer, parse_buffer_size(text)?),
        get: |options| texts(options.buffer.map(size_text)),
    },
    OptionRow {
        name: "ring",
        takes: Takes::One("SIZE"),
        help: "Keep only the latest events of this size, for the output and for snapshots",
        is_flag: true,
        also_for: &[Runtime::Dart],
        set: |given, text| store(&mut given.rest.ring, parse_buffer_size(text)?),
        get: |options| texts(options.ring.map(size_text)),
    },
    OptionRow {
        name: "when",
        takes: Takes::Many("RULE"),
        help: "Save the ring as NAME-1.trace, NAME-2.trace and so on when a call is slow, throws or meets a condition: \
               'PATTERN>250ms', 'PATTERN throws[ CLASS]' or 'PATTERN if CONDITION' (repeatable) [implies --ring 64M]",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| push(&mut given.rest.when, text.parse()?),
        get: |options| texts(&options.when),
    },
    OptionRow {
        name: "keep",
        takes: Takes::One("N"),
        help: "How many files --when may save [default: 10]",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.keep, parse_keep(text)?),
        get: |options| only_if(!options.when.is_empty() && options.keep != defaults().keep, options.keep),
    },
    OptionRow {
        name: "watch",
        takes: Takes::Many("RULE"),
        help: "Capture the arguments and the result of these calls: 'PATTERN' or 'PATTERN if CONDITION', as in \
               'com.acme.Api::order if arg0 == 42' (repeatable). Order.java:42 captures the variables at that \
               line. The trace is then private to its owner",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| push(&mut given.rest.watch, text.parse()?),
        get: |options| texts(&options.watch),
    },
    OptionRow {
        name: "watch-depth",
        takes: Takes::One("N"),
        help: "How many levels of fields --watch follows [default: 2]",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.rest.watch_depth, parse_watch_depth(text)?),
        get: |options| only_if(options.watch_depth != defaults().watch_depth, options.watch_depth),
    },
    OptionRow {
        name: "hand-over-calls",
        takes: Takes::Nothing,
        help: "keep the captured calls for `callreel watch`, and out of the trace",
        is_flag: false,
        also_for: JVM_ONLY,
        set: |given, _| store(&mut given.rest.hands_over_calls, true),
        get: |options| only_if(options.hands_over_calls, ""),
    },
    OptionRow {
        name: "no-labels",
        takes: Takes::Nothing,
        help: "Do not note which HTTP request, SQL statement or test calls were for",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, _| store(&mut given.rest.labels, false),
        get: |options| only_if(!options.labels, ""),
    },
    OptionRow {
        name: "no-hand-offs",
        takes: Takes::Nothing,
        help: "Do not follow work from the thread that hands it over to the one that runs it",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, _| store(&mut given.rest.hand_offs, false),
        get: |options| only_if(!options.hand_offs, ""),
    },
    OptionRow {
        name: "raw-values",
        takes: Takes::Nothing,
        help: "Also keep URLs as they were sent, SQL's literals and bound values, and exceptions' messages. The trace \
               is then private to its owner",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, _| store(&mut given.rest.raw_values, true),
        get: |options| only_if(options.raw_values, ""),
    },
    OptionRow {
        name: "max-overhead",
        takes: Takes::One("PERCENT"),
        help: "Keep the cost of recording under this, as in 5%, by counting more methods and if need be dropping the hottest",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.rest.max_overhead, parse_overhead(text)?),
        get: |options| texts(options.max_overhead.map(overhead_text)),
    },
    OptionRow {
        name: "alloc",
        takes: Takes::Many("CLASS"),
        help: "Record each allocation of these classes with its stack, as in com.acme.Order or 'byte[]' (repeatable)",
        is_flag: true,
        also_for: EVERY_RUNTIME,
        set: |given, text| push(&mut given.rest.alloc, parse_alloc(text)?),
        get: |options| texts(&options.alloc),
    },
    OptionRow {
        name: "count-allocs",
        takes: Takes::Nothing,
        help: "Count all allocations by class",
        is_flag: true,
        also_for: &[Runtime::Android],
        set: |given, _| store(&mut given.rest.count_allocs, true),
        get: |options| only_if(options.count_allocs, ""),
    },
    OptionRow {
        name: "alloc-sample",
        takes: Takes::One("SIZE"),
        help: "Sample allocations of all classes, one for about this many bytes, as in 512K",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.rest.alloc_sample, parse_alloc_sample(text)?),
        get: |options| texts(options.alloc_sample.map(size_text)),
    },
    OptionRow {
        name: "live",
        takes: Takes::Nothing,
        help: "With --alloc or --alloc-sample: find which of those objects are still reachable at the end",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, _| store(&mut given.rest.live, true),
        get: |options| only_if(options.live, ""),
    },
    OptionRow {
        name: "jit",
        takes: Takes::Nothing,
        help: "Record the code that the JIT compiles",
        is_flag: true,
        also_for: JVM_ONLY,
        set: |given, _| store(&mut given.rest.jit, true),
        get: |options| only_if(options.jit, ""),
    },
    OptionRow {
        name: "debug",
        takes: Takes::One("TIME"),
        help: "let `callreel serve --debug` set breakpoints, which stop a thread for at most this long",
        is_flag: false,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.rest.debug, parse_duration(text)?),
        get: |options| texts(options.debug.map(duration_text)),
    },
    OptionRow {
        name: "counter",
        takes: Takes::One("on|off"),
        help: "whether the processor's counter may serve as the clock [default: on]",
        is_flag: false,
        also_for: JVM_ONLY,
        set: |given, text| store(&mut given.rest.hardware_counter, parse_on_or_off(text)?),
        get: |options| only_if(!options.hardware_counter, "off"),
    },
];

impl OptionRow {
    /// As the agent takes it, such as `ring=SIZE`.
    pub fn usage(&self) -> String {
        match self.takes {
            Takes::Nothing => self.name.to_owned(),
            Takes::One(value) | Takes::Many(value) => format!("{}={value}", self.name),
        }
    }
}

impl RecordOptions {
    /// The name of an option that is set, and that `runtime` cannot honour.
    pub fn refused_by(&self, runtime: Runtime) -> Option<&'static str> {
        // From the end, since an option comes after those that it implies.
        let is_refused = |row: &&OptionRow| !row.also_for.contains(&runtime) && !(row.get)(self).is_empty();
        OPTIONS.iter().rfind(is_refused).map(|row| row.name)
    }
}

fn defaults() -> RecordOptions {
    RecordOptions::default()
}

fn store<T>(field: &mut T, value: impl Into<T>) -> Result<(), BadValue> {
    *field = value.into();
    Ok(())
}

fn push<T>(list: &mut Vec<T>, value: T) -> Result<(), BadValue> {
    list.push(value);
    Ok(())
}

fn texts(values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

fn only_if(is_set: bool, value: impl ToString) -> Vec<String> {
    texts(is_set.then_some(value))
}
