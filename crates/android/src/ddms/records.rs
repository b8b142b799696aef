//! The body of REAL's reply: an app's latest allocations, newest first.

use std::sync::Arc;

use callreel_model::descriptor::{of_source_name, primitive_name};
use indexmap::IndexSet;

use super::fields::{Fields, Malformed, put_text, put_u32};

pub const MAX_RECORDS: usize = u16::MAX as usize;
pub(super) const MAX_DEPTH: usize = u8::MAX as usize;
const MAX_NAMES: usize = u16::MAX as usize;
const HEADER_BYTES: u8 = 15;
const ENTRY_BYTES: u8 = 9;
const FRAME_BYTES: u8 = 8;
const UNKNOWN_LINE: i16 = -1;

/// One object. Names and stacks are shared, since few of them are distinct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// As in source code: `com.acme.Order$Line`, `byte[]`.
    pub class: Arc<str>,
    pub bytes: u32,
    pub thread: u16,
    /// Innermost first.
    pub stack: Arc<[Frame]>,
}

/// It has no line, as recordings keep none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub class: Arc<str>,
    pub method: Arc<str>,
    pub file: Arc<str>,
}

/// Takes as many of the first records as the format has room for.
pub fn encode_records(records: &[Record]) -> Vec<u8> {
    let [mut classes, mut methods, mut files] = [(); 3].map(|()| IndexSet::<&str>::new());
    let mut entries = Vec::new();
    let mut count = 0u16;
    for record in records.iter().take(MAX_RECORDS) {
        let stack = &record.stack[..record.stack.len().min(MAX_DEPTH)];
        if classes.len().max(methods.len()).max(files.len()) + stack.len() + 1 > MAX_NAMES {
            break;
        }
        let index = |(position, _): (usize, bool)| (position as u16).to_be_bytes();
        put_u32(&mut entries, record.bytes);
        entries.extend(record.thread.to_be_bytes());
        entries.extend(index(classes.insert_full(&record.class)));
        entries.push(stack.len() as u8);
        for Frame { class, method, file } in stack {
            let names = [classes.insert_full(class), methods.insert_full(method), files.insert_full(file)];
            entries.extend(names.into_iter().flat_map(index).chain(UNKNOWN_LINE.to_be_bytes()));
        }
        count += 1;
    }
    let mut body = vec![HEADER_BYTES, ENTRY_BYTES, FRAME_BYTES];
    body.extend(count.to_be_bytes());
    put_u32(&mut body, u32::from(HEADER_BYTES) + entries.len() as u32);
    body.extend([&classes, &methods, &files].into_iter().flat_map(|table| (table.len() as u16).to_be_bytes()));
    body.extend(entries);
    classes.iter().for_each(|class| put_text(&mut body, &of_source_name(class)));
    methods.iter().chain(&files).for_each(|name| put_text(&mut body, name));
    body
}

/// The header gives the sizes of its parts, so that a later runtime can add fields to each.
pub fn decode_records(body: &[u8]) -> Result<Vec<Record>, Malformed> {
    let mut header = Fields::new(body);
    let [header_bytes, entry_bytes, frame_bytes] = header.array()?;
    if header_bytes < HEADER_BYTES || entry_bytes < ENTRY_BYTES || frame_bytes < FRAME_BYTES {
        return Err(header.fault("the sizes of the parts are too small"));
    }
    let count = header.u16()?;
    let names_offset = header.u32()? as usize;
    let mut names = Fields::at(body, names_offset);
    let mut table = |spell: fn(String) -> String| -> Result<Vec<Arc<str>>, Malformed> {
        (0..header.u16()?).map(|_| Ok(spell(names.text()?).into())).collect()
    };
    let classes = table(source_name)?;
    let methods = table(|name| name)?;
    let files = table(|name| name)?;

    let mut fields = Fields::at(body.get(..names_offset).unwrap_or(body), header_bytes.into());
    let name = |fields: &mut Fields<'_>, table: &[Arc<str>]| {
        let index = usize::from(fields.u16()?);
        table.get(index).cloned().ok_or(fields.fault("an index is outside its table"))
    };
    let mut records = Vec::new();
    let mut stacks = IndexSet::<Arc<[Frame]>>::new();
    for _ in 0..count {
        let bytes = fields.u32()?;
        let thread = fields.u16()?;
        let class = name(&mut fields, &classes)?;
        let depth = fields.u8()?;
        fields.take(usize::from(entry_bytes - ENTRY_BYTES))?;
        let mut frames = Vec::new();
        for _ in 0..depth {
            let class = name(&mut fields, &classes)?;
            let method = name(&mut fields, &methods)?;
            frames.push(Frame { class, method, file: name(&mut fields, &files)? });
            fields.take(size_of_val(&UNKNOWN_LINE) + usize::from(frame_bytes - FRAME_BYTES))?;
        }
        let (position, _) = stacks.insert_full(frames.into());
        records.push(Record { class, bytes, thread, stack: stacks[position].clone() });
    }
    Ok(records)
}

/// A name that is no descriptor is kept.
fn source_name(descriptor: String) -> String {
    let element = descriptor.trim_start_matches('[');
    let class = || element.strip_prefix('L')?.strip_suffix(';');
    let name = primitive_name(element).or_else(class).unwrap_or(element);
    name.replace('/', ".") + &"[]".repeat(descriptor.len() - element.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(class: &str, frames: impl IntoIterator<Item = String>) -> Record {
        let frame = |method: String| Frame { class: "a.B".into(), method: method.into(), file: "B.kt".into() };
        Record { class: class.into(), bytes: 24, thread: 7, stack: frames.into_iter().map(frame).collect() }
    }

    #[test]
    fn fields_that_a_later_runtime_adds_are_skipped() {
        let header = b"\x10\x0a\x09\0\x01\0\0\0\x23\0\x02\0\x01\0\x01?";
        let entry = b"\0\0\0\x18\0\x07\0\x01\x01?";
        let frame = b"\0\0\0\0\0\0\xff\xfe?";
        let mut body = [&header[..], entry, frame].concat();
        ["La/B;", "[[I", "run", "B.kt"].into_iter().for_each(|name| put_text(&mut body, name));
        assert_eq!(decode_records(&body), Ok(vec![record("int[][]", ["run".to_owned()])]));
        assert!((0..body.len()).all(|length| decode_records(&body[..length]).is_err()));
    }

    #[test]
    fn what_the_format_has_no_room_for_is_left_out() {
        let many = vec![record("a.B$C[]", []); MAX_RECORDS + 1];
        assert!(decode_records(&encode_records(&many)).unwrap() == many[..MAX_RECORDS]);

        let deep: Vec<_> = (0..300).map(|n| record("B", (0..300).map(|depth| format!("m{n}_{depth}")))).collect();
        let kept = decode_records(&encode_records(&deep)).unwrap();
        assert_eq!((kept.len(), &kept[255].stack[..]), (256, &deep[255].stack[..MAX_DEPTH]));
    }
}
