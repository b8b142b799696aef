//! The JDK's methods in which a thread waits without an event from the JVM. They get probes that note the wait.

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

pub fn are_in(class: &str) -> bool {
    METHODS.iter().any(|(listed, ..)| *listed == class)
}

/// As the probes take it.
pub fn id(class: &str, method: &MethodInfo<'_>) -> Option<u32> {
    let mut of_class = METHODS.iter().filter(|(listed, ..)| *listed == class);
    let (.., kind) = of_class.find(|(_, names, _)| names.contains(&&*method.name()))?;
    let is_for_job = FrameRole::of(class, &method.name()) == FrameRole::JobSource || method.is_named("accept");
    // Such an overload of `select` runs the program's code.
    (!method.descriptor().contains("Ljava/util/function/Consumer;"))
        .then_some(*kind as u32 | if is_for_job { FOR_JOB } else { 0 })
}
