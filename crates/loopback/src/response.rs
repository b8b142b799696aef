use std::fs::File;

use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::HeaderValue;

use crate::Socket;
use crate::body::Body;

pub(crate) type Conversation = Box<dyn FnOnce(Socket) + Send>;

pub struct Response {
    http: Box<hyper::Response<Body>>,
    pub(crate) conversation: Option<Conversation>,
}

impl Response {
    fn new(status: u16, content_type: &str, body: Body) -> Self {
        let mut http = Box::new(hyper::Response::new(body));
        *http.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self { http, conversation: None }
            .header("Content-Type", content_type)
            .header("Cache-Control", "no-store")
            .header("X-Content-Type-Options", "nosniff")
            // The URL holds the token.
            .header("Referrer-Policy", "no-referrer")
    }

    pub fn ok(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self::new(200, content_type, Body::Bytes(body.into()))
    }

    /// Streams the first `size` bytes of `file`.
    pub fn file(content_type: &str, file: File, size: u64) -> Self {
        Self::new(200, content_type, Body::File(file, 0..size))
    }

    pub fn json(body: impl Into<Bytes>) -> Self {
        Self::ok("application/json", body)
    }

    /// A status with one line of plain text.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", Body::Bytes((message.into() + "\n").into()))
    }

    /// Makes the connection a WebSocket, and runs `conversation` on a thread. Other requests get status 426.
    pub fn websocket(conversation: impl FnOnce(Socket) + Send + 'static) -> Self {
        let refusal = Self::error(426, "this address takes a WebSocket of version 13")
            .header("Upgrade", "websocket")
            .header("Sec-WebSocket-Version", "13");
        Self { conversation: Some(Box::new(conversation)), ..refusal }
    }

    /// Sets a header, in place of an earlier one of that name. One with a control character is left out.
    pub fn header(mut self, name: &'static str, value: impl AsRef<str>) -> Self {
        if let Ok(value) = HeaderValue::from_str(value.as_ref()) {
            self.http.headers_mut().insert(name, value);
        }
        self
    }

    /// Keeps its conversation only if the request was a WebSocket's, to which `accept_key` is the answer.
    pub(crate) fn upgraded(self, accept_key: Option<String>) -> Self {
        let Some(accept_key) = accept_key.filter(|_| self.conversation.is_some()) else {
            return Self { conversation: None, ..self };
        };
        Self { conversation: self.conversation, ..Self::new(101, "text/plain", Body::Bytes(Bytes::new())) }
            .header("Upgrade", "websocket")
            .header("Connection", "Upgrade")
            .header("Sec-WebSocket-Accept", accept_key)
    }

    pub(crate) fn into_http(self) -> hyper::Response<Body> {
        *self.http
    }
}
