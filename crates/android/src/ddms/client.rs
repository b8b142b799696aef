//! The tool's end.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::chunk::{Chunk, Failure, Features, Hello, Kind, Request, TraceSettings};
use super::fields::{Fields, Malformed};
use super::link::Link;
use super::packet::{Packet, Role, WireError};
use super::records::{Record, decode_records};

const PATIENCE: Duration = Duration::from_secs(10);
/// Starting and stopping change the code of the whole app.
const LONG_PATIENCE: Duration = Duration::from_secs(120);
/// Enough for the most allocation records that the format holds, or for a trace's tables beside its buffer.
const LONGEST_PACKET: u32 = 256 << 20;

/// Each is said of the app, and follows its name.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot be reached: {0}")]
    Connect(io::Error),
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("did not answer {0} within {1:?}")]
    Silent(Kind, Duration),
    #[error("speaks JDWP but not DDMS (error {0}). For a JVM, use --pid, or `callreel serve --pid PID --ddms PORT`")]
    NotDdms(u16),
    #[error("refused {0}: {1}")]
    Refused(Kind, String),
    #[error("gave an answer to {0} that cannot be read: {1}")]
    Malformed(Kind, Malformed),
    #[error("answered {0} with {1}")]
    Unexpected(Kind, String),
    #[error("does not have the feature {0}")]
    Lacks(&'static str),
    #[error("has no allocation tracker, which Android 12 took out of DDMS. Record without --alloc")]
    NoTracker,
    #[error("is being profiled already. Stop that in the tool that started it")]
    Busy,
    #[error("stopped without sending a trace. Something else may have stopped its profiler")]
    NoTrace,
}

type Result<T = ()> = std::result::Result<T, ClientError>;

pub struct Client {
    link: Link,
    app: Hello,
    last_id: u32,
    /// The payload of an MPSE command. An app sends it before its reply, or whenever its own code stops the profiler.
    trace: Option<Vec<u8>>,
}

impl Client {
    pub fn connect(address: impl ToSocketAddrs) -> Result<Self> {
        let mut connected = Err(io::Error::other("its name has no address"));
        for address in address.to_socket_addrs().map_err(ClientError::Connect)? {
            connected = connected.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        let link = Link::new(connected.map_err(ClientError::Connect)?, PATIENCE, LONGEST_PACKET);
        link.send_handshake()?;
        link.expect_handshake()?;
        let mut client = Self { link, app: Hello::default(), last_id: 0, trace: None };
        client.app = client.ask(&Request::Hello, Hello::parse)?;
        Ok(client)
    }

    pub fn app(&self) -> &Hello {
        &self.app
    }

    pub fn start(&mut self, settings: TraceSettings) -> Result {
        let feature = if settings.interval_us.is_some() { Features::SAMPLING } else { Features::TRACING };
        if !self.ask(&Request::Features, Features::parse)?.0.iter().any(|it| it == feature) {
            return Err(ClientError::Lacks(feature));
        }
        // An app ignores a second start, and our stop would then take another tool's trace.
        if self.ask(&Request::Profiling, is_set)? {
            return Err(ClientError::Busy);
        }
        self.link.longest_packet = LONGEST_PACKET.saturating_add(settings.effective_buffer_bytes());
        self.trace = None;
        self.exchange(&Request::Start(settings)).map(drop)
    }

    /// Returns the trace.
    pub fn stop(&mut self, settings: TraceSettings) -> Result<Vec<u8>> {
        if self.trace.is_none() {
            let stopped = self.exchange(&Request::Stop { is_sampling: settings.interval_us.is_some() });
            // With the trace here, nothing that went wrong after it matters.
            if self.trace.is_none() {
                stopped?;
            }
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            match (self.trace.take(), deadline.checked_duration_since(Instant::now())) {
                (Some(payload), _) => return Ok(body_of(payload)),
                (None, Some(left)) => self.listen(left)?,
                (None, None) => return Err(ClientError::NoTrace),
            }
        }
    }

    /// Whether the app has sent its trace unasked.
    pub fn has_trace(&self) -> bool {
        self.trace.is_some()
    }

    pub fn is_tracking(&mut self) -> Result<bool> {
        let body = self.exchange(&Request::IsTracking)?.ok_or(ClientError::NoTracker)?;
        is_set(&body).map_err(|fault| ClientError::Malformed(Kind::REAQ, fault))
    }

    /// Switching it off drops the records.
    pub fn track(&mut self, is_on: bool) -> Result {
        self.exchange(&Request::Track(is_on)).map(drop)
    }

    /// Newest first.
    pub fn allocations(&mut self) -> Result<Vec<Record>> {
        self.ask(&Request::Allocations, decode_records)
    }

    /// Waits for at most `wait`, and fails if the app has gone.
    pub fn listen(&mut self, wait: Duration) -> Result {
        self.receive_reply(wait).map(drop)
    }

    fn ask<T>(&mut self, request: &Request, parse: fn(&[u8]) -> std::result::Result<T, Malformed>) -> Result<T> {
        let kind = request.kind();
        let body = self.exchange(request)?.ok_or(ClientError::Unexpected(kind, "an empty reply".to_owned()))?;
        parse(&body).map_err(|fault| ClientError::Malformed(kind, fault))
    }

    /// The body of the reply's chunk, if it has one.
    ///
    /// Where older runtimes send an empty reply, ART's `adbconnection` sends none, as for a start, a stop or an unknown
    /// chunk. Apps work in order, so the answer to a question sent after such a request shows that it is done.
    fn exchange(&mut self, request: &Request) -> Result<Option<Vec<u8>>> {
        let asked = self.send(request)?;
        let last = match request {
            Request::Hello | Request::Features | Request::Profiling | Request::Allocations => asked,
            _ => self.send(&Request::Profiling)?,
        };
        let is_quick = matches!(request, Request::Hello | Request::Features);
        let kind = request.kind();
        let patience = if is_quick { PATIENCE } else { LONG_PATIENCE };
        let deadline = Instant::now() + patience;
        let mut reply = (0, Vec::new());
        loop {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(ClientError::Silent(kind, patience))?;
            let Some((id, error, payload)) = self.receive_reply(left)? else { continue };
            if id == asked {
                reply = (error, payload);
            }
            if id == last {
                break;
            }
        }
        let (error, payload) = reply;
        let malformed = |fault| ClientError::Malformed(kind, fault);
        if error != 0 {
            return Err(ClientError::NotDdms(error));
        } else if payload.is_empty() {
            return Ok(None);
        }
        match Chunk::parse(&payload).map_err(malformed)? {
            Chunk { kind: Kind::FAIL, body } => {
                Err(ClientError::Refused(kind, Failure::parse(body).map_err(malformed)?.0))
            }
            chunk if chunk.kind == kind => Ok(Some(body_of(payload))),
            chunk => Err(ClientError::Unexpected(kind, chunk.kind.to_string())),
        }
    }

    /// Returns the id that a reply will have.
    fn send(&mut self, request: &Request) -> Result<u32> {
        self.last_id += 1;
        self.link.send(&Packet { id: self.last_id, role: Role::DDMS, payload: request.encode() }.encode()[..])?;
        Ok(self.last_id)
    }

    /// Takes one packet. If it is a reply, returns its id, error code and payload.
    fn receive_reply(&mut self, wait: Duration) -> Result<Option<(u32, u16, Vec<u8>)>> {
        match self.link.receive(Some(wait))? {
            Some(Packet { id, role: Role::Reply { error }, payload }) => return Ok(Some((id, error, payload))),
            Some(Packet { role: Role::DDMS, payload, .. }) if payload.starts_with(&Kind::MPSE.0) => {
                Chunk::parse(&payload).map_err(|fault| ClientError::Malformed(Kind::MPSE, fault))?;
                self.trace = Some(payload);
            }
            // An app also tells of its name, its threads and its heap.
            _ => {}
        }
        Ok(None)
    }
}

fn is_set(body: &[u8]) -> std::result::Result<bool, Malformed> {
    Ok(Fields::new(body).u8()? != 0)
}

/// Of a payload that is known to be one chunk. A trace is too large to copy.
fn body_of(mut payload: Vec<u8>) -> Vec<u8> {
    payload.drain(..Kind::MPSE.header(0).len());
    payload
}
