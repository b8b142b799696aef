//! Moves the offsets in line numbers, local variable tables and type annotations.

use super::layout::Layout;
use crate::annotation::skip_elements;
use crate::bytes::{Put, Reader};
use crate::error::{ClassError, Problem, SkipReason};

/// The `target_type`s that can occur inside code (§4.7.20).
mod target {
    pub const LOCAL_VARIABLE: u8 = 0x40;
    pub const RESOURCE_VARIABLE: u8 = 0x41;
    pub const EXCEPTION_PARAMETER: u8 = 0x42;
    pub const INSTANCEOF: u8 = 0x43;
    pub const METHOD_REFERENCE: u8 = 0x46;
    pub const CAST: u8 = 0x47;
    pub const METHOD_REFERENCE_TYPE_ARGUMENT: u8 = 0x4b;
}

pub fn write_line_numbers(layout: &Layout, mut body: Reader, out: &mut Vec<u8>) -> Result<(), SkipReason> {
    let count_position = out.len();
    out.put_u16(0);
    let rows = body.u16()?;
    let mut has_entry_line = false;
    for _ in 0..rows {
        let position = body.position();
        let offset = usize::from(body.u16()?);
        let line = body.u16()?;
        // The entry probe gets a row of its own. Stretching the first row over it would change stack traces: of two
        // rows with one offset, HotSpot takes the first for the instruction right there and the last for later ones.
        if offset == 0 && !std::mem::replace(&mut has_entry_line, true) {
            out.put_u16(0);
            out.put_u16(line);
        }
        out.put_u16(moved(layout, offset, position)?);
        out.put_u16(line);
    }
    let count = rows.checked_add(has_entry_line.into()).ok_or(SkipReason::TableFull("line number table"))?;
    out.set_u16(count_position, count);
    Ok(body.expect_end()?)
}

/// Serves `LocalVariableTable` and `LocalVariableTypeTable`.
pub fn write_local_variables(layout: &Layout, mut body: Reader, out: &mut Vec<u8>) -> Result<(), ClassError> {
    write_scopes(layout, &mut body, 6, out)?;
    body.expect_end()
}

/// `new_rows` gives the new number of each row of the exception table.
pub fn write_type_annotations(
    layout: &Layout,
    new_rows: &[Option<u16>],
    mut body: Reader,
    out: &mut Vec<u8>,
) -> Result<(), ClassError> {
    use target::*;
    let count_position = out.len();
    out.put_u16(0);
    let mut count = 0;
    for _ in 0..body.u16()? {
        let start = out.len();
        let position = body.position();
        let kind = body.u8()?;
        out.push(kind);
        let mut is_orphan = false;
        match kind {
            LOCAL_VARIABLE | RESOURCE_VARIABLE => write_scopes(layout, &mut body, 2, out)?,
            EXCEPTION_PARAMETER => match new_rows.get(usize::from(body.u16()?)) {
                Some(&Some(row)) => out.put_u16(row),
                _ => is_orphan = true,
            },
            INSTANCEOF..=METHOD_REFERENCE => out.put_u16(moved(layout, body.u16()?.into(), position)?),
            CAST..=METHOD_REFERENCE_TYPE_ARGUMENT => {
                out.put_u16(moved(layout, body.u16()?.into(), position)?);
                out.push(body.u8()?);
            }
            _ => return Err(Problem::Unknown("type annotation target", kind).at(position)),
        }
        let mut unchanged = body;
        let path_length = body.u8()?;
        let _path_and_type = body.take(2 * usize::from(path_length) + 2)?;
        skip_elements(&mut body)?;
        out.extend_from_slice(unchanged.take(body.position() - unchanged.position())?);
        if is_orphan {
            out.truncate(start);
        } else {
            count += 1;
        }
    }
    out.set_u16(count_position, count);
    body.expect_end()
}

/// Copies a table whose rows are a start, a length and `other_bytes` more.
fn write_scopes(layout: &Layout, body: &mut Reader, other_bytes: usize, out: &mut Vec<u8>) -> Result<(), ClassError> {
    let count = body.u16()?;
    out.put_u16(count);
    for _ in 0..count {
        let position = body.position();
        let start = usize::from(body.u16()?);
        let length = usize::from(body.u16()?);
        // Tools know parameters by their scope starting at 0.
        let new_start = if start == 0 { 0 } else { moved(layout, start, position)? };
        // A scope stops short of what was put before the next instruction, where the variable may hold nothing.
        let new_end = match layout.code.bytecode.boundary_at(start + length) {
            _ if length == 0 => new_start,
            Some(next) => layout.places[next].start as u16,
            None => moved(layout, start + length, position)?,
        };
        out.put_u16(new_start);
        out.put_u16(new_end - new_start);
        out.extend_from_slice(body.take(other_bytes)?);
    }
    Ok(())
}

/// The JVM lets a line start in the middle of an instruction. Such an offset stays inside its instruction.
fn moved(layout: &Layout, offset: usize, position: usize) -> Result<u16, ClassError> {
    let (index, is_start) = layout.code.bytecode.locate(offset).ok_or(Problem::Invalid("code offset").at(position))?;
    Ok((layout.label(index) + usize::from(!is_start)) as u16)
}
