//! Puts together one method's new `Code` attribute.

use super::allocations::Splice;
use super::constants::NewConstants;
use super::debug_info::{write_line_numbers, write_local_variables, write_type_annotations};
use super::emit::write_instructions;
use super::exception_table::write_exception_table;
use super::frames::write_frames;
use super::hooks::{self, Hook};
use super::layout::Layout;
use super::phase::{Phase, constructor_phases};
use super::snippets::{Snippet, Snippets, push_number};
use super::{AllocationProbes, Point, Probes, Resumable, super_calls, suspensions};
use crate::bytes::{Put, Reader};
use crate::class::Class;
use crate::code::Code;
use crate::code::opcode::RETURN;
use crate::code::stack_map::{StackMap, Type};
use crate::descriptor::MethodDescriptor;
use crate::error::{Problem, SkipReason};
use crate::method::MethodInfo;
use crate::pool::Attribute;

/// Java 6: stack maps exist, but the JVM infers types as before when they are missing or wrong.
const OPTIONAL_STACK_MAPS: u16 = 50;
/// An object and its class. Probes with a token take one more.
const ARGUMENT_SLOTS: u16 = 2;

/// Probes of one kind that a method is to get.
pub enum Plan<'p> {
    /// With the method's id.
    Calls(Probes<'p>, u32),
    Allocations(AllocationProbes<'p>),
    Hook(Hook<'p>),
    Point(Hook<'p>, Point),
}

/// Writes the attribute's body. After an error, what was written is to be dropped.
pub fn rewrite<'a, 'p>(
    class: &Class<'a>,
    method: &MethodInfo<'a>,
    body: Reader<'a>,
    (plans, resumable): (&[&Plan<'p>], Option<&Resumable<'p>>),
    constants: &mut NewConstants<'a, 'p>,
    out: &mut Vec<u8>,
) -> Result<(), SkipReason> {
    let code = Code::read(body, &class.pool)?;
    if method.name == b"finalize" && method.descriptor == b"()V" && code.bytecode.bytes_of(0) == [RETURN] {
        return Err(SkipReason::EmptyFinalizer);
    }
    let descriptor = MethodDescriptor::parse(method.descriptor)
        .filter(|descriptor| descriptor.parameter_slots + u32::from(method.has_receiver()) <= code.max_locals.into())
        .ok_or(Problem::Invalid("method descriptor").at(method.position))?;
    // `Object`'s constructor has no super call, and HotSpot forbids it to store into local 0.
    let is_root_constructor = method.is_constructor() && class.name == b"java/lang/Object";
    let has_super_call = method.is_constructor() && !is_root_constructor;

    let receiver = if has_super_call { Type::UninitializedThis } else { Type::Object(class.this_class) };
    let on_entry = || locals_on_entry(method.has_receiver().then_some(receiver), descriptor, constants);
    let stack_map = read_stack_map(&code, class.pool.major_version, on_entry)?;
    let phases = if has_super_call {
        constructor_phases(&code, &class.pool, stack_map.as_ref())?
    } else {
        vec![Phase::Body; code.bytecode.instructions.len()]
    };
    let tokens = plans.iter().filter(|plan| matches!(plan, Plan::Calls(..) | Plan::Hook(_))).count() as u16;
    let mut snippets = Snippets::new(code.max_locals, !is_root_constructor, tokens)?;
    let mut call_splices = Vec::new();
    let mut splices = Vec::new();
    let mut choice = Vec::new();
    let mut leads = Vec::new();
    let mut at_entry = Vec::new();
    for plan in plans {
        match **plan {
            Plan::Calls(probes, id) => {
                if let Some((resumable, map)) = resumable.zip(stack_map.as_ref()) {
                    snippets.add_calls(constants.probes(probes)?, Snippet::default());
                    choice = resumable.choose_id(id, constants)?;
                    call_splices = resumable.splices(id, (phases.len(), map), constants)?;
                } else {
                    snippets.add_calls(constants.probes(probes)?, push_number(id, constants)?);
                    call_splices = super_calls::splices((class, &code), &phases, probes, &snippets, constants)?;
                }
            }
            Plan::Hook(hook) => hooks::add(hook, (method, descriptor), &mut snippets, constants)?,
            Plan::Point(hook, ref point) => {
                leads.resize(phases.len(), Vec::new());
                point
                    .instruction
                    .map_or(&mut at_entry, |index| &mut leads[index])
                    .extend(hooks::at_point(hook, point, constants)?);
            }
            Plan::Allocations(probes) => splices = probes.splices((class, method, &code), &phases, constants)?,
        }
    }
    snippets.enter.extend(at_entry);
    // The mark of a delegation must follow its call directly, so the probes of calls go outside.
    splices.resize(splices.len().max(call_splices.len()), Splice::default());
    for (inner, outer) in splices.iter_mut().zip(&call_splices) {
        *inner = Splice { before: outer.before.then(&inner.before), after: inner.after.then(&outer.after) };
    }
    let has_hook = plans.iter().any(|plan| matches!(plan, Plan::Hook(_) | Plan::Point(..)));
    let argument_slots = if has_hook { hooks::STACK_SLOTS } else { ARGUMENT_SLOTS + u16::from(snippets.has_token()) };
    let argument_slots = argument_slots + if choice.is_empty() { 0 } else { suspensions::STACK_SLOTS };
    if !choice.is_empty() {
        snippets.choose_id(choice, locals_on_entry(method.has_receiver().then_some(receiver), descriptor, constants)?);
    }
    let layout = Layout::new(&code, snippets, (leads, splices), &phases)?;

    out.put_u16(code.max_stack.checked_add(argument_slots).ok_or(SkipReason::StackTooDeep)?);
    out.put_u16(layout.max_locals());
    out.put_i32(layout.length as i32);
    write_instructions(&layout, out);
    let new_rows = write_exception_table(&layout, &phases, out)?;

    let count_position = out.len();
    out.put_u16(0);
    let mut count: u16 = 0;
    for attribute in &code.attributes {
        count += u16::from(write_attribute(&layout, &new_rows, attribute, out)?);
    }
    if let Some(map) = stack_map.filter(|map| map.frames().next().is_some() || !layout.catch_alls.is_empty()) {
        let throwable = Type::Object(constants.class(b"java/lang/Throwable")?);
        out.put_attribute(constants.stack_map_name()?, |out| write_frames(&layout, &map, throwable, out))?;
        count = count.checked_add(1).ok_or(SkipReason::TableFull("list of attributes"))?;
    }
    out.set_u16(count_position, count);
    Ok(())
}

/// Returns whether the attribute was kept. One that the JVM does not read is dropped if its offsets cannot be moved.
fn write_attribute(
    layout: &Layout,
    new_rows: &[Option<u16>],
    &Attribute { name, name_index, body }: &Attribute,
    out: &mut Vec<u8>,
) -> Result<bool, SkipReason> {
    match name {
        b"LineNumberTable" => out.put_attribute(name_index, |out| write_line_numbers(layout, body, out))?,
        b"LocalVariableTable" | b"LocalVariableTypeTable" => {
            out.put_attribute(name_index, |out| write_local_variables(layout, body, out))?;
        }
        b"RuntimeVisibleTypeAnnotations" | b"RuntimeInvisibleTypeAnnotations" => {
            let start = out.len();
            if out.put_attribute(name_index, |out| write_type_annotations(layout, new_rows, body, out)).is_err() {
                out.truncate(start);
                return Ok(false);
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// `None` means that the method is to have no frames, because the JVM infers its types or does not verify it.
pub(super) fn read_stack_map(
    code: &Code,
    major_version: u16,
    on_entry: impl FnOnce() -> Result<Vec<Type>, SkipReason>,
) -> Result<Option<StackMap>, SkipReason> {
    if major_version < OPTIONAL_STACK_MAPS {
        return Ok(None);
    }
    let Some(attribute) = code.attributes.iter().find(|attribute| attribute.name == b"StackMapTable") else {
        // HotSpot discards the frames of classes that it does not verify, and hands them to agents that way.
        return Ok(code.is_straight().then(StackMap::default));
    };
    let map = StackMap::read(attribute.body, code, on_entry()?).and_then(|map| {
        match code.handlers.iter().find(|handler| map.at(handler.target).is_none_or(|frame| frame.stack.len() != 1)) {
            Some(handler) => Err(Problem::Invalid("frame for a handler").at(code.bytecode.position(handler.target)))?,
            None => Ok(map),
        }
    });
    match map {
        Err(SkipReason::Malformed(_)) if major_version == OPTIONAL_STACK_MAPS => Ok(None),
        map => map.map(Some),
    }
}

pub(super) fn locals_on_entry<'a>(
    receiver: Option<Type>,
    descriptor: MethodDescriptor<'a>,
    constants: &mut NewConstants<'a, '_>,
) -> Result<Vec<Type>, SkipReason> {
    let parameters = descriptor.parameters().map(|parameter| match parameter {
        b"J" => Ok(Type::Long),
        b"D" => Ok(Type::Double),
        b"F" => Ok(Type::Float),
        [b'L', name @ .., b';'] => constants.class(name).map(Type::Object),
        [b'[', ..] => constants.class(parameter).map(Type::Object),
        _ => Ok(Type::Integer),
    });
    receiver.map(Ok).into_iter().chain(parameters).collect()
}
