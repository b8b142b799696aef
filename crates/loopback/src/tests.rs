use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::{Message, WebSocket};

use crate::{Incoming, Origins, Request, Response, Server, Socket, limits};

struct Echo {
    address: SocketAddr,
    token: String,
    ticket: String,
}

fn echo(request: &Request) -> Response {
    match request.path.as_str() {
        "ws" => Response::websocket(echo_messages),
        "sparse" => Response::file("application/octet-stream", sparse_file(), SPARSE_BYTES),
        "panic" => panic!("as the test asked"),
        path => Response::json(format!("{path}|{:?}|{}", request.query, String::from_utf8_lossy(&request.body))),
    }
}

const SPARSE_BYTES: u64 = (1 << 30) + 7;

/// Longer than what is to be sent.
fn sparse_file() -> File {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(b"the end, and more", SPARSE_BYTES - 7).unwrap();
    file
}

fn echo_messages(mut socket: Socket) {
    loop {
        match socket.receive() {
            Incoming::Text(text) => socket.sender().send_text(text).unwrap(),
            Incoming::Binary(bytes) => socket.sender().send_binary(bytes).unwrap(),
            Incoming::TooLarge => socket.sender().send_text("too large".into()).unwrap(),
            Incoming::Closed => return,
        }
    }
}

impl Echo {
    fn start(origins: Origins) -> Self {
        let server = Server::bind(0, origins).unwrap();
        let token = server.url().split('/').nth(3).unwrap().to_owned();
        let ticket = server.ticket_url().split('/').nth(3).unwrap().to_owned();
        let address = server.address();
        std::thread::spawn(|| server.run(echo));
        Self { address, token, ticket }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream
    }

    fn send(&self, request: &str) -> String {
        let mut stream = self.connect();
        stream.write_all(request.replace("TOKEN", &self.token).replace('\n', "\r\n").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn status(&self, path: &str, headers: &str) -> u16 {
        self.send(&format!("GET {path} HTTP/1.1\n{headers}\nConnection: close\n\n"))[9..12].parse().unwrap()
    }

    fn websocket(&self) -> WebSocket<TcpStream> {
        tungstenite::client(format!("ws://{}/{}/ws", self.address, self.token), self.connect()).unwrap().0
    }
}

const HOST: &str = "Host: localhost:1";

#[test]
fn one_connection_carries_decoded_requests_in_turn() {
    let responses = Echo::start(Origins::Own).send(
        "POST /TOKEN/a%20b?x=1+%26&y HTTP/1.1\nHost: localhost\nContent-Length: 2\n\nhi\
         GET /TOKEN/ HTTP/1.0\nHost: localhost\n\n",
    );
    assert!(responses.contains(r#"a b|[("x", "1 &"), ("y", "")]|hiHTTP/1.0 200 OK"#), "{responses}");
    assert!(responses.ends_with("\r\n\r\n|[]|"), "{responses}");
}

#[test]
fn only_the_whole_token_admits() {
    let server = Echo::start(Origins::Own);
    for path in ["/", "//", "/x/", "/TOKENx/", &format!("/{}/", &server.token[..31]), "/x/TOKEN/", "*"] {
        assert_eq!(server.status(path, HOST), 403, "{path}");
    }
    assert_eq!(server.status("/TOKEN/", HOST), 200);
    assert_eq!(server.status("/TOKEN", HOST), 302);
    assert_ne!(server.token, Echo::start(Origins::Own).token);
}

#[test]
fn the_ticket_leads_to_the_token_once() {
    let server = Echo::start(Origins::Own);
    let redeem = || server.send(&format!("GET /{}/ HTTP/1.1\n{HOST}\nConnection: close\n\n", server.ticket));
    assert!(redeem().contains(&format!("Location: /{}/", server.token)));
    let again = redeem();
    assert!(again.starts_with("HTTP/1.1 403") && !again.contains(&server.token), "{again}");
}

#[test]
fn foreign_hosts_and_origins_are_refused_on_upgrades_too() {
    let server = Echo::start(Origins::Loopback);
    let upgrade = "Upgrade: websocket\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: a2V5";
    for headers in [
        "Host: other.test",
        "Host: localhost.other.test:80",
        "Host: localhost\nHost: other.test",
        "Accept: */*",
        "Host: localhost\nOrigin: http://other.test",
        "Host: localhost\nOrigin: http://127.0.0.1.other.test",
        "Host: localhost\nOrigin: null",
    ] {
        assert_eq!(server.status("/TOKEN/", headers), 403, "{headers}");
        assert_eq!(server.status("/TOKEN/ws", &format!("{headers}\n{upgrade}")), 403, "{headers}");
    }
    let neighbour = format!("{HOST}\nOrigin: http://localhost:2");
    assert_eq!(server.status("/TOKEN/", &neighbour), 200);
    let strict = Echo::start(Origins::Own);
    assert_eq!(strict.status("/TOKEN/", &neighbour), 403);
    assert_eq!(strict.status("/TOKEN/", &format!("{HOST}\nOrigin: http://localhost:1")), 200);
}

#[test]
fn bad_requests_get_their_status_while_silent_clients_wait() {
    let server = Echo::start(Origins::Own);
    let _silent: Vec<TcpStream> = (0..20).map(|_| server.connect()).collect();
    assert!(server.send("\u{1}\n\n").starts_with("HTTP/1.1 400"));
    assert_eq!(server.status(&format!("/TOKEN/{}", "x".repeat(4 * limits::HEAD_BYTES)), HOST), 431);
    assert_eq!(server.status("/TOKEN/", &format!("{HOST}\nContent-Length: {}", limits::MESSAGE_BYTES + 1)), 413);
    assert_eq!(server.status("/TOKEN/", &format!("{HOST}\nTransfer-Encoding: chunked")), 411);
    assert_eq!(server.status("/TOKEN/ws", HOST), 426);
    assert_eq!(server.status("/TOKEN/panic", HOST), 500);
    assert_eq!(server.status("/TOKEN/", HOST), 200);
}

#[test]
fn a_websocket_answers_until_a_message_is_too_large() {
    let server = Echo::start(Origins::Own);
    let mut socket = server.websocket();
    socket.send(Message::Ping("p".into())).unwrap();
    assert_eq!(socket.read().unwrap(), Message::Pong("p".into()));
    let largest = Message::text("x".repeat(limits::MESSAGE_BYTES));
    socket.send(largest.clone()).unwrap();
    assert!(socket.read().unwrap() == largest);
    socket.send(Message::text("x".repeat(8 * limits::MESSAGE_BYTES))).unwrap();
    assert_eq!(socket.read().unwrap(), Message::text("too large"));
    assert!(matches!(socket.read().unwrap(), Message::Close(Some(frame)) if frame.code == CloseCode::Size));
}

#[test]
fn a_file_of_a_gigabyte_arrives_whole() {
    let server = Echo::start(Origins::Own);
    let mut stream = server.connect();
    write!(stream, "GET /{}/sparse HTTP/1.1\r\n{HOST}\r\nConnection: close\r\n\r\n", server.token).unwrap();
    let mut response = BufReader::new(stream);
    let head: Vec<_> = (&mut response).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head.contains(&format!("Content-Length: {SPARSE_BYTES}")), "{head:?}");
    io::copy(&mut (&mut response).take(SPARSE_BYTES - 7), &mut io::sink()).unwrap();
    assert_eq!(io::read_to_string(response).unwrap(), "the end");
}

#[test]
fn connections_beyond_the_limit_get_status_503() {
    let server = Echo::start(Origins::Own);
    let _silent: Vec<TcpStream> = (0..limits::CONNECTIONS).map(|_| server.connect()).collect();
    assert_eq!(server.status("/TOKEN/", HOST), 503);
}
