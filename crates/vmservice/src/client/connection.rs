//! JSON-RPC over one WebSocket. Many requests can be under way, since an isolate answers only while it can run.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tungstenite::error::ProtocolError;
use tungstenite::http::{StatusCode, header};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

use super::replies::Event;
use super::{Address, ClientError};

/// For what the VM's own service isolate answers, which the program cannot hold up.
const PATIENCE: Duration = Duration::from_secs(15);
const MOST_REDIRECTS: usize = 3;
/// A full ring of the default size takes some 20 MB.
const MOST_REPLY_BYTES: usize = 512 << 20;

pub struct Connection {
    socket: WebSocket<TcpStream>,
    last_id: u64,
    /// What came while [`Connection::call`] waited for something else.
    backlog: VecDeque<Incoming>,
}

pub enum Incoming {
    Reply { id: u64, reply: Reply },
    Event(Event),
}

pub struct Reply(Result<Box<RawValue>, RpcError>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct RpcError {
    code: i64,
    message: String,
    data: Value,
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    id: Value,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
    params: Option<Box<RawValue>>,
}

impl Reply {
    pub fn error_code(&self) -> Option<i64> {
        self.0.as_ref().err().map(|error| error.code)
    }

    /// `None` if the isolate is gone.
    pub fn parse<T: DeserializeOwned>(self, method: &'static str) -> Result<Option<T>, ClientError> {
        #[derive(Deserialize)]
        struct Head {
            r#type: String,
            #[serde(default)]
            message: String,
        }
        let refused = |reason| ClientError::Refused { method, reason };
        let malformed = |error: serde_json::Error| ClientError::Malformed { method, problem: error.to_string() };
        let result = self.0.map_err(|RpcError { code, message, data }| {
            refused(format!("{} (error {code})", data["details"].as_str().unwrap_or(&message)))
        })?;
        let head: Head = serde_json::from_str(result.get()).map_err(malformed)?;
        match head.r#type.as_str() {
            "Sentinel" => Ok(None),
            "Error" => Err(refused(head.message)),
            _ => serde_json::from_str(result.get()).map(Some).map_err(malformed),
        }
    }
}

impl Connection {
    pub fn open(first: &Address) -> Result<Self, ClientError> {
        let mut address = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let failed = |problem: String| ClientError::Connect { host: address.host_and_port(), problem };
            let stream = connect(&address).map_err(|error| {
                failed(format!("{error}. Is the program running, with --observe or --enable-vm-service?"))
            })?;
            let limit = Some(MOST_REPLY_BYTES);
            let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
            let response = match tungstenite::client::client_with_config(address.websocket_url(), stream, Some(config))
            {
                Ok((socket, _)) => return Ok(Self { socket, last_id: 0, backlog: VecDeque::new() }),
                Err(HandshakeError::Failure(Error::Http(response))) => response,
                Err(HandshakeError::Failure(error)) => return Err(failed(format!("it is no VM service ({error})"))),
                Err(HandshakeError::Interrupted(_)) => return Err(failed("it does not answer".into())),
            };
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            address = match location.and_then(|location| location.to_str().ok()?.parse::<Address>().ok()) {
                Some(next) if first.may_lead_to(&next) => next,
                Some(next) => {
                    let host = next.host_and_port();
                    return Err(failed(format!("it sends us on to {host}; to go there, give that address instead")));
                }
                None if response.status() == StatusCode::FORBIDDEN => {
                    return Err(failed("the token is wrong or missing. Give the whole address, with its path".into()));
                }
                None => return Err(failed(format!("it is no VM service (it answered {})", response.status()))),
            };
        }
        Err(ClientError::Connect { host: first.host_and_port(), problem: "it redirects without end".into() })
    }

    /// Returns the id that the reply will have. `params` must be an object, since anything else kills the VM's service.
    pub fn send(&mut self, method: &str, params: Value) -> Result<u64, ClientError> {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id.to_string(), "method": method, "params": params});
        self.socket.send(Message::text(request.to_string())).map_err(failure)?;
        Ok(self.last_id)
    }

    /// Sends a request, and waits for its reply.
    pub fn call<T: DeserializeOwned>(&mut self, method: &'static str, params: Value) -> Result<T, ClientError> {
        let asked = self.send(method, params)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.read(deadline)?.ok_or(ClientError::Silent(method))? {
                Incoming::Reply { id, reply } if id == asked => {
                    let sentinel = || ClientError::Malformed { method, problem: "it is a sentinel".into() };
                    return reply.parse(method)?.ok_or_else(sentinel);
                }
                other => self.backlog.push_back(other),
            }
        }
    }

    /// `None` if nothing came in that time.
    pub fn receive(&mut self, longest: Duration) -> Result<Option<Incoming>, ClientError> {
        self.backlog.pop_front().map_or_else(|| self.read(Instant::now() + longest), |incoming| Ok(Some(incoming)))
    }

    fn read(&mut self, deadline: Instant) -> Result<Option<Incoming>, ClientError> {
        while let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
            self.socket.get_ref().set_read_timeout(Some(left)).map_err(|error| failure(error.into()))?;
            match self.socket.read() {
                Ok(Message::Text(text)) => {
                    if let Some(incoming) = decode(&text)? {
                        return Ok(Some(incoming));
                    }
                }
                Ok(Message::Close(_)) => return Err(ClientError::Closed),
                Ok(_) => {}
                Err(Error::Io(error)) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(failure(error)),
            }
        }
        Ok(None)
    }
}

fn connect(address: &Address) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for candidate in (address.bare_host(), address.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_: io::Error| TcpStream::connect_timeout(&candidate, PATIENCE));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

/// `None` for what is of no concern, such as an event of an unknown shape.
fn decode(text: &str) -> Result<Option<Incoming>, ClientError> {
    #[derive(Deserialize)]
    struct Notification {
        event: Event,
    }
    let Envelope { id, result, error, params } = serde_json::from_str(text)
        .map_err(|error| ClientError::Broken(format!("it sent what is not JSON-RPC ({error})")))?;
    Ok(match id.as_str().and_then(|id| id.parse().ok()) {
        Some(id) => Some(Incoming::Reply { id, reply: Reply(result.ok_or(error.unwrap_or_default())) }),
        None => {
            params.and_then(|it| serde_json::from_str(it.get()).ok()).map(|it: Notification| Incoming::Event(it.event))
        }
    })
}

fn failure(error: Error) -> ClientError {
    match error {
        Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake | ProtocolError::SendAfterClosing) => {
            ClientError::Closed
        }
        Error::Io(error) if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
            ClientError::Closed
        }
        error => ClientError::Broken(error.to_string()),
    }
}
