//! The parts of one event: what happened, on which thread, and when.

/// A thread's number in a trace file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// What an event did to its thread's stack. The values are ART's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Action {
    Enter = 0,
    Return = 1,
    /// An exit by exception.
    Unwind = 2,
    /// A value that no known writer uses.
    Unknown = 3,
}

impl Action {
    /// The action in the low two bits of `word`.
    #[inline]
    pub fn from_low_bits(word: u64) -> Self {
        match word & 3 {
            0 => Self::Enter,
            1 => Self::Return,
            2 => Self::Unwind,
            _ => Self::Unknown,
        }
    }
}

/// Which clocks a trace holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clocks {
    /// Elapsed time.
    #[default]
    Wall,
    /// The time that each thread spent on a processor.
    Cpu,
    /// Both.
    Dual,
}

impl Clocks {
    /// As in options and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wall => "wall",
            Self::Cpu => "cpu",
            Self::Dual => "dual",
        }
    }

    /// The name of each single clock, as JSON lists them.
    pub fn names(self) -> Vec<&'static str> {
        if self == Self::Dual { vec![Self::Wall.name(), Self::Cpu.name()] } else { vec![self.name()] }
    }

    pub fn has_wall(self) -> bool {
        self != Self::Cpu
    }

    pub fn has_cpu(self) -> bool {
        self != Self::Wall
    }
}

/// A moment on both clocks. A clock that was not recorded reads zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// Since the trace began.
    pub wall_ns: u64,
    /// Since the thread's first event.
    pub cpu_ns: u64,
}

impl Times {
    /// The time from `earlier` to this moment.
    #[inline]
    pub fn since(self, earlier: Self) -> Self {
        Self { wall_ns: self.wall_ns.wrapping_sub(earlier.wall_ns), cpu_ns: self.cpu_ns.wrapping_sub(earlier.cpu_ns) }
    }

    /// Adds a duration. Like [`Self::since`] it wraps, so a running total may dip below zero and come back.
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { wall_ns: self.wall_ns.wrapping_add(other.wall_ns), cpu_ns: self.cpu_ns.wrapping_add(other.cpu_ns) }
    }

    /// Wall time if `clocks` has it, and thread CPU time if not.
    #[inline]
    pub fn main_ns(self, clocks: Clocks) -> u64 {
        if clocks.has_wall() { self.wall_ns } else { self.cpu_ns }
    }
}

/// A stretch of wall time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start_ns: u64,
    pub duration_ns: u64,
}

impl Span {
    pub fn end_ns(self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }

    pub fn between(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, duration_ns: end_ns.saturating_sub(start_ns) }
    }

    /// The ends of a wait may share their times with events, and this does not.
    pub fn middle_ns(self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns / 2)
    }
}
