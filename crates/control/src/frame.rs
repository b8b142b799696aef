//! One message on a stream: its length in 4 bytes, to which any descriptors are attached, and then its bytes.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub const LONGEST_REQUEST: usize = 4 << 20;
pub const LONGEST_REPLY: usize = 1 << 30;
const MOST_FILES: usize = 4;

pub struct Frame {
    pub bytes: Vec<u8>,
    pub files: Vec<File>,
}

/// A control message of descriptors, laid out as the `CMSG` macros would.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptors: [RawFd; MOST_FILES],
}

pub fn send(stream: &UnixStream, bytes: &[u8], mut files: &[BorrowedFd<'_>], limit: usize) -> io::Result<()> {
    if bytes.len() > limit || files.len() > MOST_FILES {
        return Err(too_long(bytes.len(), limit));
    }
    for mut rest in [&(bytes.len() as u32).to_le_bytes(), bytes] {
        while !rest.is_empty() {
            let sent = retrying(|| send_some(stream, rest, files))?;
            rest = rest.get(sent..).unwrap_or_default();
            files = &[];
        }
    }
    Ok(())
}

/// `None` means that the other end closed the stream between two messages.
pub fn receive(mut stream: &UnixStream, limit: usize) -> io::Result<Option<Frame>> {
    let mut length = [0; 4];
    let [first, rest @ ..] = &mut length;
    let Some(files) = retrying(|| receive_byte(stream, first))? else { return Ok(None) };
    stream.read_exact(rest)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > limit {
        return Err(too_long(length, limit));
    }
    let mut bytes = Vec::new();
    if stream.take(length as u64).read_to_end(&mut bytes)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(Some(Frame { bytes, files }))
}

/// Whether, within the time, there is something to read or accept, or the socket is closed.
pub fn await_input(socket: impl AsFd, longest: Option<Duration>) -> io::Result<bool> {
    let mut wanted = libc::pollfd { fd: socket.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let milliseconds = longest.and_then(|time| time.as_millis().try_into().ok()).unwrap_or(-1);
    // SAFETY: the pointer is to one `pollfd`, as the count says.
    retrying(|| checked(unsafe { libc::poll(&mut wanted, 1, milliseconds) } as isize)).map(|ready| ready > 0)
}

fn too_long(length: usize, limit: usize) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("a message has {length} bytes, and the limit is {limit}"))
}

fn send_some(stream: &UnixStream, bytes: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<usize> {
    let mut part = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: both are plain integers and pointers, for which zeroes are valid.
    let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { std::mem::zeroed() };
    message.msg_iov = &raw mut part;
    message.msg_iovlen = 1;
    if !files.is_empty() {
        rights.descriptors.iter_mut().zip(files).for_each(|(slot, file)| *slot = file.as_raw_fd());
        let length = size_of::<libc::cmsghdr>() + size_of_val(files);
        rights.header.cmsg_level = libc::SOL_SOCKET;
        rights.header.cmsg_type = libc::SCM_RIGHTS;
        rights.header.cmsg_len = length as _;
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = length as _;
    }
    // SAFETY: each pointer in `message` is to a live value of at least the stated length, which is only read.
    checked(unsafe { libc::sendmsg(stream.as_raw_fd(), &message, libc::MSG_NOSIGNAL) })
}

fn receive_byte(stream: &UnixStream, byte: &mut u8) -> io::Result<Option<Vec<File>>> {
    let mut part = libc::iovec { iov_base: std::ptr::from_mut(byte).cast(), iov_len: 1 };
    // SAFETY: both are plain integers and pointers, for which zeroes are valid.
    let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { std::mem::zeroed() };
    message.msg_iov = &raw mut part;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    // SAFETY: each pointer in `message` is to a live value of the stated length.
    if checked(unsafe { libc::recvmsg(stream.as_raw_fd(), &mut message, libc::MSG_CMSG_CLOEXEC) })? == 0 {
        return Ok(None);
    }
    let has_files = (rights.header.cmsg_level, rights.header.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    let length: usize = if has_files { rights.header.cmsg_len as _ } else { 0 };
    let count = length.saturating_sub(size_of::<libc::cmsghdr>()) / size_of::<RawFd>();
    // SAFETY: the kernel has just made these descriptors for us, so nothing else owns them.
    Ok(Some(rights.descriptors.iter().take(count).map(|&number| unsafe { File::from_raw_fd(number) }).collect()))
}

fn checked(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

fn retrying<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Who is at the other end, in terms of our own namespaces.
pub fn peer(stream: &UnixStream) -> io::Result<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the pointer is to a `ucred`, and `size` is its size.
    let result = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    if result == 0 { Ok(peer) } else { Err(io::Error::last_os_error()) }
}
