//! Takes requests from the control socket, on a thread for each connection.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use callreel_control::{Connection, Listener, Reply, Request};
use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::agent::Agent;
use crate::connection::{CANNOT_RUN, ConnectionState, THREAD_NAME};
use crate::error::Result;
use crate::feature::Features;
use crate::jvm::{self, Retries};
use crate::lifecycle::{Ending, Lifecycle};
use crate::requests::{self, Answer};

/// Accepting fails when the program has run out of descriptors, which may pass.
const RETRY_AFTER: Duration = Duration::from_millis(200);

static LISTENER: Mutex<Option<Arc<Listener>>> = Mutex::new(None);

/// Does nothing if it listens already.
pub fn listen(agent: &'static Agent) -> Result<()> {
    let mut current = lock(&LISTENER);
    if current.is_none() && !jvm::is_exiting() {
        let listener = Listener::bind()?;
        spawn_without_signals("callreel socket", move || accept_until_closed(agent))
            .inspect_err(|_| listener.remove_socket())?;
        *current = Some(Arc::new(listener));
    }
    Ok(())
}

pub fn close() {
    if let Some(listener) = lock(&LISTENER).take() {
        listener.remove_socket();
    }
}

fn accept_until_closed(agent: &'static Agent) {
    let spawn = |connection| spawn_without_signals("callreel control", move || serve(agent, &connection));
    while let Some(listener) = reachable_listener() {
        if listener.accept_briefly().and_then(|connection| connection.map(spawn).transpose()).is_err() {
            std::thread::sleep(RETRY_AFTER);
        }
    }
}

/// Binds again if the socket's file was removed. `None` once closed.
fn reachable_listener() -> Option<Arc<Listener>> {
    let mut current = lock(&LISTENER);
    let listener = current.as_mut()?;
    if !listener.is_reachable()
        && let Ok(another) = Listener::bind()
    {
        *listener = Arc::new(another);
    }
    Some(listener.clone())
}

fn serve(agent: &'static Agent, connection: &Connection) {
    let mut own_recording = Weak::new();
    let mut inspection = ConnectionState::default();
    while let Ok(Some(request)) = connection.receive() {
        let is_own = matches!(request, Request::Start { ends_with_connection: true, .. });
        let (reply, started) = match request {
            Request::Inspect(question) => (inspection.answer(agent, question), None),
            Request::Walk { file } => (inspection.walk(agent, file), None),
            Request::Debug(request) => (inspection.debug(agent, request), None),
            request => answer(agent, request),
        };
        if connection.send(&reply).is_err() {
            // The client names the file only once it has the reply, so no one could ever read this recording.
            end_if_current(agent, &started.unwrap_or_default(), Ending::Abort);
            break;
        }
        own_recording = started.filter(|_| is_own).unwrap_or(own_recording);
    }
    end_if_current(agent, &own_recording, Ending::Stop);
    inspection.end(agent);
}

/// Also returns the recording that the request has started.
fn answer(agent: &'static Agent, request: Request) -> (Reply, Option<Weak<Features>>) {
    // These need no Java thread, and get asked often.
    match request {
        Request::Status => return (Reply::done(Lifecycle::lock().status()), None),
        Request::TakeCalls => return (requests::take_calls(), None),
        _ => {}
    }
    let is_start = matches!(request, Request::Start { .. });
    let is_stop = matches!(request, Request::Stop);
    let answered = agent.jvmti.as_own_thread(THREAD_NAME, |jni| {
        let mut lifecycle = Lifecycle::lock();
        let answer = requests::answer_holding(&mut lifecycle, agent, jni, request);
        let started = lifecycle.active().filter(|_| is_start && matches!(answer, Answer::Ready(Reply::Done(_))));
        (answer, started.map(|active| Arc::downgrade(&active.features)))
    });
    match answered {
        Some((answer, started)) => (answer.complete(), started),
        None => (answer_without_jvm(is_stop), None),
    }
}

fn answer_without_jvm(is_stop: bool) -> Reply {
    if jvm::is_exiting() {
        // The exit finishes the file, and the caller must not go on before that.
        while Features::current().is_some() {
            std::thread::sleep(Duration::from_millis(2));
        }
        return Reply::Unchanged { reason: "the JVM is exiting".to_owned(), status: Default::default() };
    }
    Reply::Failed(match Features::current().filter(|_| is_stop) {
        Some(features) => {
            features.finish_files();
            format!("the trace is finished, but {CANNOT_RUN}. Stop again later, so that its code is restored")
        }
        None => CANNOT_RUN.to_owned(),
    })
}

/// No one is left to ask again, so this goes on until the JVM has room for our thread.
fn end_if_current(agent: &'static Agent, recording: &Weak<Features>, ending: Ending) {
    let current = || Features::current().filter(|current| Arc::as_ptr(current) == recording.as_ptr());
    let mut retries = Retries::default();
    while current().is_some() && !jvm::is_exiting() {
        agent.jvmti.as_own_thread(THREAD_NAME, |jni| {
            let mut lifecycle = Lifecycle::lock();
            current().and_then(|_| lifecycle.stop(jni, ending))
        });
        // An exit finishes the files itself, with more in them.
        if current().filter(|_| !jvm::is_exiting()).map(|features| features.finish_files()).is_some() {
            std::thread::sleep(retries.next_gap());
        }
    }
}
