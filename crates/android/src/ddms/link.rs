//! A connection on which no peer can keep us waiting in the middle of a packet.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::packet::{HANDSHAKE, Packet, WireError};

/// What a peer must keep up once it has used up its patience. Without it, one that drips bytes could take for ever.
const SLOWEST_BYTES_A_SECOND: u32 = 64 << 10;

pub(super) struct Link {
    stream: TcpStream,
    /// The longest silence within a packet or the handshake.
    patience: Duration,
    pub longest_packet: u32,
}

impl Link {
    pub fn new(stream: TcpStream, patience: Duration, longest_packet: u32) -> Self {
        // Requests are small and each waits for its reply. Without this they are only slower.
        let _ = stream.set_nodelay(true);
        Self { stream, patience, longest_packet }
    }

    pub fn send_handshake(&self) -> Result<(), WireError> {
        self.send(&HANDSHAKE[..])
    }

    /// Fails at the first wrong byte.
    pub fn expect_handshake(&self) -> Result<(), WireError> {
        let mut transfer = self.transfer();
        let mut byte = [0];
        for expected in HANDSHAKE {
            match transfer.read_exact(&mut byte).map_err(WireError::from) {
                Err(WireError::Cut) => return Err(WireError::Closed),
                Err(WireError::Stalled) => return Err(WireError::Handshake),
                Ok(()) if byte != [*expected] => return Err(WireError::Handshake),
                read => read?,
            }
        }
        Ok(())
    }

    /// `None` if no packet began within `wait`, or a signal came first.
    pub fn receive(&self, wait: Option<Duration>) -> Result<Option<Packet>, WireError> {
        self.stream.set_read_timeout(wait.map(|wait| wait.max(Duration::from_millis(1))))?;
        match self.stream.peek(&mut [0]) {
            Ok(0) => Err(WireError::Closed),
            Ok(_) => Packet::read(&mut self.transfer(), self.longest_packet).map(Some),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn send(&self, mut bytes: impl Read) -> Result<(), WireError> {
        io::copy(&mut bytes, &mut self.transfer())?;
        Ok(())
    }

    fn transfer(&self) -> Transfer<'_> {
        Transfer { link: self, deadline: Instant::now() + self.patience }
    }
}

/// One packet on its way.
struct Transfer<'a> {
    link: &'a Link,
    deadline: Instant,
}

impl Transfer<'_> {
    fn timeout(&self) -> io::Result<Option<Duration>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(Some(left.min(self.link.patience))) }
    }

    fn credit(&mut self, bytes: usize) {
        self.deadline += Duration::from_secs(bytes as u64) / SLOWEST_BYTES_A_SECOND;
    }
}

impl Read for Transfer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.link.stream.set_read_timeout(self.timeout()?)?;
        (&self.link.stream).read(buffer).inspect(|bytes| self.credit(*bytes))
    }
}

impl Write for Transfer<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.link.stream.set_write_timeout(self.timeout()?)?;
        (&self.link.stream).write(buffer).inspect(|bytes| self.credit(*bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
