//! Writes the new instructions where the layout put them.

use super::layout::{Layout, Place};
use crate::bytes::Put;
use crate::code::opcode::*;
use crate::code::switch_padding;

pub fn write_instructions(layout: &Layout, out: &mut Vec<u8>) {
    let Layout { code, snippets, places, catch_alls, .. } = layout;
    let base = out.len();
    out.extend_from_slice(&snippets.enter);
    for (index, instruction) in code.bytecode.instructions.iter().enumerate() {
        let Place { start, label, .. } = places[index];
        if start != label {
            write_lead_in(layout, index, out);
        }
        debug_assert_eq!(out.len() - base, label);
        out.extend(layout.leads.get(index).into_iter().flatten());
        let position = layout.position(index);
        let splice = layout.splices.get(index);
        splice.iter().for_each(|splice| out.extend_from_slice(&splice.before));
        match instruction.opcode {
            GOTO | GOTO_W | JSR | JSR_W if instruction.opcode >= GOTO_W || layout.is_widened(index) => {
                let opcode = if matches!(instruction.opcode, GOTO | GOTO_W) { GOTO_W } else { JSR_W };
                wide_jump(opcode, position, layout.label(code.bytecode.targets(index)[0]), out);
            }
            opcode if is_short_branch(opcode) => short_jump(opcode, position, layout.short_destination(index), out),
            opcode if is_switch(opcode) => write_switch(layout, index, out),
            opcode if is_return(opcode) => {
                out.extend_from_slice(&snippets.exit);
                out.push(opcode);
            }
            _ => out.extend_from_slice(code.bytecode.bytes_of(index)),
        }
        splice.iter().for_each(|splice| out.extend_from_slice(&splice.after));
    }
    for catch_all in catch_alls {
        out.extend_from_slice(&catch_all.handler.code);
    }
    debug_assert_eq!(out.len() - base, layout.length);
}

fn write_lead_in(layout: &Layout, index: usize, out: &mut Vec<u8>) {
    let place = layout.places[index];
    if layout.code.bytecode.is_fallen_into(index) {
        short_jump(GOTO, place.start, place.label, out);
    }
    for island in layout.islands_before(index) {
        wide_jump(GOTO_W, island.offset, layout.label(island.target), out);
    }
    if place.has_caught_probe {
        out.extend_from_slice(&layout.snippets.caught(place.rethrower).code);
    }
}

fn write_switch(layout: &Layout, index: usize, out: &mut Vec<u8>) {
    let bytecode = &layout.code.bytecode;
    let instruction = bytecode.instructions[index];
    let position = layout.position(index);
    out.push(instruction.opcode);
    out.resize(out.len() + switch_padding(position), 0);
    let operands = out.len();
    out.extend_from_slice(&bytecode.bytes_of(index)[1 + switch_padding(instruction.offset.into())..]);
    // In both kinds the default is the first word and the first case's offset is the fourth.
    let stride = if instruction.opcode == TABLESWITCH { 4 } else { 8 };
    let fields = std::iter::once(0).chain((12..).step_by(stride));
    for (field, &target) in fields.zip(bytecode.targets(index)) {
        out[operands + field..][..4].copy_from_slice(&distance(position, layout.label(target)).to_be_bytes());
    }
}

fn short_jump(opcode: u8, from: usize, to: usize, out: &mut Vec<u8>) {
    out.push(opcode);
    out.put_u16(distance(from, to) as u16);
}

fn wide_jump(opcode: u8, from: usize, to: usize, out: &mut Vec<u8>) {
    out.push(opcode);
    out.put_i32(distance(from, to));
}

fn distance(from: usize, to: usize) -> i32 {
    to as i32 - from as i32
}
