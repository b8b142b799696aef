//! A WebSocket whose reader can block while other threads send.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};

use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Error, Message, WebSocket};

use crate::limits;

#[derive(Debug, PartialEq, Eq)]
pub enum Incoming {
    Text(String),
    Binary(Vec<u8>),
    /// A message of more than [`limits::MESSAGE_BYTES`]. No more can be received, but a last word can be sent.
    TooLarge,
    Closed,
}

/// The receiving end. Dropping it closes the connection.
pub struct Socket {
    reader: WebSocket<SharedStream>,
    sender: Sender,
    close_code: Option<CloseCode>,
}

/// The sending end, which any number of threads can hold.
#[derive(Clone)]
pub struct Sender(Arc<Mutex<WebSocket<SharedStream>>>);

impl Socket {
    pub(crate) fn new(stream: TcpStream, received: Vec<u8>) -> Self {
        let stream = SharedStream { stream: Arc::new(stream), turn: Arc::default() };
        let limit = Some(limits::MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let writer = WebSocket::from_raw_socket(stream.clone(), Role::Server, None);
        Self {
            reader: WebSocket::from_partially_read(stream, received, Role::Server, Some(config)),
            sender: Sender(Arc::new(Mutex::new(writer))),
            close_code: None,
        }
    }

    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// Waits for the next message, and answers pings meanwhile.
    pub fn receive(&mut self) -> Incoming {
        while self.close_code.is_none() {
            match self.reader.read() {
                Ok(Message::Text(text)) => return Incoming::Text(text.as_str().to_owned()),
                Ok(Message::Binary(bytes)) => return Incoming::Binary(bytes.into()),
                Ok(_) => {}
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(Error::Capacity(_)) => {
                    self.close_code = Some(CloseCode::Size);
                    return Incoming::TooLarge;
                }
                Err(Error::Utf8(_)) => self.close_code = Some(CloseCode::Invalid),
                Err(_) => self.close_code = Some(CloseCode::Protocol),
            }
        }
        Incoming::Closed
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // This does nothing if the client closed first, and an error only says that it is gone.
        let code = self.close_code.unwrap_or(CloseCode::Normal);
        let _ = self.reader.close(Some(CloseFrame { code, reason: "".into() }));
    }
}

impl Sender {
    /// An error means that the client is gone, or took nothing for [`limits::STALL_TIME`] and was dropped.
    pub fn send_text(&self, text: String) -> io::Result<()> {
        self.send(Message::text(text))
    }

    pub fn send_binary(&self, bytes: Vec<u8>) -> io::Result<()> {
        self.send(Message::binary(bytes))
    }

    fn send(&self, message: Message) -> io::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).send(message).map_err(io::Error::other)
    }
}

/// The reader writes too (pongs), so each write goes out whole. tungstenite hands over only whole frames.
#[derive(Clone)]
struct SharedStream {
    stream: Arc<TcpStream>,
    turn: Arc<Mutex<()>>,
}

impl Read for SharedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.stream).read(buffer)
    }
}

impl Write for SharedStream {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        // Nothing can follow half a frame.
        (&*self.stream).write_all(frames).inspect_err(|_| drop(self.stream.shutdown(Shutdown::Both)))?;
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
