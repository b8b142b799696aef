//! An HTTP and WebSocket server on 127.0.0.1. Internal to callreel: the API may change in any release.
//!
//! Every process and every web page on the machine can reach a loopback port, so a request gets to the handler only if
//! its path starts with a random token, and its `Host` and `Origin` name this machine. hyper speaks HTTP. The work
//! behind a request blocks, so handlers and WebSockets run on threads of their own.
//!
//! ```text
//! let server = Server::bind(0, Origins::Own)?;
//! println!("{}", server.url());
//! server.run(|request| match request.path.as_str() {
//!     "" => Response::ok("text/html", PAGE),
//!     "ws" => Response::websocket(|mut socket| while let Incoming::Text(text) = socket.receive() { .. }),
//!     _ => Response::error(404, "no such page"),
//! })?;
//! ```

mod body;
mod connection;
mod guard;
pub mod limits;
mod peer;
mod request;
mod response;
mod server;
mod socket;
#[cfg(test)]
mod tests;

pub use guard::Origins;
pub use peer::is_from_owner;
pub use request::Request;
pub use response::Response;
pub use server::Server;
pub use socket::{Incoming, Sender, Socket};
