//! The JVMTI agent: adds probes to classes as they load, and feeds a recorder. Internal to callreel, but for its
//! options, which `callreel-control` defines.
//!
//! The JVM calls into `jvm`, which holds all calls to and from it and hands each event to the safe code beside it. The
//! `agent` lasts as long as the JVM. Each `recording` lasts from a start to a stop, which `lifecycle` carries out.

mod agent;
mod allocations;
mod classes;
mod collector;
mod constructors;
mod counting;
mod heap;
mod housekeeping;
mod inherited;
mod java_api;
mod jit;
mod jvm;
mod lifecycle;
mod methods;
mod near_names;
mod outlet;
mod overhead;
mod probe;
mod recording;
mod requests;
mod retransform;
mod sampling;
mod saver;
mod selection;
mod server;
mod thread_ids;
mod threads;
mod untraceable;
mod waiting_methods;

use std::io::Write;

/// Unlike `eprintln!`, it does not panic if stderr is closed, nor hang if it is a pipe that no one reads.
fn warn(message: &str) {
    const PATIENCE_MS: i32 = 200;
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, as the count says.
    if unsafe { libc::poll(&mut stderr, 1, PATIENCE_MS) } != 1 {
        return;
    }
    let _ = std::io::stderr().write_all(format!("callreel: {message}\n").as_bytes());
}
