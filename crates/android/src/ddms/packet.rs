//! JDWP's packets, which carry the chunks.

use std::io::{self, ErrorKind, Read};

pub(super) const HANDSHAKE: &[u8; 14] = b"JDWP-Handshake";
const HEADER_BYTES: u32 = 11;
const REPLY_FLAG: u8 = 0x80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    /// A reply repeats its command's.
    pub id: u32,
    pub role: Role,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Command { set: u8, number: u8 },
    Reply { error: u16 },
}

impl Role {
    /// The one command that carries chunks. Either side may send it.
    pub const DDMS: Self = Self::Command { set: 199, number: 1 };
    pub const SUCCESS: Self = Self::Reply { error: 0 };
    pub const NOT_IMPLEMENTED: Self = Self::Reply { error: 99 };
}

/// After any of these, the place of the next packet is unknown. Each is said of the peer.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("closed the connection")]
    Closed,
    #[error("closed the connection in the middle of a packet")]
    Cut,
    #[error("was too slow to send or take a packet")]
    Stalled,
    #[error("did not send JDWP's handshake")]
    Handshake,
    #[error("sent a packet that claims {claimed} bytes, where {HEADER_BYTES} to {longest} are allowed")]
    Length { claimed: u32, longest: u32 },
    #[error("cannot be reached: {0}")]
    Other(io::Error),
}

impl From<io::Error> for WireError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Cut,
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Self::Closed,
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Self::Stalled,
            _ => Self::Other(error),
        }
    }
}

impl Packet {
    /// Memory grows with the bytes that arrive, not with the length that is claimed.
    pub fn read(input: &mut impl Read, longest: u32) -> Result<Self, WireError> {
        let claimed = u32::from_be_bytes(array(input)?);
        if !(HEADER_BYTES..=longest).contains(&claimed) {
            return Err(WireError::Length { claimed, longest });
        }
        let id = u32::from_be_bytes(array(input)?);
        let role = match array(input)? {
            [flags, set, number] if flags & REPLY_FLAG == 0 => Role::Command { set, number },
            [_, high, low] => Role::Reply { error: u16::from_be_bytes([high, low]) },
        };
        let mut payload = Vec::new();
        let expected = u64::from(claimed - HEADER_BYTES);
        if (input.take(expected).read_to_end(&mut payload)? as u64) < expected {
            return Err(WireError::Cut);
        }
        Ok(Self { id, role, payload })
    }

    pub fn encode(&self) -> Vec<u8> {
        self.encode_before(0)
    }

    /// For a payload that goes on with `more_bytes`, which the caller sends.
    pub(super) fn encode_before(&self, more_bytes: u32) -> Vec<u8> {
        let length = HEADER_BYTES + self.payload.len() as u32 + more_bytes;
        let role = match self.role {
            Role::Command { set, number } => [0, set, number],
            Role::Reply { error } => [REPLY_FLAG, (error >> 8) as u8, error as u8],
        };
        [&length.to_be_bytes()[..], &self.id.to_be_bytes(), &role, &self.payload].concat()
    }
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}
