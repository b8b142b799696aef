//! Probes for a Kotlin state machine: a resumption is entered under another id, and a probe is told of each time that
//! the call leaves its thread or comes back.

use super::allocations::Splice;
use super::constants::NewConstants;
use super::snippets::{Snippet, push_number};
use crate::code::opcode::*;
use crate::code::stack_map::{StackMap, Type};
use crate::error::SkipReason;
use crate::state_machine::StateMachine;

/// In place of the awaited method's id.
pub const RESUMES: u32 = u32::MAX;
/// An id, and the probe's arguments.
pub const STACK_SLOTS: u16 = 4;

pub struct Resumable<'a> {
    pub machine: StateMachine,
    /// It has the static `void suspension(Object continuation, int method, int awaited)`.
    pub class: &'a str,
    pub resumed_id: u32,
    /// One for each of the machine's `awaited`, or zero.
    pub awaited_ids: Vec<u32>,
}

impl<'p> Resumable<'p> {
    /// Leaves the id for `enter` on the stack. Its branches all lead to its end.
    pub(super) fn choose_id(&self, id: u32, constants: &mut NewConstants<'_, 'p>) -> Result<Vec<u8>, SkipReason> {
        let machine = &self.machine;
        let given = Snippet::default().with_local(ALOAD, machine.given);
        let resumed = self.probe(machine.given, id, RESUMES, constants)?.then(&[POP]);
        let resumed = resumed.then(&push_number(self.resumed_id, constants)?);
        let unless =
            |test: Snippet, opcode, rest: &[u8]| [&*test.with_operand(opcode, 3 + rest.len() as u16), rest].concat();
        let choice = match machine.class {
            // The sign bit tells a resumption from a recursive call.
            Some(class) => {
                let label = given.with_operand(CHECKCAST, class).with_operand(GETFIELD, machine.label);
                unless(given.with_operand(INSTANCEOF, class), IFEQ, &unless(label, IFGE, &resumed))
            }
            None => unless(given.with_operand(GETFIELD, machine.label), IFEQ, &resumed),
        };
        Ok([&*push_number(id, constants)?, &choice].concat())
    }

    /// One for each instruction.
    pub(super) fn splices(
        &self,
        id: u32,
        (instructions, map): (usize, &StackMap),
        constants: &mut NewConstants<'_, 'p>,
    ) -> Result<Vec<Splice>, SkipReason> {
        let mut splices = vec![Splice::default(); instructions];
        for (&index, &awaited) in self.machine.returns.iter().zip(&self.awaited_ids) {
            if self.has_continuation_at(index, map) {
                splices[index].before = self.probe(self.machine.own, id, awaited, constants)?;
            }
        }
        Ok(splices)
    }

    /// As the verifier sees it.
    fn has_continuation_at(&self, index: usize, map: &StackMap) -> bool {
        let Some(frame) = map.frames().take_while(|frame| frame.instruction <= index).last() else { return false };
        let mut slots = frame.locals.iter().flat_map(|local| std::iter::repeat_n(local, local.slots()));
        matches!(slots.nth(self.machine.own.into()), Some(Type::Object(_)))
    }

    fn probe(
        &self,
        local: u16,
        id: u32,
        awaited: u32,
        constants: &mut NewConstants<'_, 'p>,
    ) -> Result<Snippet, SkipReason> {
        let arguments = Snippet::default().with_local(ALOAD, local).then(&push_number(id, constants)?);
        let probe = constants.method(self.class, "suspension", "(Ljava/lang/Object;II)V")?;
        Ok(arguments.then(&push_number(awaited, constants)?).with_operand(INVOKESTATIC, probe))
    }
}
