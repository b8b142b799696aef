//! JSON with one row a line, written as it is made.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::text::is_active;

/// Writes `{"trace": ..., "KEY": [rows]}`.
pub fn with_rows(
    out: &mut impl Write,
    trace: &Value,
    key: &str,
    rows: impl Iterator<Item: Serialize>,
) -> io::Result<()> {
    begin_rows(out, trace, key)?;
    self::rows(out, rows)?;
    end_rows(out)
}

pub fn begin_rows(out: &mut impl Write, trace: &Value, key: &str) -> io::Result<()> {
    write!(out, "{{\"trace\":")?;
    value(out, trace)?;
    write!(out, ",\n\"{key}\":[")
}

pub fn rows(out: &mut impl Write, rows: impl Iterator<Item: Serialize>) -> io::Result<()> {
    rows.zip(0..).try_for_each(|(one, number)| row(out, number, &one))
}

/// `number` counts the rows of its list from zero.
pub fn row(out: &mut impl Write, number: u64, row: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", if number == 0 { "" } else { "," })?;
    value(out, row)
}

/// Ends one list and begins another.
pub fn next_rows(out: &mut impl Write, key: &str) -> io::Result<()> {
    write!(out, "\n],\n\"{key}\":[")
}

pub fn end_rows(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\n]}}")
}

/// Writes `{"trace": ...}` with all the keys of the object `more`.
pub fn sections(out: &mut impl Write, trace: &Value, more: &Value) -> io::Result<()> {
    write!(out, "{{\"trace\":")?;
    value(out, trace)?;
    for (key, section) in more.as_object().into_iter().flatten() {
        write!(out, ",\n\"{key}\":")?;
        let Some(rows) = section.as_array().filter(|rows| !rows.is_empty()) else {
            value(out, section)?;
            continue;
        };
        for (number, row) in rows.iter().enumerate() {
            writeln!(out, "{}", if number == 0 { "[" } else { "," })?;
            value(out, row)?;
        }
        write!(out, "\n]")?;
    }
    writeln!(out, "}}")
}

/// JSON lets some characters through that a terminal acts on. They occur only inside strings, where escapes are allowed.
pub fn value(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(1_000);
    serde_json::to_writer(&mut bytes, value)?;
    // JSON has escaped all the ASCII ones but this.
    if bytes.iter().copied().fold(0, u8::max) < 0x7f {
        return out.write_all(&bytes);
    }
    let text = String::from_utf8_lossy(&bytes);
    let mut rest = &text[..];
    while let Some((at, active)) = rest.char_indices().find(|(_, c)| is_active(*c)) {
        write!(out, "{}\\u{:04x}", &rest[..at], u32::from(active))?;
        rest = &rest[at + active.len_utf8()..];
    }
    out.write_all(rest.as_bytes())
}
