//! Reading a `Code` attribute (§4.7.3).

mod bytecode;
pub mod locals;
pub mod opcode;
pub mod stack_map;

use std::ops::Range;

pub use bytecode::{Bytecode, Instruction, switch_padding};

use crate::bytes::Reader;
use crate::error::{ClassError, Problem};
use crate::pool::{Attribute, Pool};

pub const MAX_CODE_LENGTH: usize = 65_535;

#[derive(Clone, Copy)]
pub struct CodeHeader<'a> {
    max_stack: u16,
    max_locals: u16,
    bytes: Reader<'a>,
}

impl<'a> CodeHeader<'a> {
    pub fn read(body: &mut Reader<'a>) -> Result<Self, ClassError> {
        let max_stack = body.u16()?;
        let max_locals = body.u16()?;
        let position = body.position();
        match body.u32()? as usize {
            length @ 1..=MAX_CODE_LENGTH => Ok(Self { max_stack, max_locals, bytes: body.section(length)? }),
            _ => Err(Problem::Invalid("code length").at(position)),
        }
    }
}

/// A row of the exception table, in instruction indices.
pub struct Handler {
    pub covered: Range<usize>,
    pub target: usize,
    pub catch_type: u16,
}

pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: Bytecode<'a>,
    pub handlers: Vec<Handler>,
    pub attributes: Vec<Attribute<'a>>,
}

impl<'a> Code<'a> {
    pub fn read(mut body: Reader<'a>, pool: &Pool<'a>) -> Result<Self, ClassError> {
        let header = CodeHeader::read(&mut body)?;
        let bytecode = Bytecode::decode(header)?;
        let handlers = (0..body.u16()?).map(|_| read_handler(&mut body, &bytecode)).collect::<Result<_, _>>()?;
        let attributes = (0..body.u16()?).map(|_| pool.attribute(&mut body)).collect::<Result<_, _>>()?;
        body.expect_end()?;
        Ok(Self { max_stack: header.max_stack, max_locals: header.max_locals, bytecode, handlers, attributes })
    }

    pub fn handlers_of(&self, index: usize) -> impl Iterator<Item = usize> {
        self.handlers.iter().filter(move |handler| handler.covered.contains(&index)).map(|handler| handler.target)
    }

    /// Whether control only ever runs from the first instruction to the last, so that no stack map frame is needed.
    pub fn is_straight(&self) -> bool {
        let Self { bytecode, handlers, .. } = self;
        let is_plain = |index| bytecode.is_fallen_into(index) && bytecode.targets(index).is_empty();
        handlers.is_empty() && (0..bytecode.instructions.len()).all(is_plain)
    }
}

fn read_handler(reader: &mut Reader, bytecode: &Bytecode) -> Result<Handler, ClassError> {
    let position = reader.position();
    let start = bytecode.instruction_at(reader.u16()?.into());
    let end = bytecode.boundary_at(reader.u16()?.into());
    let target = bytecode.instruction_at(reader.u16()?.into());
    match (start, end, target) {
        (Some(start), Some(end), Some(target)) if start < end => {
            Ok(Handler { covered: start..end, target, catch_type: reader.u16()? })
        }
        _ => Err(Problem::Invalid("exception handler").at(position)),
    }
}
