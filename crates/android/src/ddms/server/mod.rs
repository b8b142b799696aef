//! The app's end, on loopback. This file keeps the connections, and `app` answers what comes over them.

mod app;
mod folder;
mod refusal;

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use callreel_analysis::Selection;

use self::app::{Answer, App, Tool};
pub use self::folder::Folder;
use super::chunk::{Hello, Kind, TraceSettings};
use super::link::Link;
use super::packet::{Packet, Role, WireError};
use super::records::Record;

const LONGEST_PACKET: u32 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 16;
const TICK: Duration = Duration::from_millis(50);
/// Where ART starts to number its own commands.
const FIRST_COMMAND_ID: u32 = 0x1000_0000;

/// What the server asks of the program that it stands for. The tool's user is shown its errors.
pub trait Profiler: Send {
    /// No trace is running. Events after the first `records` will not be used.
    fn start_trace(&mut self, settings: TraceSettings, records: u64) -> anyhow::Result<()>;
    /// The trace is over even after an error.
    fn stop_trace(&mut self) -> anyhow::Result<Selection>;
    /// Only called for a change. Switching it off drops the records, and always succeeds.
    fn track_allocations(&mut self, is_on: bool) -> anyhow::Result<()>;
    /// Only called while tracking. Newest first.
    fn allocations(&mut self) -> anyhow::Result<Vec<Record>>;
    /// Called often, so that a trace whose buffer is full can stop costing anything.
    fn tick(&mut self);
}

pub struct Server {
    listener: TcpListener,
}

impl Server {
    /// Port 0 takes any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(|listener| Self { listener })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves on threads of its own until the process ends. DDMS has no authentication, so `admits` must judge a client by its
    /// connection. `tell` gets what DDMS has no way to say.
    pub fn spawn(
        self,
        hello: Hello,
        profiler: impl Profiler + 'static,
        folder: Option<Folder>,
        admits: impl Fn(&TcpStream) -> bool + Send + 'static,
        tell: fn(&str),
    ) -> io::Result<()> {
        let app = Arc::new(Mutex::new(App::new(hello, Box::new(profiler), folder, tell)));
        let watched = Arc::clone(&app);
        thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(TICK);
                lock(&watched).tick();
            }
        })?;
        thread::Builder::new().spawn(move || self.accept(&app, admits, tell)).map(drop)
    }

    fn accept(&self, app: &Arc<Mutex<App>>, admits: impl Fn(&TcpStream) -> bool, tell: fn(&str)) {
        let connections = Arc::new(());
        for tool in (1..).map(Tool) {
            let Ok((stream, _)) = self.listener.accept() else {
                // We may be out of descriptors, which can pass.
                thread::sleep(TICK);
                continue;
            };
            if Arc::strong_count(&connections) > MAX_CONNECTIONS || !admits(&stream) {
                continue;
            }
            let app = Arc::clone(app);
            let connection = Arc::clone(&connections);
            // Without a thread the connection closes, which is all that could be said.
            let _ = thread::Builder::new().spawn(move || {
                match converse(stream, &app, tool) {
                    WireError::Closed => {}
                    error => tell(&format!("DDMS: a client {error}, and is disconnected")),
                }
                lock(&app).forget(tool);
                drop(connection);
            });
        }
    }
}

fn converse(stream: TcpStream, app: &Mutex<App>, tool: Tool) -> WireError {
    let link = Link::new(stream, PATIENCE, LONGEST_PACKET);
    let mut command_id = FIRST_COMMAND_ID;
    let mut result = link.expect_handshake().and_then(|()| link.send_handshake());
    loop {
        if let Err(error) = result {
            return error;
        }
        result = answer_one(&link, app, tool, &mut command_id);
    }
}

fn answer_one(link: &Link, app: &Mutex<App>, tool: Tool, command_id: &mut u32) -> Result<(), WireError> {
    let reply = match link.receive(None)? {
        Some(Packet { id, role: Role::DDMS, payload }) => {
            // The lock is not held while we send, so a tool that does not read holds up no other.
            let Answer { reply, trace } = lock(app).answer(tool, &payload);
            if let Some(trace) = trace {
                *command_id = command_id.wrapping_add(1);
                let start = Packet { id: *command_id, role: Role::DDMS, payload: Kind::MPSE.header(trace.bytes) };
                link.send(start.encode_before(trace.bytes).chain(trace.file))?;
            }
            Packet { id, role: Role::SUCCESS, payload: reply }
        }
        // A debugger's command.
        Some(Packet { id, role: Role::Command { .. }, .. }) => {
            Packet { id, role: Role::NOT_IMPLEMENTED, payload: Vec::new() }
        }
        Some(Packet { role: Role::Reply { .. }, .. }) | None => return Ok(()),
    };
    link.send(&reply.encode()[..])
}

fn lock(app: &Mutex<App>) -> MutexGuard<'_, App> {
    app.lock().unwrap_or_else(PoisonError::into_inner)
}
