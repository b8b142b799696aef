//! Answers the command line and the Java API.

use std::fs::File;

use callreel_control::{Question, Reply, Request, State};
use callreel_recorder::raw::lock;

use crate::agent::Agent;
use crate::jvm::{self, Jni};
use crate::lifecycle::{Active, Ending, Lifecycle};
use crate::{dry_run, heap};

const NOTHING_RUNS: &str = "nothing is being recorded";
const HAS_STOPPED: &str = "the recording has stopped by itself";

/// Holding the lifecycle has requests carried out one at a time.
pub fn answer_holding(lifecycle: &mut Lifecycle, agent: &'static Agent, jni: Jni<'_>, request: Request) -> Reply {
    let status = lifecycle.status();
    let unchanged = |reason: &str| Reply::Unchanged { reason: reason.to_owned(), status: status.clone() };
    let ending = |request: &Request| if matches!(request, Request::Abort) { Ending::Abort } else { Ending::Stop };
    let done = match (request, lifecycle.active(), status.state) {
        (Request::Status, ..) => Ok(()),
        (Request::Start { .. }, None, _) if jvm::is_exiting() => Err("the JVM is exiting".to_owned()),
        (Request::Start { options, output, .. }, None, _) => lifecycle.start(agent, jni, options, output),
        (Request::Start { .. }, ..) => return unchanged(&format!("it is recording already, to {}", status.output)),
        (request @ (Request::Stop | Request::Abort), ..) => {
            return lifecycle
                .stop(agent, jni, ending(&request))
                .map_or_else(|| unchanged(NOTHING_RUNS), Reply::Stopped);
        }
        (Request::DryRun { options }, ..) => {
            return jni.with_frame(|jni| dry_run::run(agent, jni, &options)).map_or_else(Reply::Failed, Reply::Rows);
        }
        (Request::Ask { question, arguments }, ..) => {
            let known = Question::parse(&question, &arguments).ok_or(format!("this agent cannot answer {question:?}"));
            return known.and_then(|known| heap::answer(agent, jni, known)).map_or_else(Reply::Failed, Reply::Rows);
        }
        (_, None, _) => return unchanged(NOTHING_RUNS),
        (_, _, State::Full) => return unchanged(HAS_STOPPED),
        (Request::Pause, _, State::Paused) => return unchanged("it is paused already"),
        (Request::Resume, _, State::Recording) => return unchanged("it is not paused"),
        (Request::Snapshot { file }, Some(active), _) => {
            return snapshot(active, agent, jni, file).map_or_else(Reply::Failed, |name| Reply::Saved { name });
        }
        (Request::Pause, Some(active), _) => {
            active.pause(jni);
            Ok(())
        }
        (Request::Resume, Some(active), _) => {
            active.resume(jni);
            Ok(())
        }
        (Request::Flush, Some(active), _) => {
            active.flush_collectors(jni);
            active.recording.tracer.flush().then_some(()).ok_or(HAS_STOPPED.to_owned())
        }
    };
    done.map_or_else(Reply::Failed, |()| Reply::Done(lifecycle.status()))
}

/// Returns the file's name, unless the caller has opened it.
fn snapshot(active: &mut Active, agent: &Agent, jni: Jni<'_>, file: Option<File>) -> Result<String, String> {
    if active.recording.options.ring.is_none() {
        return Err("this recording has no ring to save; start one with --ring".to_owned());
    }
    active.flush_collectors(jni);
    active.rename_threads(agent, jni);
    lock(&active.recording.rounds).look_again(&active.recording, jni);
    let snapshot = active.recording.tracer.snapshot().ok_or(HAS_STOPPED)?;
    match file {
        Some(file) => {
            snapshot.write_to(file).map(|()| String::new()).map_err(|error| format!("cannot save the ring: {error}"))
        }
        None => active.saver.save(&snapshot),
    }
}
