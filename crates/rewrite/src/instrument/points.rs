//! Points: places inside a method at which a hook is shown the variables that are there.

use callreel_model::utf8::decode_modified_utf8;

use super::constants::NewConstants;
use super::method::{locals_on_entry, read_stack_map};
use super::phase::{Phase, constructor_phases};
use crate::class::Class;
use crate::code::Code;
use crate::code::locals::{self, FRESH_THIS, UNUSABLE, load_of};
use crate::code::opcode::*;
use crate::code::stack_map::Type;
use crate::descriptor::{MethodDescriptor, slots};
use crate::error::ClassError;
use crate::method::MethodInfo;
use crate::parameters::Parameter;

const MOST_VARIABLES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Where {
    Entry,
    /// Before its first instruction, and before each copy of that code, as of a `finally` block.
    Line(u32),
    BeforeReturns,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    /// Zero if the class has no line numbers.
    pub line: u32,
    /// All have names. An argument of a class without them is `arg0`, and so on.
    pub variables: Vec<Parameter>,
    pub(super) slots: Vec<u16>,
    pub(super) has_receiver: bool,
    /// `None` for the entry, to which no jump leads.
    pub(super) instruction: Option<usize>,
}

/// A row of the table of local variables, by offsets in the code.
struct Declared {
    scope: std::ops::Range<usize>,
    slot: u16,
    variable: Parameter,
}

impl<'a> Class<'a> {
    /// The lines of the method that have code, in the order of that code.
    pub fn lines_of(&self, method: &MethodInfo<'a>) -> Vec<u32> {
        let code = method.code.and_then(|code| Code::read(code.body, &self.pool).ok());
        code.and_then(|code| line_starts(&code).ok()).into_iter().flatten().map(|(_, line)| line).collect()
    }

    /// Empty also for code that cannot be read.
    pub fn points(&self, method: &MethodInfo<'a>, place: Where) -> Vec<Point> {
        self.find_points(method, place).unwrap_or_default()
    }

    fn find_points(&self, method: &MethodInfo<'a>, place: Where) -> Option<Vec<Point>> {
        let code = Code::read(method.code?.body, &self.pool).ok()?;
        let instructions = &code.bytecode.instructions;
        let starts = line_starts(&code).ok()?;
        let wanted: Vec<_> = match place {
            Where::Entry => vec![None],
            Where::Line(line) => copies_of_line(&code, &starts, line).into_iter().map(Some).collect(),
            Where::BeforeReturns => {
                (0..instructions.len()).filter(|index| is_return(instructions[*index].opcode)).map(Some).collect()
            }
        };
        wanted.first()?;

        let descriptor = MethodDescriptor::parse(method.descriptor)?;
        let has_super_call = method.is_constructor() && self.name != b"java/lang/Object";
        let receiver = if has_super_call { Type::UninitializedThis } else { Type::Object(self.this_class) };
        let types = || {
            locals_on_entry(method.has_receiver().then_some(receiver), descriptor, &mut NewConstants::after(&self.pool))
        };
        let map = read_stack_map(&code, self.pool.major_version, types).ok()?;
        let phases = has_super_call.then(|| constructor_phases(&code, &self.pool, map.as_ref())).transpose().ok()?;
        let mut on_entry =
            Vec::from_iter(method.has_receiver().then_some(if has_super_call { FRESH_THIS } else { ALOAD }));
        let mut arguments = Vec::new();
        for (position, (Parameter { name, type_code }, bytes)) in
            self.parameters_of(method).into_iter().zip(descriptor.parameters()).enumerate()
        {
            arguments
                .push((on_entry.len() as u16, Parameter { name: name.or(Some(format!("arg{position}"))), type_code }));
            on_entry.extend([load_of(type_code), UNUSABLE].into_iter().take(slots(bytes) as usize));
        }
        (on_entry.len() <= code.max_locals.into()).then(|| on_entry.resize(code.max_locals.into(), UNUSABLE))?;
        let states = locals::loads(&code, map.as_ref(), on_entry.clone());
        let declared = self.declared_variables(&code).ok()?;
        let is_stored =
            |slot: u16| instructions.iter().any(|it| matches!(it.opcode, ISTORE..=ASTORE) && it.local == slot);

        let point = |instruction: Option<usize>| {
            let state =
                instruction.map_or(Some(&on_entry), |index| states[index].as_ref()).map_or(&[][..], Vec::as_slice);
            let offset = instruction.map(|index| usize::from(instructions[index].offset));
            let in_scope = declared.iter().filter(|it| offset.is_some_and(|offset| it.scope.contains(&offset)));
            // Without a name, a slot that is stored to may hold another variable by now.
            let untouched = arguments.iter().filter(|(slot, _)| instruction.is_none() || !is_stored(*slot));
            let mut found: Vec<_> =
                in_scope.map(|it| (it.slot, it.variable.clone())).chain(untouched.cloned()).collect();
            let is_receiver = |slot: u16| slot == 0 && method.has_receiver();
            found.retain(|(slot, it)| {
                !is_receiver(*slot) && state.get(usize::from(*slot)) == Some(&load_of(it.type_code))
            });
            found.sort_by_key(|(slot, _)| *slot);
            found.dedup_by_key(|(slot, _)| *slot);
            let (slots, variables) = found.into_iter().take(MOST_VARIABLES).unzip();
            let is_built =
                phases.as_ref().is_none_or(|phases| instruction.is_some_and(|index| phases[index] == Phase::Body));
            let has_receiver =
                is_receiver(0) && is_built && !is_stored(0) && matches!(state.first(), Some(&(ALOAD | FRESH_THIS)));
            let line = starts.iter().rfind(|(start, _)| *start <= instruction.unwrap_or(0)).or(starts.first());
            let line = if let Where::Line(line) = place { line } else { line.map_or(0, |(_, line)| *line) };
            Point { line, variables, slots, has_receiver, instruction }
        };
        Some(wanted.into_iter().map(point).collect())
    }

    fn declared_variables(&self, code: &Code<'a>) -> Result<Vec<Declared>, ClassError> {
        let mut declared = Vec::new();
        for mut body in code.attributes.iter().filter(|it| it.name == b"LocalVariableTable").map(|it| it.body) {
            for _ in 0..body.u16()? {
                let start = usize::from(body.u16()?);
                let scope = start..start + usize::from(body.u16()?);
                let name = decode_modified_utf8(self.pool.utf8(&mut body)?);
                let type_code = self.pool.utf8(&mut body)?.first().copied().unwrap_or(b'L');
                let slot = body.u16()?;
                // Kotlin marks inlined code with variables that hold nothing.
                if !name.starts_with("$i$") {
                    declared.push(Declared { scope, slot, variable: Parameter { name: Some(name), type_code } });
                }
            }
        }
        Ok(declared)
    }
}

/// Each instruction at which a line begins, in order.
fn line_starts(code: &Code) -> Result<Vec<(usize, u32)>, ClassError> {
    let mut starts = Vec::new();
    for mut body in code.attributes.iter().filter(|it| it.name == b"LineNumberTable").map(|it| it.body) {
        for _ in 0..body.u16()? {
            let instruction = code.bytecode.instruction_at(body.u16()?.into());
            starts.extend(instruction.zip(Some(body.u16()?.into())));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    Ok(starts)
}

/// A statement over several lines comes back to its first, and must not count twice for that.
fn copies_of_line(code: &Code, starts: &[(usize, u32)], line: u32) -> Vec<usize> {
    let instructions = &code.bytecode.instructions;
    // The copies of a `finally` block differ in how they are entered and left.
    let core = |start: usize| {
        let end = starts.iter().find(|(later, _)| *later > start).map_or(instructions.len(), |(end, _)| *end);
        let opcodes = instructions[start..end].iter().map(|instruction| instruction.opcode);
        let mut core: Vec<_> = opcodes.skip_while(|opcode| *opcode == ASTORE).collect();
        while core.pop_if(|opcode| !falls_through(*opcode) || (ILOAD..=ALOAD).contains(opcode)).is_some() {}
        core
    };
    let mut own = starts.iter().filter(|(_, own)| *own == line).map(|(start, _)| *start);
    let Some(first) = own.next() else { return Vec::new() };
    let wanted = core(first);
    [first].into_iter().chain(own.filter(|start| !wanted.is_empty() && core(*start) == wanted)).collect()
}
