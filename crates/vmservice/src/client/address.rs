//! Where a VM service listens.

use std::net::IpAddr;
use std::str::FromStr;

use tungstenite::http::Uri;

use super::ClientError;

/// Its path is a secret, so messages name only the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub(super) host: String,
    pub(super) port: u16,
    /// With a slash at each end.
    path: String,
}

impl Address {
    pub fn host_and_port(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) fn websocket_url(&self) -> String {
        format!("ws://{}{}ws", self.host_and_port(), self.path)
    }

    /// Without the brackets of an IPv6 address.
    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_start_matches('[').trim_end_matches(']')
    }

    /// A VM sends its clients on to DDS. A server that names another machine is not followed: the user did not ask us
    /// to go there.
    pub(super) fn may_lead_to(&self, next: &Self) -> bool {
        self.host == next.host || self.is_loopback() && next.is_loopback()
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.bare_host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl FromStr for Address {
    type Err = ClientError;

    fn from_str(text: &str) -> Result<Self, ClientError> {
        let error = |problem| ClientError::Address { text: text.to_owned(), problem };
        let uri: Uri = text.trim().parse().map_err(|_| error("it is not a URL"))?;
        match uri.scheme_str() {
            Some("http" | "ws") => {}
            Some("https" | "wss") => return Err(error("TLS is not supported, so forward the port instead")),
            _ => return Err(error("it starts with neither http:// nor ws://")),
        }
        if uri.query().is_some() {
            return Err(error("it has a query, as the address of DevTools does"));
        }
        let (host, port) = uri.host().zip(uri.port_u16()).ok_or_else(|| error("it lacks a host and a port"))?;
        let path = uri.path().trim_end_matches('/');
        Ok(Self { host: host.to_owned(), port, path: format!("{}/", path.strip_suffix("/ws").unwrap_or(path)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    #[test]
    fn every_spelling_leads_to_the_same_socket() {
        for text in ["http://[::1]:81/aB=/", "http://[::1]:81/aB=", "ws://[::1]:81/aB=/ws", " ws://[::1]:81/aB=/ws/\n"]
        {
            assert_eq!(address(text).websocket_url(), "ws://[::1]:81/aB=/ws");
        }
        assert_eq!(address("http://localhost:81").websocket_url(), "ws://localhost:81/ws");
    }

    #[test]
    fn what_is_no_service_is_refused_with_the_reason() {
        for (text, reason) in [
            ("", "not a URL"),
            ("127.0.0.1:8181", "neither http"),
            ("https://127.0.0.1:8181/", "TLS"),
            ("http://127.0.0.1/token/", "a port"),
            ("http://127.0.0.1:9100/devtools/?uri=x", "DevTools"),
        ] {
            let message = text.parse::<Address>().unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }

    #[test]
    fn a_redirect_stays_on_its_machine() {
        let (local, named) = (address("http://127.0.0.1:1/"), address("http://device.invalid:1/"));
        assert!(local.may_lead_to(&address("http://localhost:2/t/")) && named.may_lead_to(&named));
        assert!(!local.may_lead_to(&named) && !named.may_lead_to(&local));
    }
}
