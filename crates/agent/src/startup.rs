//! What the agent does when the JVM loads it, starts, and ends.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use callreel_control::{Destination, RecordOptions};
use callreel_recorder::raw::spawn_without_signals;

use crate::agent::Agent;
use crate::calls::CallProbes;
use crate::error::{Context, Result};
use crate::feature::Features;
use crate::jvm::{self, CurrentThread, HotSpot, Jni};
use crate::lifecycle::{Ending, Lifecycle};
use crate::recording::Outlet;
use crate::server;
use crate::stderr::warn;

pub const NOT_RECORDED: &str = "this JVM is not recorded";
/// How long an exiting JVM waits for a request that is under way.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// An AOT cache would lack each class that gets probes, and without some of the JDK's its assembly crashes.
pub fn record_from_launch(agent: &'static Agent, options: RecordOptions) -> Result<()> {
    const REASON: &str = "it trains an AOT cache, which probes would spoil. Record another run, or use --mode sample";
    let hotspot = (agent.jvmti.java_version() >= 24).then(|| HotSpot::open(agent.jvmti)).flatten();
    let aot_mode = hotspot.and_then(|hotspot| hotspot.text_flag(b"AOTMode\0"));
    match (aot_mode.as_ref(), &options.output) {
        // It runs no program.
        (Some(b"create"), _) => Ok(()),
        (Some(b"record"), Destination::Session(folder)) if options.changes_classes() => {
            if let Some((receipt, _)) = options.join(folder)? {
                receipt.fail(REASON);
            }
            Ok(())
        }
        (Some(b"record"), _) if options.changes_classes() => Err(REASON).context(NOT_RECORDED),
        _ => record(agent, None, options),
    }
}

/// Starts the recording that the agent's own options ask for. With no `jni`, the JVM has yet to start.
pub fn record(agent: &'static Agent, jni: Option<Jni<'_>>, options: RecordOptions) -> Result<()> {
    let mut lifecycle = Lifecycle::lock();
    if lifecycle.is_active() {
        return Err("the agent was given twice, and only its first options count".into());
    }
    let Some((output, receipt)) = Outlet::of(&options).context(NOT_RECORDED)? else { return Ok(()) };
    let started = match jni {
        Some(jni) => lifecycle.start(agent, jni, options, output),
        None => lifecycle.start_before_jvm(agent, options, output, receipt),
    };
    started.context(NOT_RECORDED)
}

/// The JVM can now run Java code, and the program has not begun.
pub fn on_vm_init(agent: &'static Agent, jni: Jni<'_>) {
    let mut lifecycle = Lifecycle::lock();
    let is_idle = !lifecycle.is_active();
    lifecycle.follow_jvm_start(jni);
    // A recording does without the socket.
    if let Err(error) = server::listen(agent)
        && is_idle
    {
        warn(error);
    }
}

pub fn on_vm_death(jni: Jni<'_>, exiting_thread: Option<CurrentThread>) {
    jvm::refuse_own_threads();
    server::close();
    if let Some((probes, thread)) = CallProbes::get().zip(exiting_thread) {
        probes.threads.with_recorder(probes, jni, thread, |recorder| recorder.checkpoint());
    }
    stop_for_exit(jni);
    jvm::see_own_threads_out();
}

/// The process can exit without the JVM's own end, as when the heap is too full for that.
pub fn on_process_exit() {
    if Features::current().is_none() || jvm::is_exiting() {
        return;
    }
    server::close();
    // This thread may have crashed while it held a lock of ours.
    let (running, finished) = mpsc::channel::<()>();
    let _ = spawn_without_signals("callreel exit", move || {
        if let Some(mut lifecycle) = Lifecycle::try_lock() {
            lifecycle.finish_without_jvm();
        }
        drop(running);
    });
    let _ = finished.recv_timeout(2 * EXIT_PATIENCE);
}

fn stop_for_exit(jni: Jni<'_>) {
    // The request may be waiting for a lock that the exiting thread holds.
    let asked = Instant::now();
    while asked.elapsed() < EXIT_PATIENCE {
        match Lifecycle::try_lock() {
            Some(mut lifecycle) => return drop(lifecycle.stop(jni, Ending::JvmExits)),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    if let Some(features) = Features::current() {
        features.finish_files();
    }
}
