//! A method's instructions, with their boundaries and branch targets checked.

use super::CodeHeader;
use super::opcode::*;
use crate::bytes::Reader;
use crate::error::{ClassError, Problem};

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub offset: u16,
    pub length: u16,
    /// Never `wide` or a form with its local built in: `aload_0` and `wide aload` are both `ALOAD`.
    pub opcode: u8,
    /// The variable of a load, store, `iinc` or `ret`.
    pub local: u16,
    first_target: u16,
    target_count: u16,
}

/// Instructions are named by their index. The index after the last stands for the end of the code.
pub struct Bytecode<'a> {
    pub instructions: Vec<Instruction>,
    bytes: Reader<'a>,
    /// For each byte, the instruction that it is part of.
    owners: Vec<u16>,
    targets: Vec<usize>,
}

impl<'a> Bytecode<'a> {
    pub fn decode(header: CodeHeader<'a>) -> Result<Self, ClassError> {
        let CodeHeader { bytes, max_locals, .. } = header;
        let length = bytes.rest().len();
        let instructions = Vec::with_capacity(length / 2 + 1);
        let mut this = Self { instructions, bytes, owners: vec![0; length + 1], targets: Vec::new() };
        let mut reader = bytes;
        while !reader.rest().is_empty() {
            let instruction = this.read_instruction(&mut reader, max_locals)?;
            let index = this.instructions.len() as u16;
            this.owners[instruction.offset.into()..][..instruction.length.into()].fill(index);
            this.instructions.push(instruction);
        }
        this.owners[length] = this.instructions.len() as u16;
        if this.instructions.last().is_none_or(|last| falls_through(last.opcode)) {
            return Err(Problem::Invalid("end of code").at(reader.position()));
        }
        for slot in 0..this.targets.len() {
            this.targets[slot] = this.instruction_at(this.targets[slot]).ok_or_else(|| {
                let branch = this.instructions.partition_point(|it| usize::from(it.first_target) <= slot) - 1;
                Problem::Invalid("branch target").at(this.position(branch))
            })?;
        }
        Ok(this)
    }

    /// Leaves the instruction's targets in `self.targets` as offsets, which `decode` turns into indices.
    fn read_instruction(&mut self, reader: &mut Reader, max_locals: u16) -> Result<Instruction, ClassError> {
        let position = reader.position();
        let offset = position - self.bytes.position();
        let first_target = self.targets.len();
        let mut branch = |distance: i32| self.targets.push(offset.wrapping_add_signed(distance as isize));
        let mut opcode = reader.u8()?;
        let mut local = None;
        match opcode {
            ILOAD_0..=ALOAD_3 => (opcode, local) = (ILOAD + (opcode - ILOAD_0) / 4, built_in(opcode - ILOAD_0)),
            ISTORE_0..=ASTORE_3 => (opcode, local) = (ISTORE + (opcode - ISTORE_0) / 4, built_in(opcode - ISTORE_0)),
            ILOAD..=ALOAD | ISTORE..=ASTORE | RET => local = Some(reader.u8()?.into()),
            IINC => local = Some(reader.take(2)?[0].into()),
            WIDE => {
                opcode = reader.u8()?;
                local = Some(reader.u16()?);
                match opcode {
                    ILOAD..=ALOAD | ISTORE..=ASTORE | RET => {}
                    IINC => _ = reader.take(2)?,
                    _ => return Err(Problem::Unknown("wide opcode", opcode).at(position)),
                }
            }
            BIPUSH | LDC | NEWARRAY => _ = reader.take(1)?,
            SIPUSH | LDC_W | LDC2_W | GETSTATIC..=INVOKESTATIC | NEW | ANEWARRAY | CHECKCAST | INSTANCEOF => {
                reader.take(2)?;
            }
            MULTIANEWARRAY => _ = reader.take(3)?,
            INVOKEINTERFACE | INVOKEDYNAMIC => _ = reader.take(4)?,
            IFEQ..=JSR | IFNULL | IFNONNULL => branch(reader.u16()?.cast_signed().into()),
            GOTO_W | JSR_W => branch(reader.i32()?),
            TABLESWITCH | LOOKUPSWITCH => {
                reader.take(switch_padding(offset))?;
                branch(reader.i32()?);
                let first = i64::from(reader.i32()?);
                let (cases, key_length) =
                    if opcode == TABLESWITCH { (i64::from(reader.i32()?) - first + 1, 0) } else { (first, 4) };
                for _ in 0..cases {
                    reader.take(key_length)?;
                    branch(reader.i32()?);
                }
            }
            ..=JSR_W => {}
            _ => return Err(Problem::Unknown("opcode", opcode).at(position)),
        }
        // Adding locals would make such code pass the verifier, and let it overwrite the probes' token.
        if local.is_some_and(|local| u32::from(local) + local_slots(opcode) > max_locals.into()) {
            return Err(Problem::Invalid("local variable").at(position));
        }
        Ok(Instruction {
            offset: offset as u16,
            length: (reader.position() - position) as u16,
            opcode,
            local: local.unwrap_or(0),
            first_target: first_target as u16,
            target_count: (self.targets.len() - first_target) as u16,
        })
    }

    pub fn byte_length(&self) -> usize {
        self.bytes.rest().len()
    }

    /// Where the instruction is in the class file.
    pub fn position(&self, index: usize) -> usize {
        self.bytes.position() + usize::from(self.instructions[index].offset)
    }

    pub fn bytes_of(&self, index: usize) -> &'a [u8] {
        let Instruction { offset, length, .. } = self.instructions[index];
        &self.bytes.rest()[offset.into()..][..length.into()]
    }

    /// A reader that starts after the instruction's opcode.
    pub fn operands(&self, index: usize) -> Result<Reader<'a>, ClassError> {
        let mut reader = self.bytes;
        reader.take(usize::from(self.instructions[index].offset) + 1)?;
        Ok(reader)
    }

    /// Where the instruction can jump. A switch has its default first.
    pub fn targets(&self, index: usize) -> &[usize] {
        let Instruction { first_target, target_count, .. } = self.instructions[index];
        &self.targets[first_target.into()..][..target_count.into()]
    }

    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let next = falls_through(self.instructions[index].opcode).then_some(index + 1);
        self.targets(index).iter().copied().chain(next)
    }

    pub fn branches_back(&self, index: usize) -> bool {
        self.targets(index).iter().any(|&target| target <= index)
    }

    /// Whether control can arrive from the code just before, which for the first instruction is the method's entry.
    pub fn is_fallen_into(&self, index: usize) -> bool {
        index == 0 || falls_through(self.instructions[index - 1].opcode)
    }

    /// The instruction, or the end of the code, that holds this byte, and whether the byte is its first.
    pub fn locate(&self, offset: usize) -> Option<(usize, bool)> {
        let owner = *self.owners.get(offset)?;
        Some((owner.into(), offset == 0 || self.owners[offset - 1] != owner))
    }

    /// The instruction that starts at this offset, or the end of the code.
    pub fn boundary_at(&self, offset: usize) -> Option<usize> {
        self.locate(offset).and_then(|(index, is_start)| is_start.then_some(index))
    }

    pub fn instruction_at(&self, offset: usize) -> Option<usize> {
        self.boundary_at(offset).filter(|&index| index < self.instructions.len())
    }
}

fn built_in(form: u8) -> Option<u16> {
    Some((form % 4).into())
}

/// The bytes between the opcode of a switch at this offset and its aligned operands.
pub fn switch_padding(offset: usize) -> usize {
    3 - offset % 4
}
