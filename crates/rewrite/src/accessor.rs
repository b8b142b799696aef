//! Recognises the methods in which nothing can happen but their return.

use crate::class::Class;
use crate::code::opcode::*;
use crate::code::{Bytecode, CodeHeader};
use crate::method::MethodInfo;

/// HotSpot's idea of a small method.
const MOST_BYTES: usize = 35;

impl Class<'_> {
    /// Whether the method is a few instructions that cannot call, wait, loop or throw, as a getter or setter is.
    pub fn is_accessor(&self, method: &MethodInfo<'_>) -> bool {
        let body = method.code.map(|code| code.body).filter(|_| !method.is_synchronized() && !method.is_constructor());
        let Some(Ok(code)) = body.map(|mut body| CodeHeader::read(&mut body).and_then(Bytecode::decode)) else {
            return false;
        };
        let is_harmless = |index: usize| match code.instructions[index].opcode {
            GETFIELD => method.has_receiver() && self.is_field_of_this(&code, index, 1),
            PUTFIELD => method.has_receiver() && self.is_field_of_this(&code, index, 2),
            ASTORE | JSR | JSR_W | RET => false,
            opcode => !can_throw(opcode) && !code.branches_back(index),
        };
        code.byte_length() <= MOST_BYTES && (0..code.instructions.len()).all(is_harmless)
    }

    /// Whether the instruction's `operands` are pushed just before it, `this` first, and its field is the class's own.
    fn is_field_of_this(&self, code: &Bytecode<'_>, index: usize, operands: usize) -> bool {
        let Some(first) = index.checked_sub(operands) else { return false };
        let this = &code.instructions[first];
        let values = &code.instructions[first + 1..index];
        let mut targets = (0..index).flat_map(|branch| code.targets(branch));
        let is_own = |operands| {
            self.pool.member_owner(&mut { operands }).is_ok_and(|owner| owner == self.name)
                && self.pool.member(&mut { operands }).is_ok_and(|field| self.instance_fields.contains(&field))
        };
        (this.opcode, this.local) == (ALOAD, 0)
            && values.iter().all(|value| matches!(value.opcode, ACONST_NULL..=SIPUSH | ILOAD..=ALOAD))
            && targets.all(|target| !(first + 1..=index).contains(target))
            && code.operands(index).is_ok_and(is_own)
    }
}
