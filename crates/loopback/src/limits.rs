//! What one client can make the server hold, and for how long.

use std::time::Duration;

/// The request line and the headers together. The read that passes this size is the last.
pub const HEAD_BYTES: usize = 64 << 10;
/// A request's body, or a WebSocket message from a client.
pub const MESSAGE_BYTES: usize = 1 << 20;
/// More connections than this at once get status 503.
pub const CONNECTIONS: usize = 256;
/// For a request's head to arrive, counted from the connection's start or the previous response, and then for its body.
pub const REQUEST_TIME: Duration = Duration::from_secs(30);
/// For a client to take some more of a WebSocket's message.
pub const STALL_TIME: Duration = Duration::from_secs(60);
/// For a refused client to finish sending.
pub(crate) const LINGER_TIME: Duration = Duration::from_secs(5);
