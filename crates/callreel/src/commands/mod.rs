//! One module for each command, with its `Args` and a `run` that returns the exit status.

mod agent;
mod calls;
mod check;
mod completions;
mod convert;
mod ctl;
mod demo;
mod diff;
mod doctor;
mod dump;
mod explain;
pub mod groups;
mod heap;
mod info;
mod jar;
mod man;
mod ps;
mod query;
mod record;
pub mod report;
mod save_rings;
mod serve;
mod view;
mod watch;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record the Java compiler at work and show the report
    Demo(demo::Args),
    /// Record the JVMs that a command starts, or one that is running
    Record(record::Args),
    /// Start, stop, pause or ask about the recording in a running JVM
    Ctl(ctl::Args),
    /// Print calls as they end, with their arguments and results
    Watch(watch::Args),
    /// List the JVMs that are running
    Ps(ps::Args),
    /// Count objects, take heap dumps, and find what holds the memory
    Heap(heap::Args),
    /// Print the path of the agent's library, for -agentpath
    Agent(agent::Args),
    /// Write the Java API, with which a program records itself
    Jar(jar::Args),
    /// Say what a trace holds, and what it lacks
    Info(info::Args),
    /// Show tables of methods, requests, SQL, locks and more
    Report(report::Args),
    /// Say in words where the time went, or why one call was slow
    Explain(explain::Args),
    /// List single calls, with their requests, statements and values
    Calls(calls::Args),
    /// Compare two traces, and name the changes that caused the rest
    Diff(diff::Args),
    /// Fail if calls have grown beyond a baseline, for CI
    Check(check::Args),
    /// Print a trace's events, one a line
    Dump(dump::Args),
    /// Write traces in another tool's format
    Convert(convert::Args),
    /// Run SQL over a trace's calls, methods and threads
    Query(query::Args),
    /// Open a trace, a heap dump or a running JVM in the browser
    View(Box<view::Args>),
    /// Serve a trace, a heap dump or a running JVM to Dart DevTools
    Serve(serve::Args),
    /// Say what works on this machine, and how to fix what does not
    Doctor(doctor::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Print the man page, or write one for each command
    Man(man::Args),
    #[command(hide = true)]
    SaveRings(save_rings::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Record(args) => record::run(args),
            Self::Ctl(args) => ctl::run(args),
            Self::Watch(args) => watch::run(args),
            Self::Ps(args) => ps::run(args),
            Self::Heap(args) => heap::run(args),
            Self::Agent(args) => agent::run(args),
            Self::Jar(args) => jar::run(args),
            Self::Info(args) => info::run(args),
            Self::Report(args) => report::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Calls(args) => calls::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Check(args) => check::run(args),
            Self::Dump(args) => dump::run(args),
            Self::Convert(args) => convert::run(args),
            Self::Query(args) => query::run(args),
            Self::View(args) => view::run(*args),
            Self::Serve(args) => serve::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
            Self::SaveRings(args) => save_rings::run(args),
        }
    }
}
