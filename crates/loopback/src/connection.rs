//! One client's requests, in turn, until it leaves, is refused or turns to WebSocket.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use tungstenite::handshake::derive_accept_key;

use crate::guard::Guard;
use crate::response::Conversation;
use crate::{Request, Response, Socket, limits};

pub(crate) type Handler = dyn Fn(&Request) -> Response + Send + Sync;

enum Ending {
    /// The client left or fell silent.
    Gone,
    Refused(Response),
}

impl From<io::Error> for Ending {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<Response> for Ending {
    fn from(response: Response) -> Self {
        Self::Refused(response)
    }
}

pub(crate) struct Connection<'a> {
    stream: &'a TcpStream,
    /// Received and not yet used.
    pending: Vec<u8>,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(stream: &'a TcpStream) -> Self {
        Self { stream, pending: Vec::new() }
    }

    pub(crate) fn serve(mut self, guard: &Guard, handler: &Handler) {
        if let Err(Ending::Refused(response)) = self.answer_all(guard, handler)
            && response.header("Connection", "close").write(self.stream).is_err()
        {
            return;
        }
        self.linger();
    }

    fn answer_all(&mut self, guard: &Guard, handler: &Handler) -> Result<(), Ending> {
        self.stream.set_nodelay(true)?;
        self.stream.set_write_timeout(Some(limits::STALL_TIME))?;
        loop {
            let request = self.next_request(guard)?;
            let mut response = catch_unwind(AssertUnwindSafe(|| handler(&request)))
                .unwrap_or_else(|_| Response::error(500, "callreel failed on this request: see its stderr"));
            if let (Some(conversation), Some(key)) = (response.conversation.take(), websocket_key(&request)) {
                return Ok(self.upgrade(key, conversation)?);
            }
            match request.method.as_str() {
                "HEAD" => response.write_head(self.stream)?,
                _ => response.write(self.stream)?,
            }
            if request.header_lists("connection", "close") {
                return Ok(());
            }
        }
    }

    fn next_request(&mut self, guard: &Guard) -> Result<Request, Ending> {
        let deadline = Instant::now() + limits::REQUEST_TIME;
        let (mut request, head_length) = loop {
            match Request::parse_head(&self.pending)? {
                Some(parsed) => break parsed,
                None => self.receive(deadline)?,
            }
        };
        guard.admit(&mut request, self.stream)?;
        let end = head_length + request.body_length()?;
        while self.pending.len() < end {
            self.receive(deadline)?;
        }
        request.body = self.pending.drain(..end).skip(head_length).collect();
        Ok(request)
    }

    fn receive(&mut self, deadline: Instant) -> io::Result<()> {
        // A timeout of zero is an error, which suits a deadline that has passed.
        self.stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        let mut chunk = [0; 16 << 10];
        match self.stream.read(&mut chunk) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.pending.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn upgrade(&mut self, key: &str, conversation: Conversation) -> io::Result<()> {
        let head = format!(
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Accept: {}\r\n\r\n",
            derive_accept_key(key.as_bytes())
        );
        self.stream.write_all(head.as_bytes())?;
        self.stream.set_read_timeout(None)?;
        conversation(Socket::new(self.stream.try_clone()?, std::mem::take(&mut self.pending)));
        Ok(())
    }

    /// Closing with input unread resets the connection, and the client would lose our last words.
    fn linger(&mut self) {
        let deadline = Instant::now() + limits::LINGER_TIME;
        if self.stream.shutdown(Shutdown::Write).is_ok() {
            while self.receive(deadline).is_ok() {
                self.pending.clear();
            }
        }
    }
}

fn websocket_key(request: &Request) -> Option<&str> {
    let is_upgrade = request.method == "GET"
        && request.header_lists("upgrade", "websocket")
        && request.header("sec-websocket-version") == Some("13");
    request.header("sec-websocket-key").filter(|_| is_upgrade)
}
