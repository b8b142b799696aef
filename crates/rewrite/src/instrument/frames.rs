//! Writes the new `StackMapTable`. Every frame gains the token, and each inserted jump target or handler borrows the
//! frame of the instruction that it leads to, so no type is ever inferred.

use super::layout::Layout;
use super::phase::Phase;
use crate::bytes::Put;
use crate::code::stack_map::frame_type::*;
use crate::code::stack_map::{Frame, MAX_TYPES, StackMap, TOO_MANY_TYPES, Type, slots};
use crate::error::{Problem, SkipReason};

pub fn write_frames(layout: &Layout, map: &StackMap, throwable: Type, out: &mut Vec<u8>) -> Result<(), SkipReason> {
    let start = out.len();
    out.put_u16(0);
    let mut writer =
        Writer { layout, out, count: 0, next_offset: 0, previous: Vec::new(), locals: Vec::new(), types: 0 };
    if let Some((offset, locals)) = &layout.snippets.id_chosen {
        writer.plain_frame(*offset, locals.clone(), &[Type::Integer])?;
    }
    for Frame { instruction, locals, stack } in map.frames() {
        for island in layout.islands_before(instruction) {
            let position = layout.code.bytecode.position(island.branch);
            let target =
                map.at(island.target).ok_or(Problem::Invalid("branch to code without a frame").at(position))?;
            writer.frame(island.offset, target.locals, None, target.stack)?;
        }
        if layout.places[instruction].has_caught_probe {
            let offset = layout.catch(instruction);
            let caught = &layout.caught;
            let exception = stack.first().copied();
            writer.frame(offset, locals, None, stack)?;
            writer.frame(offset + caught.recovery, locals, exception, &[throwable])?;
            writer.frame(offset + caught.join(), locals, exception, &[])?;
        }
        writer.frame(layout.label(instruction), locals, None, stack)?;
    }
    for catch_all in &layout.catch_alls {
        let locals: &[Type] = if catch_all.phase == Phase::Prologue { &[Type::UninitializedThis] } else { &[] };
        writer.frame(catch_all.offset, locals, None, &[throwable])?;
        let recovery = catch_all.offset + catch_all.handler.recovery;
        if catch_all.handler.saved == 0 {
            writer.frame(recovery, &[throwable], None, &[throwable])?;
        } else {
            writer.frame(recovery, locals, Some(throwable), &[throwable])?;
        }
    }
    let count = writer.count;
    out.set_u16(start, count);
    Ok(())
}

struct Writer<'w> {
    layout: &'w Layout<'w>,
    out: &'w mut Vec<u8>,
    count: u16,
    next_offset: usize,
    previous: Vec<Type>,
    locals: Vec<Type>,
    types: usize,
}

impl Writer<'_> {
    /// `own` are the method's own locals, and `spare` is what the slot after the token holds.
    fn frame(&mut self, offset: usize, own: &[Type], spare: Option<Type>, stack: &[Type]) -> Result<(), SkipReason> {
        let mut locals = std::mem::take(&mut self.locals);
        locals.clear();
        locals.extend_from_slice(own);
        if self.layout.snippets.has_token() {
            locals.resize(own.len() + usize::from(self.layout.snippets.token) - slots(own), Type::Top);
            locals.extend((0..self.layout.snippets.tokens).map(|_| Type::Long));
            locals.extend(spare);
        }
        self.plain_frame(offset, locals, stack)
    }

    fn plain_frame(&mut self, offset: usize, locals: Vec<Type>, stack: &[Type]) -> Result<(), SkipReason> {
        let delta = (offset - self.next_offset) as u16;
        match (self.count > 0 && locals == self.previous, stack.len(), delta) {
            (true, 0, ..64) => self.out.push(SAME + delta as u8),
            (true, 1, ..64) => self.out.push(SAME_LOCALS_ONE_ITEM + delta as u8),
            (true, 0, _) => self.header(SAME_EXTENDED, delta),
            (true, 1, _) => self.header(SAME_LOCALS_ONE_ITEM_EXTENDED, delta),
            _ => {
                self.header(FULL, delta);
                self.out.put_u16(locals.len() as u16);
                self.put_types(&locals);
                self.out.put_u16(stack.len() as u16);
            }
        }
        self.put_types(stack);
        self.count += 1;
        self.next_offset = offset + 1;
        self.locals = std::mem::replace(&mut self.previous, locals);
        if self.types <= MAX_TYPES { Ok(()) } else { Err(TOO_MANY_TYPES) }
    }

    fn header(&mut self, kind: u8, operand: u16) {
        self.out.push(kind);
        self.out.put_u16(operand);
    }

    fn put_types(&mut self, types: &[Type]) {
        self.types += types.len();
        for &item in types {
            match item {
                Type::Top => self.out.push(0),
                Type::Integer => self.out.push(1),
                Type::Float => self.out.push(2),
                Type::Double => self.out.push(3),
                Type::Long => self.out.push(4),
                Type::Null => self.out.push(5),
                Type::UninitializedThis => self.out.push(6),
                Type::Object(class) => self.header(7, class),
                Type::Uninitialized(new) => self.header(8, self.layout.position(new.into()) as u16),
            }
        }
    }
}
