use std::borrow::Cow;
use std::io::{self, Write};

use tungstenite::http::StatusCode;

use crate::Socket;

pub(crate) type Conversation = Box<dyn FnOnce(Socket)>;

pub struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Cow<'static, [u8]>,
    pub(crate) conversation: Option<Conversation>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), conversation: None }
            .header("Content-Type", content_type)
            .header("Cache-Control", "no-store")
            .header("X-Content-Type-Options", "nosniff")
            // The URL holds the token.
            .header("Referrer-Policy", "no-referrer")
    }

    pub fn ok(content_type: &str, body: impl Into<Cow<'static, [u8]>>) -> Self {
        Self::new(200, content_type, body)
    }

    pub fn json(body: impl Into<Vec<u8>>) -> Self {
        Self::ok("application/json", body.into())
    }

    /// A status with one line of plain text.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", (message.into() + "\n").into_bytes())
    }

    /// Makes the connection a WebSocket, and runs `conversation` on its thread. Other requests get status 426.
    pub fn websocket(conversation: impl FnOnce(Socket) + 'static) -> Self {
        let refusal = Self::error(426, "this address takes a WebSocket of version 13")
            .header("Upgrade", "websocket")
            .header("Sec-WebSocket-Version", "13");
        Self { conversation: Some(Box::new(conversation)), ..refusal }
    }

    /// Sets a header, in place of an earlier one of that name. Control characters are left out.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        let mut value = value.into();
        value.retain(|character| !character.is_control());
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name, value));
        self
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub(crate) fn write_head(&self, mut out: impl Write) -> io::Result<()> {
        let reason = StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        let mut head = format!("HTTP/1.1 {} {}\r\n", self.status, reason.unwrap_or_default());
        for (name, value) in &self.headers {
            head.extend([name, ": ", value, "\r\n"]);
        }
        head += &format!("Content-Length: {}\r\n\r\n", self.body.len());
        out.write_all(head.as_bytes())
    }

    pub(crate) fn write(&self, mut out: impl Write) -> io::Result<()> {
        self.write_head(&mut out)?;
        out.write_all(&self.body)
    }
}
