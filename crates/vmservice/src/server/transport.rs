//! The service's two doors: a WebSocket at `ws`, and a GET of any other path.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use callreel_analysis::Selection;
use callreel_heap::Dump;
use callreel_loopback::{Incoming, Request, Response, Socket, limits};

use super::envelope::{self, Arguments, Reply};
use super::fault::{Fault, Result};
use super::jvm::{Jvm, JvmError};
use super::params::Call;
use super::sources::Sources;
use super::state::State;
use super::streams::{ClientId, Outgoing};
use super::table;

/// A client that is this far behind misses the next events, so that it holds up no other.
const MAX_WAITING_EVENTS: usize = 1024;
/// How often the JVM is asked whether a thread has stopped.
const DEBUGGER_INTERVAL: Duration = Duration::from_millis(25);

/// Calls take turns. Replies are sent outside the turn, so a slow client delays only itself.
#[derive(Clone)]
pub struct Service(Arc<Mutex<State>>);

impl Service {
    /// `tell` gets a sentence, once, for each way in which replies fall short of the trace.
    pub fn of_trace(selection: Selection, tell: impl Fn(&str) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State::of_trace(selection, Box::new(tell)))))
    }

    pub fn of_dump(dump: Dump, tell: impl Fn(&str) + Send + 'static) -> Result<Self, JvmError> {
        Ok(Self(Arc::new(Mutex::new(State::of_dump(dump, Box::new(tell))?))))
    }

    pub fn of_jvm(
        jvm: impl Jvm + 'static,
        sources: Sources,
        tell: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, JvmError> {
        let service = Self(Arc::new(Mutex::new(State::of_jvm(Box::new(jvm), sources, Box::new(tell))?)));
        let follower = service.clone();
        thread::spawn(move || {
            while follower.state().debugger.is_some() {
                thread::sleep(DEBUGGER_INTERVAL);
                let mut state = follower.state();
                if state.follow_debugger().is_err() {
                    state.notice_end_of_jvm();
                }
            }
        });
        Ok(service)
    }

    pub fn handle(&self, request: &Request) -> Response {
        let response = match (request.method.as_str(), request.path.as_str()) {
            ("GET", "ws") => {
                let service = self.clone();
                return Response::websocket(move |socket| service.converse(socket));
            }
            ("GET", "") => Response::error(200, "This is a Dart VM service. Give its URL to DevTools, or add getVM."),
            ("GET", method) => {
                let arguments = request.query.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
                Response::json(envelope::response(&"".into(), method, self.call(None, method, &arguments.collect())))
            }
            _ => Response::error(405, "the service takes only GET").header("Allow", "GET"),
        };
        match request.header("origin") {
            // The guard has admitted it.
            Some(origin) => response.header("Access-Control-Allow-Origin", origin),
            None => response,
        }
    }

    /// Answers one JSON-RPC message from a client that cannot take events.
    pub fn answer(&self, message: &[u8]) -> Option<String> {
        envelope::answer(message, |method, arguments| self.call(None, method, arguments))
    }

    fn converse(&self, mut socket: Socket) {
        let (outbox, events) = mpsc::sync_channel(MAX_WAITING_EVENTS);
        let sender = socket.sender();
        let send = move |event| match event {
            Outgoing::Text(text) => sender.send_text(text),
            Outgoing::Parts(parts) => parts.iter().try_for_each(|part| sender.send_binary(part.clone())),
        };
        let forward = move || events.into_iter().try_for_each(send);
        if thread::Builder::new().name("events".into()).spawn(forward).is_err() {
            return;
        }
        let client = self.state().streams.join(outbox);
        let answer =
            |text: &[u8]| envelope::answer(text, |method, arguments| self.call(Some(client), method, arguments));
        loop {
            let response = match socket.receive() {
                Incoming::Text(text) => answer(text.as_bytes()),
                Incoming::Binary(bytes) => answer(&bytes),
                Incoming::TooLarge => {
                    let reason = format!("a message may have {} bytes at most", limits::MESSAGE_BYTES);
                    Some(envelope::refusal(Fault::NotARequest(reason)))
                }
                Incoming::Closed => break,
            };
            if response.is_some_and(|response| socket.sender().send_text(response).is_err()) {
                break;
            }
        }
        self.state().notice_leaving(client);
    }

    fn call(&self, client: Option<ClientId>, method: &str, arguments: &Arguments) -> Result<Reply> {
        catch_unwind(AssertUnwindSafe(|| table::call(&mut self.state(), method, &Call { client, arguments })))
            .unwrap_or_else(|_| Err(Fault::Internal("callreel failed on this request: see its stderr".into())))
    }

    /// The state only ever gains entries, so what a panic leaves of it is still usable.
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
