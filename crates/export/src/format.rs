//! The formats, and the choices that some of them offer.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Art3,
    Art5,
    Perfetto,
    Chrome,
    Pprof,
    Firefox,
    Speedscope,
    Folded,
    Svg,
    Dot,
    Parquet,
}

impl Format {
    pub const ALL: [Self; 11] = [
        Self::Art3,
        Self::Art5,
        Self::Perfetto,
        Self::Chrome,
        Self::Pprof,
        Self::Firefox,
        Self::Speedscope,
        Self::Folded,
        Self::Svg,
        Self::Dot,
        Self::Parquet,
    ];

    /// As `--to` takes it.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What it is and what opens it.
    pub fn purpose(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Art3 => ("art3", "Android's classic method trace, for Android Studio and dmtracedump"),
            Self::Art5 => ("art5", "callreel's own format: to trim, merge or deobfuscate traces"),
            Self::Perfetto => ("perfetto", "a timeline for ui.perfetto.dev and its trace processor"),
            Self::Chrome => ("chrome", "a timeline as trace-event JSON, for chrome://tracing and many others"),
            Self::Pprof => ("pprof", "calls, times and allocations by stack, for go tool pprof"),
            Self::Firefox => ("firefox", "a timeline and call tree for profiler.firefox.com"),
            Self::Speedscope => ("speedscope", "a timeline and flame graph for speedscope"),
            Self::Folded => ("folded", "one stack a line, for flame graph tools"),
            Self::Svg => ("svg", "a flame graph with search and zoom, for any browser"),
            Self::Dot => ("dot", "a call graph, for Graphviz"),
            Self::Parquet => ("parquet", "one row for each call or method, for DuckDB, Spark and data frames"),
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Art3 | Self::Art5 | Self::Perfetto | Self::Pprof | Self::Parquet)
    }

    /// Whether [`Options::summed`] applies.
    pub fn can_be_summed(self) -> bool {
        self.is_timeline() || self == Self::Parquet
    }

    pub fn is_timeline(self) -> bool {
        matches!(self, Self::Perfetto | Self::Chrome | Self::Firefox | Self::Speedscope)
    }
}

/// What a flame graph's widths stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Time,
    Calls,
    /// Those allocated.
    Bytes,
    Objects,
}

impl Weight {
    pub(crate) fn is_of_allocations(self) -> bool {
        matches!(self, Self::Bytes | Self::Objects)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub format: Format,
    /// For timelines: one slice for each stack, instead of one for each call. For parquet: one row for each method.
    pub summed: bool,
    /// For outputs that sum by stack: keep threads of different names apart.
    pub by_thread: bool,
    /// For folded and svg. `None` is time, or bytes if there are allocations and no calls.
    pub weight: Option<Weight>,
    /// For dot: how many methods to draw.
    pub top: usize,
    /// Whether more than one trace will be added.
    pub merges: bool,
}

impl Options {
    /// Whether it writes single calls at their real times, from which idle time cannot be taken out.
    pub fn keeps_idle_time(&self) -> bool {
        matches!(self.format, Format::Art3 | Format::Art5) || self.format.can_be_summed() && !self.summed
    }

    pub fn new(format: Format) -> Self {
        Self { format, summed: false, by_thread: false, weight: None, top: 40, merges: false }
    }
}
