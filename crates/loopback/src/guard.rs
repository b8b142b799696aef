//! Decides who may ask: the token keeps out other users, `Origin` other web pages, and `Host` DNS rebinding.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use constant_time_eq::constant_time_eq;

use crate::peer::Ends;
use crate::{Request, Response};

/// The web pages that may use a server. A request with no `Origin`, as programs send, is always allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origins {
    /// Only those that it serves.
    Own,
    /// Those of any server on this machine.
    Loopback,
}

pub(crate) struct Guard {
    token: String,
    ticket: String,
    is_ticket_used: AtomicBool,
    origins: Origins,
}

impl Guard {
    pub(crate) fn new(origins: Origins) -> io::Result<Self> {
        Ok(Self { token: new_secret()?, ticket: new_secret()?, is_ticket_used: AtomicBool::new(false), origins })
    }

    pub(crate) fn ticket(&self) -> &str {
        &self.ticket
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    /// Takes the token off the request's path, or gives the answer that ends the request.
    pub(crate) fn admit(&self, request: &mut Request, ends: Ends) -> Result<(), Response> {
        let hosts: Vec<&str> = request.headers_named("host").collect();
        let host = match hosts[..] {
            [host] if is_loopback(host) => host,
            _ => return Err(Response::error(403, "the Host header must be 127.0.0.1 or localhost")),
        };
        if !request.headers_named("origin").all(|origin| self.allows(origin, host)) {
            return Err(Response::error(403, "pages of this origin may not use this server"));
        }
        let path = request.path.strip_prefix('/').unwrap_or_default();
        let (token, rest) = path.split_once('/').map_or((path, None), |(token, rest)| (token, Some(rest)));
        if token == self.ticket && ends.is_from_owner(None) && !self.is_ticket_used.swap(true, Ordering::SeqCst) {
            return Err(Response::error(302, "").header("Location", format!("/{}/", self.token)));
        }
        if !constant_time_eq(token.as_bytes(), self.token.as_bytes()) {
            return Err(Response::error(403, "missing or wrong token: use the whole URL that callreel printed"));
        }
        // A page's relative links need the final slash.
        let rest = rest.ok_or_else(|| Response::error(302, "").header("Location", format!("/{token}/")))?;
        request.path = rest.to_owned();
        Ok(())
    }

    fn allows(&self, origin: &str, host: &str) -> bool {
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        authority.is_some_and(|authority| match self.origins {
            Origins::Own => authority.eq_ignore_ascii_case(host),
            Origins::Loopback => is_loopback(authority),
        })
    }
}

fn new_secret() -> io::Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(format!("cannot make a token: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(random)))
}

/// Any port will do, since `ssh -L` may forward another one to ours.
fn is_loopback(authority: &str) -> bool {
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => authority,
    };
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| name.eq_ignore_ascii_case(known))
}
