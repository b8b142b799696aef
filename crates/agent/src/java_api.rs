//! Answers `callreel.Debug`, through the same handler as the control socket.

use callreel_control::{RecordOptions, Reply, Request, State};

use crate::agent::Agent;
use crate::feature::Features;
use crate::jvm::Jni;
use crate::lifecycle::Lifecycle;
use crate::requests::{self, Answer};
use crate::server;
use crate::stderr::warn;

/// Each kind becomes another exception.
pub enum Failure {
    Argument(String),
    File(String),
    State(String),
}

pub fn answer(agent: &'static Agent, jni: Jni<'_>, action: &str, options: &str) -> Result<String, Failure> {
    // The program can do without the socket, but `ctl` cannot reach a loaded agent in any other way.
    let _ = server::listen(agent);
    match action {
        "start" => start(&mut Lifecycle::lock(), agent, jni, options).map(|()| String::new()),
        "stop" => stop(&mut Lifecycle::lock(), agent, jni).map(|()| String::new()),
        // It does not wait for a request that is under way.
        "mode" => {
            let running = Features::current().filter(|features| !features.recording.tracer.has_stopped());
            Ok(running.map_or("", |features| features.recording.options.mode.name()).to_owned())
        }
        _ => Err(Failure::State("this JVM has the agent of another version of callreel; restart it".to_owned())),
    }
}

/// The form that `Debug.ask` reads.
pub fn encode(answer: Result<String, Failure>) -> String {
    match answer {
        Ok(text) => format!("done:{text}"),
        Err(Failure::Argument(reason)) => format!("argument:{reason}"),
        Err(Failure::File(reason)) => format!("file:{reason}"),
        Err(Failure::State(reason)) => format!("state:{reason}"),
    }
}

fn start(lifecycle: &mut Lifecycle, agent: &'static Agent, jni: Jni<'_>, options: &str) -> Result<(), Failure> {
    let options =
        RecordOptions::parse_tracing_by_default(options).map_err(|error| Failure::Argument(error.to_string()))?;
    let status = lifecycle.status();
    match status.state {
        State::Idle => {}
        // The program was told that nothing is being recorded.
        State::Full => stop(lifecycle, agent, jni)?,
        State::Recording | State::Paused => {
            warn(format!("this JVM is being recorded already, to {}; a second start changes nothing", status.output));
            return Ok(());
        }
    }
    let Some(opened) = options.open_output().map_err(|error| Failure::File(error.to_string()))? else { return Ok(()) };
    if let Some(notice) = opened.notice {
        warn(notice);
    }
    let request = Request::Start { options, output: opened.output, ends_with_connection: false };
    match requests::answer_holding(lifecycle, agent, jni, request) {
        Answer::Ready(Reply::Failed(reason)) => Err(Failure::State(reason)),
        _ => Ok(()),
    }
}

fn stop(lifecycle: &mut Lifecycle, agent: &'static Agent, jni: Jni<'_>) -> Result<(), Failure> {
    let features = Features::current();
    let name = lifecycle.status().output;
    requests::answer_holding(lifecycle, agent, jni, Request::Stop);
    let failure = features.and_then(|features| features.recording.tracer.write_failure());
    failure.map_or(Ok(()), |reason| Err(Failure::File(format!("{name}: {reason}"))))
}
