//! Takes requests from the control socket, on a thread for each connection.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use callreel_control::{Connection, Listener, Reply, Request};
use callreel_recorder::raw::{lock, spawn_without_signals};

use crate::agent::Agent;
use crate::lifecycle::Ending;
use crate::recording::Recording;
use crate::{jvm, requests};

const THREAD_NAME: &std::ffi::CStr = c"callreel control";
/// Accepting fails when the program has run out of descriptors, which may pass.
const RETRY_AFTER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Server(Mutex<Option<Arc<Listener>>>);

impl Server {
    /// Does nothing if the socket is there already.
    pub fn listen(&self, agent: &'static Agent) -> io::Result<()> {
        let mut current = lock(&self.0);
        if current.as_ref().is_none_or(|listener| !listener.is_reachable()) {
            let listener = current.insert(Arc::new(Listener::bind()?)).clone();
            spawn_without_signals("callreel socket", move || accept_for_ever(agent, &listener))?;
        }
        Ok(())
    }

    pub fn close(&self) {
        lock(&self.0).take().inspect(|listener| listener.remove_socket());
    }
}

fn accept_for_ever(agent: &'static Agent, listener: &Listener) {
    loop {
        let spawn = |connection| spawn_without_signals("callreel control", move || serve(agent, &connection));
        if listener.accept().and_then(spawn).is_err() {
            std::thread::sleep(RETRY_AFTER);
        }
    }
}

fn serve(agent: &'static Agent, connection: &Connection) {
    let mut own_recording = Weak::new();
    while let Ok(Some(request)) = connection.receive() {
        let reply = match request {
            // This needs no Java thread, and gets asked often.
            Request::Status => Reply::Done(lock(&agent.lifecycle).status()),
            request => answer(agent, request, &mut own_recording),
        };
        if connection.send(&reply).is_err() {
            break;
        }
    }
    stop_if_current(agent, &own_recording);
}

fn answer(agent: &'static Agent, request: Request, own_recording: &mut Weak<Recording>) -> Reply {
    let is_own = matches!(request, Request::Start { ends_with_connection: true, .. });
    let reply = jvm::as_own_thread(THREAD_NAME, |jni| {
        let mut lifecycle = lock(&agent.lifecycle);
        let reply = requests::answer_holding(&mut lifecycle, agent, jni, request);
        if let (true, Reply::Done(_), Some(active)) = (is_own, &reply, lifecycle.active()) {
            *own_recording = Arc::downgrade(&active.recording);
        }
        reply
    });
    reply.unwrap_or_else(|| {
        if jvm::is_exiting() {
            // The exit finishes the file, and the caller must not go on before that.
            while agent.recording().is_some() {
                std::thread::sleep(Duration::from_millis(2));
            }
            return Reply::Unchanged { reason: "the JVM is exiting".to_owned(), status: Default::default() };
        }
        Reply::Failed("the agent could not run in the JVM, which may be out of memory".to_owned())
    })
}

fn stop_if_current(agent: &'static Agent, recording: &Weak<Recording>) {
    let is_current = || agent.recording().is_some_and(|current| Arc::as_ptr(&current) == recording.as_ptr());
    if is_current() {
        jvm::as_own_thread(THREAD_NAME, |jni| {
            let mut lifecycle = lock(&agent.lifecycle);
            is_current().then(|| lifecycle.stop(agent, jni, Ending::Stop))
        });
    }
}
