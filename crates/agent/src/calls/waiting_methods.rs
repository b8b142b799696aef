//! The JDK's methods in which a thread waits without an event from the JVM. They get probes that note the wait.

use callreel_control::RecordOptions;
use callreel_model::note::Mode;
use callreel_model::note::WaitKind::{self, Io, Park, Sleep};
use callreel_model::waiting::FrameRole;
use callreel_rewrite::MethodInfo;

use crate::probe::FOR_JOB;

/// A name covers all its overloads. No one JDK has all of them.
const METHODS: [(&str, &[&str], WaitKind); 15] = [
    ("java.lang.VirtualThread", &["park", "parkNanos"], Park),
    ("java.lang.VirtualThread", &["sleepNanos"], Sleep),
    ("java.net.SocketInputStream", &["socketRead"], Io),
    ("java.net.SocketOutputStream", &["socketWrite"], Io),
    ("java.net.AbstractPlainSocketImpl", &["accept", "doConnect"], Io),
    ("sun.nio.ch.NioSocketImpl", &["implRead", "implWrite", "accept", "connect"], Io),
    (
        "sun.nio.ch.SocketChannelImpl",
        &["read", "write", "connect", "blockingRead", "blockingWriteFully", "blockingConnect"],
        Io,
    ),
    ("sun.nio.ch.ServerSocketChannelImpl", &["accept", "blockingAccept"], Io),
    ("sun.nio.ch.DatagramChannelImpl", &["read", "receive", "blockingReceive"], Io),
    ("sun.nio.ch.SelectorImpl", &["select"], Io),
    ("java.io.FileInputStream", &["read"], Io),
    ("java.io.FileOutputStream", &["write"], Io),
    ("java.io.RandomAccessFile", &["read", "write"], Io),
    ("java.io.FileDescriptor", &["sync"], Io),
    ("sun.nio.ch.FileChannelImpl", &["read", "write", "force"], Io),
];

/// Which of them get probes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitProbes {
    All,
    /// Those that tell a background thread from one that works for the test which started it.
    OfBackgroundThreads,
    None,
}

impl WaitProbes {
    pub fn of(options: &RecordOptions) -> Self {
        if options.mode.traces_calls() {
            Self::All
        } else if options.mode == Mode::Count && options.labels && options.hand_offs {
            Self::OfBackgroundThreads
        } else {
            Self::None
        }
    }

    fn covers(self, class: &str, name: &str, kind: WaitKind) -> bool {
        self == Self::All || self == Self::OfBackgroundThreads && (kind != Io || is_for_job(class, name))
    }

    pub fn are_in(self, class: &str) -> bool {
        let mut of_class = METHODS.iter().filter(|(listed, ..)| *listed == class);
        of_class.any(|(_, names, kind)| names.iter().any(|name| self.covers(class, name, *kind)))
    }

    /// As the probes take it.
    pub fn id(self, class: &str, method: &MethodInfo<'_>) -> Option<u32> {
        let mut of_class = METHODS.iter().filter(|(listed, ..)| *listed == class);
        let &(.., kind) = of_class.find(|(_, names, _)| names.contains(&&*method.name()))?;
        // Such an overload of `select` runs the program's code.
        let runs_program = method.descriptor().contains("Ljava/util/function/Consumer;");
        (self.covers(class, &method.name(), kind) && !runs_program)
            .then(|| kind as u32 | if is_for_job(class, &method.name()) { FOR_JOB } else { 0 })
    }
}

fn is_for_job(class: &str, name: &str) -> bool {
    FrameRole::of(class, name) == FrameRole::JobSource || name == "accept"
}
