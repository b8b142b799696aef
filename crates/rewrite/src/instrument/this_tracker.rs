//! Follows a constructor's uninitialised `this` through the operand stack and the locals.

use crate::code::Bytecode;
use crate::code::opcode::*;
use crate::descriptor::{MethodDescriptor, slots};
use crate::error::Problem;
use crate::error::SkipReason::{self, UnclearConstructor};
use crate::pool::Pool;

pub enum Outcome {
    StillUninitialised,
    Initialised,
}

/// A set bit is a slot that holds `this` on every path. Code that puts it beyond the bits is given up on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThisTracker {
    depth: u32,
    /// Bit 0 is the bottom of the stack.
    stack: u64,
    locals: u128,
}

impl ThisTracker {
    pub const ON_ENTRY: Self = Self { depth: 0, stack: 0, locals: 1 };

    pub fn in_handler(self) -> Self {
        Self { depth: 1, stack: 0, ..self }
    }

    pub fn merge(self, other: Self) -> Result<Self, SkipReason> {
        let merged = Self { depth: self.depth, stack: self.stack & other.stack, locals: self.locals & other.locals };
        if self.depth == other.depth { Ok(merged) } else { Err(UnclearConstructor) }
    }

    pub fn step(&mut self, bytecode: &Bytecode, index: usize, pool: &Pool) -> Result<Outcome, SkipReason> {
        let instruction = bytecode.instructions[index];
        let opcode = instruction.opcode;
        let local = u32::from(instruction.local);
        match opcode {
            ALOAD => self.push(1, (self.locals.unbounded_shr(local) & 1) as u64)?,
            ILOAD..ALOAD => self.push(local_slots(opcode), 0)?,
            ISTORE..=ASTORE => self.store(local, local_slots(opcode))?,
            DUP => self.duplicate(1, 0)?,
            DUP_X1 => self.duplicate(1, 1)?,
            DUP_X2 => self.duplicate(1, 2)?,
            DUP2 => self.duplicate(2, 0)?,
            DUP2_X1 => self.duplicate(2, 1)?,
            DUP2_X2 => self.duplicate(2, 2)?,
            SWAP => {
                self.duplicate(1, 1)?;
                self.pop(1)?;
            }
            GETSTATIC..=PUTFIELD => {
                let size = slots(pool.member(&mut bytecode.operands(index)?)?.1);
                let object = u32::from(opcode >= GETFIELD);
                let is_get = matches!(opcode, GETSTATIC | GETFIELD);
                self.apply(if is_get { (object, size) } else { (object + size, 0) })?;
            }
            INVOKEVIRTUAL..=INVOKEDYNAMIC => {
                let (name, descriptor) = pool.member(&mut bytecode.operands(index)?)?;
                let descriptor = MethodDescriptor::parse(descriptor)
                    .ok_or_else(|| Problem::Invalid("method descriptor").at(bytecode.position(index)))?;
                self.pop(descriptor.parameter_slots)?;
                let is_on_this = !matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC) && self.pop(1)? != 0;
                if is_on_this && name == b"<init>" {
                    return Ok(Outcome::Initialised);
                }
                self.push(descriptor.result_slots, 0)?;
            }
            MULTIANEWARRAY => self.apply((bytecode.bytes_of(index)[3].into(), 1))?,
            // Subroutines and returns have no entry.
            _ => self.apply(stack_effect(opcode).ok_or(UnclearConstructor)?)?,
        }
        Ok(Outcome::StillUninitialised)
    }

    fn apply(&mut self, (popped, pushed): (u32, u32)) -> Result<(), SkipReason> {
        self.pop(popped)?;
        self.push(pushed, 0)
    }

    /// Returns the bits of the popped slots.
    fn pop(&mut self, count: u32) -> Result<u64, SkipReason> {
        self.depth = self.depth.checked_sub(count).ok_or(UnclearConstructor)?;
        let bits = self.stack.unbounded_shr(self.depth);
        self.stack ^= bits.unbounded_shl(self.depth);
        Ok(bits)
    }

    fn push(&mut self, count: u32, bits: u64) -> Result<(), SkipReason> {
        if bits != 0 && self.depth + count > u64::BITS {
            return Err(UnclearConstructor);
        }
        self.stack |= bits.unbounded_shl(self.depth);
        self.depth += count;
        Ok(())
    }

    /// Copies the top `count` slots to below the `under` slots that they lie on.
    fn duplicate(&mut self, count: u32, under: u32) -> Result<(), SkipReason> {
        let top = self.pop(count)?;
        let below = self.pop(under)?;
        self.push(count, top)?;
        self.push(under, below)?;
        self.push(count, top)
    }

    fn store(&mut self, local: u32, count: u32) -> Result<(), SkipReason> {
        let bits = u128::from(self.pop(count)?);
        let overwritten = ((1_u128 << count) - 1).unbounded_shl(local);
        self.locals = self.locals & !overwritten | bits.unbounded_shl(local);
        let is_lost = bits != 0 && local >= u128::BITS;
        if is_lost || self.locals & 1 == 0 { Err(UnclearConstructor) } else { Ok(()) }
    }
}
