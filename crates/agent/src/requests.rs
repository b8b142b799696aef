//! Answers the command line and the Java API.

use std::fs::File;

use callreel_control::{Reply, Request, State};
use callreel_recorder::raw::Reserve;
use callreel_recorder::raw::Snapshot;

use crate::agent::Agent;
use crate::calls::Calls;
use crate::hooks::Hooks;
use crate::jvm::{self, Jni};
use crate::lifecycle::{Active, Ending, Lifecycle};
use crate::recording::Outlet;
use crate::{dry_run, feature, heap};

const NOTHING_RUNS: &str = "nothing is being recorded";
const HAS_STOPPED: &str = "the recording has stopped by itself";

pub enum Answer {
    Ready(Reply),
    /// The file may be a pipe, whose reader takes as long as it likes.
    Unwritten(Snapshot, File),
}

impl Answer {
    /// Call it once the lifecycle is free again.
    pub fn complete(self) -> Reply {
        match self {
            Self::Ready(reply) => reply,
            Self::Unwritten(snapshot, file) => {
                match Reserve::of(&file).check(&file, snapshot.size()).and_then(|()| snapshot.write_to(file)) {
                    Ok(()) => Reply::done(""),
                    Err(error) => Reply::Failed(format!("cannot save the ring: {error}")),
                }
            }
        }
    }
}

/// Holding the lifecycle has requests carried out one at a time.
pub fn answer_holding(lifecycle: &mut Lifecycle, agent: &'static Agent, jni: Jni<'_>, request: Request) -> Answer {
    let status = lifecycle.status();
    let unchanged = |reason: &str| Reply::Unchanged { reason: reason.to_owned(), status: status.clone() };
    let ending = |request: &Request| if matches!(request, Request::Abort) { Ending::Abort } else { Ending::Stop };
    Answer::Ready(match (request, lifecycle.active(), status.state) {
        (Request::Status, ..) => Reply::done(status),
        (Request::Start { .. }, None, _) if jvm::is_exiting() => Reply::Failed("the JVM is exiting".to_owned()),
        (Request::Start { options, output, .. }, None, _) => lifecycle
            .start(agent, jni, options, Outlet::now(output))
            .map_or_else(Reply::failed, |()| Reply::done(lifecycle.status())),
        (Request::Start { .. }, ..) => unchanged(&format!("it is recording already, to {}", status.output)),
        (request @ (Request::Stop | Request::Abort), ..) => {
            lifecycle.stop(jni, ending(&request)).map_or_else(|| unchanged(NOTHING_RUNS), Reply::done)
        }
        (Request::DryRun { options }, ..) => {
            Reply::done(jni.with_frame(|jni| dry_run::run(agent.jvmti, jni, &options)))
        }
        (Request::Ask(question), ..) => heap::answer(agent, jni, question).unwrap_or_else(Reply::failed),
        (Request::Inspect(_) | Request::Debug(_) | Request::Walk { .. }, ..) => {
            Reply::failed("only a connection can ask about objects")
        }
        (_, None, _) => unchanged(NOTHING_RUNS),
        (Request::TakeCalls, ..) => take_calls(),
        (Request::Unmatched, ..) => {
            let mut scores = feature::current::<Calls>().map(|calls| calls.scores(Some(jni))).unwrap_or_default();
            scores.retain(|score| score.classes == 0);
            Reply::done(scores)
        }
        (_, _, State::Full) => unchanged(HAS_STOPPED),
        (Request::Pause, _, State::Paused) => unchanged("it is paused already"),
        (Request::Resume, _, State::Recording) => unchanged("it is not paused"),
        (Request::Snapshot { file }, Some(active), _) => match (snapshot(active, jni), file) {
            (Err(reason), _) => Reply::Failed(reason.to_owned()),
            (Ok(snapshot), Some(file)) => return Answer::Unwritten(snapshot, file),
            // A numbered file is on a disk, and the summary of a stop must list it.
            (Ok(snapshot), None) => Reply::of(active.features.recording.saver.save(&snapshot)),
        },
        (Request::Pause, Some(active), _) => {
            active.pause(jni);
            Reply::done(lifecycle.status())
        }
        (Request::Resume, Some(active), _) => {
            active.resume(jni);
            Reply::done(lifecycle.status())
        }
        (Request::Flush, Some(active), _) => {
            active.flush(jni);
            match active.features.recording.tracer.flush() {
                true => Reply::done(lifecycle.status()),
                false => Reply::Failed(HAS_STOPPED.to_owned()),
            }
        }
    })
}

/// This needs no Java thread.
pub fn take_calls() -> Reply {
    Reply::of(feature::current::<Hooks>().map(|hooks| hooks.take_calls()).ok_or(NOTHING_RUNS))
}

fn snapshot(active: &Active, jni: Jni<'_>) -> Result<Snapshot, &'static str> {
    if active.features.recording.options.ring.is_none() {
        return Err("this recording has no ring to save; start one with --ring");
    }
    active.flush(jni);
    active.rename_threads(jni);
    active.features.recording.tracer.snapshot().ok_or(HAS_STOPPED)
}
