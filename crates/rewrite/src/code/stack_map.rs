//! The `StackMapTable` attribute (§4.7.4), with each frame spelled out.

use std::ops::Range;

use super::Code;
use crate::bytes::Reader;
use crate::error::{ClassError, Problem, SkipReason};

pub mod frame_type {
    pub const SAME: u8 = 0;
    pub const SAME_LOCALS_ONE_ITEM: u8 = 64;
    pub const RESERVED: u8 = 128;
    pub const SAME_LOCALS_ONE_ITEM_EXTENDED: u8 = 247;
    pub const CHOP_3: u8 = 248;
    pub const SAME_EXTENDED: u8 = 251;
    pub const FULL: u8 = 255;
}

/// Spelled out, a table's size is its frames times its locals. This bounds the memory that one method can take.
pub const MAX_TYPES: usize = 4 << 20;
pub const TOO_MANY_TYPES: SkipReason = SkipReason::TableFull("stack map");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Top,
    Integer,
    Float,
    Double,
    Long,
    Null,
    UninitializedThis,
    /// The index of a class constant.
    Object(u16),
    /// The index of the `new` instruction.
    Uninitialized(u16),
}

impl Type {
    pub fn slots(self) -> usize {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }

    fn read(reader: &mut Reader, code: &Code) -> Result<Self, ClassError> {
        let position = reader.position();
        Ok(match reader.u8()? {
            0 => Self::Top,
            1 => Self::Integer,
            2 => Self::Float,
            3 => Self::Double,
            4 => Self::Long,
            5 => Self::Null,
            6 => Self::UninitializedThis,
            7 => Self::Object(reader.u16()?),
            8 => match code.bytecode.instruction_at(reader.u16()?.into()) {
                Some(index) => Self::Uninitialized(index as u16),
                None => return Err(Problem::Invalid("offset of an uninitialised object").at(position)),
            },
            other => return Err(Problem::Unknown("verification type", other).at(position)),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Frame<'m> {
    pub instruction: usize,
    pub locals: &'m [Type],
    pub stack: &'m [Type],
}

struct Entry {
    instruction: usize,
    locals: Range<usize>,
    stack: Range<usize>,
}

#[derive(Default)]
pub struct StackMap {
    entries: Vec<Entry>,
    types: Vec<Type>,
}

impl StackMap {
    /// `types` are the locals on entry to the method, which the first frame builds on.
    pub fn read(mut body: Reader, code: &Code, mut types: Vec<Type>) -> Result<Self, SkipReason> {
        use frame_type::*;
        let mut entries = Vec::new();
        let mut locals = 0..types.len();
        let mut next_offset = 0;
        for _ in 0..body.u16()? {
            let position = body.position();
            let invalid = Problem::Invalid("stack map frame").at(position);
            let kind = body.u8()?;
            let delta = match kind {
                SAME..RESERVED => (kind % SAME_LOCALS_ONE_ITEM).into(),
                RESERVED..SAME_LOCALS_ONE_ITEM_EXTENDED => Err(Problem::Unknown("frame type", kind).at(position))?,
                _ => body.u16()?,
            };
            let offset = next_offset + usize::from(delta);
            next_offset = offset + 1;
            let start = types.len();
            let stack_items = match kind {
                SAME..SAME_LOCALS_ONE_ITEM | SAME_EXTENDED => 0,
                SAME_LOCALS_ONE_ITEM..=SAME_LOCALS_ONE_ITEM_EXTENDED => 1,
                CHOP_3..SAME_EXTENDED => {
                    locals.end =
                        locals.start + locals.len().checked_sub((SAME_EXTENDED - kind).into()).ok_or(invalid)?;
                    0
                }
                FULL => {
                    read_types(body.u16()?, &mut body, code, &mut types)?;
                    locals = start..types.len();
                    body.u16()?
                }
                _append => {
                    types.extend_from_within(locals);
                    read_types((kind - SAME_EXTENDED).into(), &mut body, code, &mut types)?;
                    locals = start..types.len();
                    0
                }
            };
            let start = types.len();
            read_types(stack_items, &mut body, code, &mut types)?;
            if slots(&types[locals.clone()]) > code.max_locals.into() {
                return Err(invalid.into());
            }
            if types.len() > MAX_TYPES {
                return Err(TOO_MANY_TYPES);
            }
            let instruction = code.bytecode.instruction_at(offset).ok_or(invalid)?;
            entries.push(Entry { instruction, locals: locals.clone(), stack: start..types.len() });
        }
        body.expect_end()?;
        Ok(Self { entries, types })
    }

    pub fn at(&self, instruction: usize) -> Option<Frame<'_>> {
        let found = self.entries.binary_search_by_key(&instruction, |entry| entry.instruction).ok()?;
        Some(self.frame(&self.entries[found]))
    }

    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        self.entries.iter().map(|entry| self.frame(entry))
    }

    fn frame(&self, entry: &Entry) -> Frame<'_> {
        let Entry { instruction, locals, stack } = entry;
        Frame { instruction: *instruction, locals: &self.types[locals.clone()], stack: &self.types[stack.clone()] }
    }
}

pub fn slots(types: &[Type]) -> usize {
    types.iter().map(|item| item.slots()).sum()
}

fn read_types(count: u16, reader: &mut Reader, code: &Code, types: &mut Vec<Type>) -> Result<(), ClassError> {
    for _ in 0..count {
        types.push(Type::read(reader, code)?);
    }
    Ok(())
}
