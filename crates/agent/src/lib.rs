//! The JVMTI agent: adds probes to classes as they load, and feeds a recorder. Internal to callreel, but for its
//! options, which `callreel-control` defines.
//!
//! The JVM calls into `jvm`, which holds all calls to and from it and hands each event to the safe code in `agent`.

mod agent;
mod classes;
mod jvm;
mod near_names;
mod probe;
mod selection;
mod threads;
mod untraceable;

use std::io::Write;

/// `eprintln!` would panic if the program has closed stderr.
fn warn(message: &str) {
    let _ = std::io::stderr().write_all(format!("callreel: {message}\n").as_bytes());
}
