//! Tells what a file is from its first bytes.

use super::ReadError;
use super::input::little_endian;
use crate::layout::*;

/// How much of a file [`identify`] looks at.
pub const IDENTIFY_BYTES: usize = 4096;
pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The text part: a whole trace, or the `.key` half of a split one.
    Text,
    /// Records with no text before them: the `.data` half of a split trace.
    Records,
    /// Streamed records, whose summary may be in a `.sec` file.
    Stream,
    Packets,
    /// Packets with no header, as in a low-overhead dump. Only reading them all can confirm it.
    BarePackets,
    /// What ART prints on SIGQUIT, which may have a low-overhead dump inside.
    ThreadDump,
}

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"SIMPLEPERF", "a Simpleperf recording, not a method trace; open it in Android Studio or ui.perfetto.dev"),
    (b"PERFILE2", "a perf.data file of Simpleperf or Linux perf, not a method trace; use `simpleperf report`"),
    (b"FLR\0", "a JFR (Java Flight Recorder) recording, not a method trace; use `jfr print` or Mission Control"),
    (b"JAVA PROFILE", "an HPROF heap dump, not a method trace; `callreel heap` reads it"),
    (b"PK\x03\x04", "a zip or jar archive, not a method trace; unpack the trace from it first"),
    (b"\xFD7zXZ\0", "xz-compressed data; unpack it first, since only gzip and zstd are read directly"),
    (b"BZh", "bzip2-compressed data; unpack it first, since only gzip and zstd are read directly"),
    (b"\xFF\xFE", "UTF-16 text, not a method trace; PowerShell's > makes that of one, so copy it with `adb pull`"),
    (b"# tracer:", "a systrace (ftrace) log, not a method trace; open it in ui.perfetto.dev"),
    (b"TRACE:", "a systrace (atrace) log, not a method trace; open it in ui.perfetto.dev"),
    (b"PAR1", "a Parquet file, not a method trace"),
    (b"\x7FELF", "a program or library, not a method trace"),
    (b"{", "JSON, such as a Chrome trace or a profile for a viewer, not a method trace"),
    (b"[", "JSON, such as a Chrome trace or a profile for a viewer, not a method trace"),
    (b"<", "HTML or XML, not a method trace"),
];

pub fn identify(first_bytes: &[u8]) -> Result<Start, ReadError> {
    let text = first_bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(first_bytes).trim_ascii_start();
    if first_bytes.is_empty() {
        Err(ReadError::Empty)
    } else if text.starts_with(b"*version") {
        Ok(Start::Text)
    } else if let Some(version) = first_bytes.strip_prefix(MAGIC).and_then(|rest| rest.get(..2)) {
        match little_endian(version) as u16 {
            1..=3 => Ok(Start::Records),
            0xF2 | 0xF3 => Ok(Start::Stream),
            4 | 5 | 0xF4 | 0xF5 => Ok(Start::Packets),
            version => Err(ReadError::Version { offset: 4, version }),
        }
    } else if first_bytes.starts_with(MAGIC) || MAGIC.starts_with(first_bytes) || b"*version".starts_with(first_bytes) {
        Err(ReadError::CutHeader(first_bytes.len() as u64))
    } else if text.starts_with(b"----- pid ") || text.starts_with(super::low_overhead::MARKER) {
        Ok(Start::ThreadDump)
    } else if let Some((_, what)) = SIGNATURES.iter().find(|(signature, _)| first_bytes.starts_with(signature)) {
        Err(ReadError::Foreign(what))
    } else if is_perfetto(first_bytes) {
        Err(ReadError::Foreign("a Perfetto trace, not a method trace; open it in ui.perfetto.dev"))
    } else if first_bytes[0] == PACKET_EVENTS {
        Ok(Start::BarePackets)
    } else {
        Err(ReadError::Unrecognised)
    }
}

/// A Perfetto trace has no magic: it is a chain of protobuf fields, each number 1 and behind its length.
pub fn is_perfetto(mut bytes: &[u8]) -> bool {
    let is_text = bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let mut packets = 0;
    while let [0x0A, rest @ ..] = bytes {
        bytes = rest;
        let Some(length) = crate::leb128::read_unsigned(&mut bytes) else { break };
        bytes = bytes.get(length as usize..).unwrap_or_default();
        packets += 1;
    }
    packets > 0 && bytes.is_empty() && !is_text
}
