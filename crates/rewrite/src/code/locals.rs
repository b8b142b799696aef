//! Which local variables the verifier lets code load at each instruction.

use super::Code;
use super::opcode::*;
use super::stack_map::{StackMap, Type};

/// Of instructions times variables.
const MOST_CELLS: usize = 16 << 20;
/// Nothing can load it.
pub const UNUSABLE: u8 = NOP;
/// The receiver of a constructor, which is an object once the super call has returned.
pub const FRESH_THIS: u8 = NEW;

/// For each instruction that is reached, the opcode that loads each variable. `on_entry` has a cell for each.
pub fn loads(code: &Code, map: Option<&StackMap>, on_entry: Vec<u8>) -> Vec<Option<Vec<u8>>> {
    let instructions = &code.bytecode.instructions;
    let width = on_entry.len();
    let mut states: Vec<Option<Vec<u8>>> = vec![None; instructions.len()];
    // What a subroutine leaves depends on its caller.
    if instructions.len() * width > MOST_CELLS || instructions.iter().any(|it| matches!(it.opcode, JSR | JSR_W)) {
        return states;
    }
    let mut pending = vec![(0, on_entry)];
    while let Some((index, mut state)) = pending.pop() {
        // The verifier believes a frame over the flow.
        if let Some(frame) = map.and_then(|map| map.at(index)) {
            state = of_types(frame.locals, width);
        } else if let Some(known) = &states[index] {
            state.iter_mut().zip(known).filter(|(own, other)| **own != **other).for_each(|(own, _)| *own = UNUSABLE);
        }
        if states[index].as_ref() == Some(&state) {
            continue;
        }
        states[index] = Some(state.clone());
        pending.extend(code.handlers_of(index).map(|handler| (handler, state.clone())));
        if let opcode @ ISTORE..=ASTORE = instructions[index].opcode {
            let slot = usize::from(instructions[index].local);
            if let Some(wide) = state[..slot].last_mut().filter(|load| matches!(**load, LLOAD | DLOAD)) {
                *wide = UNUSABLE;
            }
            state[slot..][..local_slots(opcode) as usize].fill(UNUSABLE);
            state[slot] = opcode - ISTORE + ILOAD;
            pending.extend(code.handlers_of(index).map(|handler| (handler, state.clone())));
        }
        pending.extend(code.bytecode.successors(index).map(|next| (next, state.clone())));
    }
    states
}

fn of_types(types: &[Type], width: usize) -> Vec<u8> {
    let cells = |item: &Type| {
        let load = match item {
            Type::Integer => ILOAD,
            Type::Long => LLOAD,
            Type::Float => FLOAD,
            Type::Double => DLOAD,
            Type::Null | Type::Object(_) => ALOAD,
            Type::UninitializedThis => FRESH_THIS,
            Type::Top | Type::Uninitialized(_) => UNUSABLE,
        };
        [load, UNUSABLE].into_iter().take(item.slots())
    };
    types.iter().flat_map(cells).chain(std::iter::repeat(UNUSABLE)).take(width).collect()
}

/// By the first byte of a descriptor.
pub fn load_of(type_code: u8) -> u8 {
    match type_code {
        b'L' | b'[' => ALOAD,
        b'J' => LLOAD,
        b'F' => FLOAD,
        b'D' => DLOAD,
        _ => ILOAD,
    }
}
