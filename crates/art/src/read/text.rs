//! The text part, from `*version` to `*end`: a file's header in some layouts and its summary in the others.

use callreel_model::utf8::decode_modified_utf8;
use callreel_model::{Method, MethodId, ThreadId};

use super::identify::BYTE_ORDER_MARK;
use super::input::Cursor;
use super::{Damage, Metadata, ReadError};

const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Section {
    Version,
    Keys,
    Threads,
    Methods,
    Unknown,
}

/// Reads up to the end of the `*end` line, or up to `end` if that comes first.
pub(super) fn read(cursor: &mut Cursor, end: u64, metadata: &mut Metadata) -> Result<(), ReadError> {
    if cursor.peek(3)?.starts_with(BYTE_ORDER_MARK) {
        cursor.skip(3);
    }
    let mut section = Section::Unknown;
    while cursor.offset() < end {
        let offset = cursor.offset();
        let line = next_line(cursor, end)?;
        let is_whole = line.ends_with(b"\n");
        let line = without_line_end(line);
        match (line.trim_ascii(), section) {
            (b"*end", _) => {
                metadata.has_summary = true;
                break;
            }
            // The rest of an unfinished line might have changed its meaning.
            _ if !is_whole => {}
            (b"", _) => {}
            (b"*version", _) => section = Section::Version,
            (b"*threads", _) => section = Section::Threads,
            (b"*methods", _) => section = Section::Methods,
            (number, Section::Version) => {
                let version = parse(number, 10).and_then(|version| version.try_into().ok());
                let version = version.ok_or(Damage::NoVersion.at(offset))?;
                // The binary header's version comes first in some layouts, and has the streaming bits.
                metadata.version = if metadata.version == 0 { version } else { metadata.version };
                section = Section::Keys;
            }
            ([b'*', ..], Section::Keys | Section::Methods) => section = Section::Unknown,
            (pair, Section::Keys) => {
                if let Some((key, value)) = String::from_utf8_lossy(pair).split_once('=') {
                    metadata.keys.push((key.trim().to_owned(), value.trim().to_owned()));
                    metadata.charge(pair, offset)?;
                }
            }
            (_, Section::Threads) => {
                // A line without an id is the rest of a name that holds a newline.
                let (id, name) = split_at_tab(line);
                if let Some(id) = parse(id.trim_ascii(), 10).and_then(|id| id.try_into().ok()) {
                    metadata.add_thread(ThreadId(id), name, offset)?;
                }
            }
            (_, Section::Methods) => method_line(line, offset, metadata)?,
            (_, Section::Unknown) => {}
        }
    }
    Ok(())
}

/// With its line end, unless `end` comes first.
fn next_line<'a>(cursor: &'a mut Cursor, end: u64) -> Result<&'a [u8], ReadError> {
    let offset = cursor.offset();
    let left = (end - cursor.offset()).min(cursor.remaining()) as usize;
    let mut wanted = 256;
    let length = loop {
        let bytes = &cursor.peek(wanted)?[..wanted.min(left)];
        match bytes.iter().position(|byte| *byte == b'\n') {
            Some(newline) => break newline + 1,
            None if bytes.len() == left => break left,
            None if wanted >= MAX_LINE_BYTES => return Err(Damage::LongLine.at(offset)),
            None => wanted *= 4,
        }
    };
    Ok(cursor.take(length)?.unwrap_or_default())
}

/// A method's id, a tab, and its names.
pub(super) fn method_line(line: &[u8], offset: u64, metadata: &mut Metadata) -> Result<(), ReadError> {
    let (id, fields) = split_at_tab(line);
    let id = match id.trim_ascii() {
        // How some C libraries print a null pointer.
        b"(nil)" => Some(0),
        id => parse(id.strip_prefix(b"0x").or(id.strip_prefix(b"0X")).unwrap_or(id), 16),
    };
    metadata.add_method(MethodId(id.ok_or(Damage::MethodLine.at(offset))?), fields, offset)
}

/// Class, name, descriptor and source file, of which the last ones may be missing.
pub(super) fn method(fields: &[u8]) -> Method {
    let fields = decode_modified_utf8(without_line_end(fields));
    let mut fields = fields.split('\t');
    let [class, name, signature, source] = [(); 4].map(|()| fields.next().unwrap_or_default());
    let source = if source == "(null)" { "" } else { source };
    Method {
        class: class.to_owned(),
        name: name.to_owned(),
        signature: signature.to_owned(),
        source: source.to_owned(),
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn split_at_tab(line: &[u8]) -> (&[u8], &[u8]) {
    line.iter().position(|byte| *byte == b'\t').map_or((line, &[]), |tab| (&line[..tab], &line[tab + 1..]))
}

fn parse(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Reads a summary of `length` bytes, which must end the file.
pub(super) fn summary(cursor: &mut Cursor, length: u64, metadata: &mut Metadata) -> Result<(), ReadError> {
    let start = cursor.offset();
    let is_cut = length > cursor.remaining();
    let end = start + length.min(cursor.remaining());
    let first = &cursor.peek(8)?[..8.min(end - start) as usize];
    if !b"*version".starts_with(first) || length < 8 {
        return Err(Damage::Summary.at(start));
    }
    read(cursor, end, metadata)?;
    cursor.skip((end - cursor.offset()) as usize);
    if is_cut && !metadata.has_summary {
        metadata.cut_at = Some(start);
    } else if !metadata.has_summary {
        return Err(Damage::Summary.at(start));
    } else if !cursor.at_blank_end()? {
        return Err(Damage::AfterSummary(cursor.remaining()).at(end));
    }
    Ok(())
}
