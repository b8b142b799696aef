//! Records a real Dart VM: its CPU samples, and the allocations of chosen classes.
//!
//! The VM keeps both in one ring that overwrites silently, so `session.rs` polls each isolate, `ring.rs` follows
//! how fast the ring turns, and `cursor.rs` makes sure that each sample is taken once and notices when it was too fast.

mod address;
mod connection;
mod cursor;
mod flags;
mod isolate;
mod names;
mod replies;
mod ring;
mod session;
mod shortfalls;
mod traced_classes;
mod writer;

use std::fs::File;
use std::io;
use std::time::Duration;

use callreel_model::Pattern;
use callreel_model::note::Sampling;

pub use address::Address;
use connection::Connection;
use session::Session;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// False records allocations alone.
    pub keeps_samples: bool,
    /// `None` leaves the VM's period as it is.
    pub interval: Option<Duration>,
    /// The frames to keep. With none, all.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// Matched against the names of classes, both with and without their library.
    pub alloc: Vec<Pattern>,
    pub max_bytes: u64,
    pub buffer: Option<u64>,
    pub ring: Option<u64>,
}

/// Who a recording runs for.
pub trait User {
    fn wants_the_end(&self) -> bool;
    /// The sentence may quote the VM, so it needs escaping.
    fn tell(&self, sentence: &str);
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub isolates: u64,
    pub sampling: Sampling,
    pub allocations: u64,
    pub bytes: u64,
    pub losses: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "{text:?} is not the address of a Dart VM service: {problem}. \
         Give the one that `dart --observe` prints, such as http://127.0.0.1:8181/TOKEN=/"
    )]
    Address { text: String, problem: &'static str },
    #[error("cannot connect to {host}: {problem}")]
    Connect { host: String, problem: String },
    #[error("the Dart VM has closed the connection")]
    Closed,
    #[error("the connection to the Dart VM failed: {0}")]
    Broken(String),
    #[error("the Dart VM did not answer {0} in time")]
    Silent(&'static str),
    #[error("the Dart VM refused {method}: {reason}")]
    Refused { method: &'static str, reason: String },
    #[error("the Dart VM's reply to {method} makes no sense: {problem}")]
    Malformed { method: &'static str, problem: String },
    #[error("the Dart VM's profiler is off and cannot be switched on ({0}). Start the program with `dart --observe`")]
    ProfilerOff(String),
    #[error("cannot write the trace: {0}")]
    Output(#[from] io::Error),
}

/// A VM that has answered, and whose profiler runs. Dropping it puts back the flags that were changed.
pub struct Vm {
    connection: Connection,
    about: replies::Vm,
    flags: flags::Profiler,
    options: Options,
}

impl Vm {
    pub fn connect(address: &Address, options: Options, user: &dyn User) -> Result<Self, ClientError> {
        let mut connection = Connection::open(address)?;
        // Before the list of isolates, so that none can start unseen in between.
        for stream in ["Isolate", "Debug"] {
            connection.call::<replies::Ignored>("streamListen", serde_json::json!({"streamId": stream}))?;
        }
        let about = connection.call("getVM", serde_json::json!({}))?;
        let flags = flags::Profiler::read(&mut connection)?;
        let mut vm = Self { connection, about, flags, options };
        vm.flags.start(&mut vm.connection, vm.options.interval, user)?;
        Ok(vm)
    }

    pub fn pid(&self) -> u32 {
        self.about.pid
    }

    /// Returns when the user wants it, the program ends or the output is full.
    pub fn record(mut self, output: File, user: &dyn User) -> Result<Summary, ClientError> {
        Session::start(&mut self, output, user)?.run()
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.flags.restore(&mut self.connection);
    }
}
