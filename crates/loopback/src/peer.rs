//! Who is at the other end of a connection on this machine. Specific to Linux.

use std::fs;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;

const ROOT: u32 = 0;

/// The addresses of one connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ends {
    pub client: SocketAddr,
    pub server: SocketAddr,
}

/// Whether the client runs as root, as our user or as `other_user`.
pub fn is_from_owner(stream: &TcpStream, other_user: Option<u32>) -> bool {
    let (Ok(client), Ok(server)) = (stream.peer_addr(), stream.local_addr()) else { return false };
    Ends { client, server }.is_from_owner(other_user)
}

impl Ends {
    pub(crate) fn is_from_owner(self, other_user: Option<u32>) -> bool {
        let own_user = fs::metadata("/proc/self").ok().map(|process| process.uid());
        self.client_user().is_some_and(|user| user == ROOT || Some(user) == own_user || Some(user) == other_user)
    }

    /// The client's own socket is in one of the kernel's tables. Java's are IPv6 sockets, even for an IPv4 address.
    fn client_user(self) -> Option<u32> {
        let user_in = |table| fs::read_to_string(table).ok()?.lines().find_map(|row| user_if_between(row, self));
        ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(user_in)
    }
}

fn user_if_between(row: &str, ends: Ends) -> Option<u32> {
    let [_, local, remote, _, _, _, _, user, _, inode, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    // A socket that its owner has closed is listed as root's, without an inode.
    (inode != "0" && address(local)? == ends.client && address(remote)? == ends.server).then(|| user.parse().ok())?
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(host.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let host = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(SocketAddr::new(host.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
