//! One client's requests, in turn, until it leaves, is refused or turns to WebSocket.

use std::convert::Infallible;
use std::io::{self, Read};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tungstenite::handshake::derive_accept_key;

use crate::guard::Guard;
use crate::peer::Ends;
use crate::response::Conversation;
use crate::{Request, Response, Socket, limits};

pub(crate) type Handler = dyn Fn(&Request) -> Response + Send + Sync;

pub(crate) struct Connection {
    pub guard: Arc<Guard>,
    pub handler: Arc<Handler>,
    pub ends: Ends,
    /// The server has too many already.
    pub is_surplus: bool,
}

impl Connection {
    pub(crate) async fn serve(self, mut stream: tokio::net::TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (upgrade, mut upgraded) = mpsc::unbounded_channel();
        let service = service_fn(|request| {
            Box::pin(async {
                let mut response = self.answer(request).await.unwrap_or_else(|it| it.header("Connection", "close"));
                if let Some(conversation) = response.conversation.take() {
                    let _ = upgrade.send(conversation);
                }
                Ok::<_, Infallible>(response.into_http())
            })
        });
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::REQUEST_TIME)
            .max_buf_size(limits::HEAD_BYTES)
            .half_close(true)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(&mut stream), service)
            .without_shutdown()
            .await;
        let received = served.map(|parts| parts.read_buf.to_vec());
        let conversation = upgraded.try_recv().ok().zip(received.ok());
        let stream = stream.into_std()?;
        spawn_blocking(move || finish(&stream, conversation)).await?
    }

    /// An error is a refusal that ends the connection.
    async fn answer(&self, request: hyper::Request<Incoming>) -> Result<Response, Response> {
        if self.is_surplus {
            return Err(Response::error(503, "too many connections"));
        }
        let (head, body) = request.into_parts();
        let mut request = Request::of(head);
        self.guard.admit(&mut request, self.ends)?;
        request.body = read(body).await?;
        let accept_key = websocket_key(&request).map(derive_accept_key);
        let handler = Arc::clone(&self.handler);
        let answered = spawn_blocking(move || handler(&request)).await;
        let response =
            answered.unwrap_or_else(|_| Response::error(500, "callreel failed on this request: see its stderr"));
        Ok(response.upgraded(accept_key))
    }
}

async fn read(body: Incoming) -> Result<Vec<u8>, Response> {
    let length = body.size_hint().exact().ok_or_else(|| Response::error(411, "send the body with a Content-Length"))?;
    if length > limits::MESSAGE_BYTES as u64 {
        return Err(Response::error(413, format!("a body may have {} bytes at most", limits::MESSAGE_BYTES)));
    }
    match timeout(limits::REQUEST_TIME, body.collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes().into()),
        _ => Err(Response::error(408, "the body did not arrive")),
    }
}

fn websocket_key(request: &Request) -> Option<&[u8]> {
    let is_upgrade = request.method == "GET"
        && request.header("upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"))
        && request.header("sec-websocket-version") == Some("13");
    request.header("sec-websocket-key").filter(|_| is_upgrade).map(str::as_bytes)
}

/// What follows the last response. A conversation comes with the bytes that were received already.
fn finish(mut stream: &TcpStream, conversation: Option<(Conversation, Vec<u8>)>) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    if let Some((conversation, received)) = conversation {
        stream.set_write_timeout(Some(limits::STALL_TIME))?;
        conversation(Socket::new(stream.try_clone()?, received));
    }
    // Closing with input unread resets the connection, and the client would lose our last words.
    let deadline = Instant::now() + limits::LINGER_TIME;
    stream.shutdown(Shutdown::Write)?;
    stream.set_read_timeout(Some(limits::LINGER_TIME))?;
    while Instant::now() < deadline && stream.read(&mut [0; 16 << 10])? > 0 {}
    Ok(())
}
