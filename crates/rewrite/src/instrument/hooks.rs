//! Hooks: probes that are shown a call's receiver and arguments, and then its result or its exception.

use super::constants::NewConstants;
use super::points::Point;
use super::snippets::{Snippet, Snippets, push_number};
use crate::code::locals::load_of;
use crate::code::opcode::*;
use crate::descriptor::{MethodDescriptor, slots};
use crate::error::SkipReason;
use crate::method::MethodInfo;

/// So many primitives, and so many objects, are passed without an array.
pub const DIRECT_ARGUMENTS: usize = 3;
/// All that `begin` takes, and what it takes to fill one of its arrays.
pub const STACK_SLOTS: u16 = 18;
const BEGIN: &str =
    "(ILjava/lang/Object;JJJ[JLjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)J";
const LONG_ELEMENTS: u8 = 11;

/// A method's hooks are these static methods of `class`. They run outside the probes for calls.
///
/// - `long begin(int site, Object self, long, long, long, long[] more, Object, Object, Object, Object[] more)` gets the
///   primitive arguments and the others, each in order. `self` is null for a constructor.
/// - `returned(long token)`, or `returned(RESULT, long token)` where the result is a `long`, a `double` or an `Object`.
/// - `threw(Object exception, long token)`, which like `unwind` misses an exception from a super call.
/// - `long bits(double)` makes a `float` or a `double` fit for `begin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook<'a> {
    /// In internal form, and not an interface.
    pub class: &'a str,
    pub site: u32,
}

pub fn add<'p>(
    hook: Hook<'p>,
    (method, descriptor): (&MethodInfo, MethodDescriptor),
    snippets: &mut Snippets,
    constants: &mut NewConstants<'_, 'p>,
) -> Result<(), SkipReason> {
    let empty = Snippet::default();
    let class = hook.class;
    let mut next_slot = u16::from(method.has_receiver());
    let with_slot = |parameter: &[u8]| {
        let slot = next_slot;
        next_slot += slots(parameter) as u16;
        (parameter[0], slot)
    };
    let has_receiver = method.has_receiver() && !method.is_constructor();
    let mut enter = call_begin(hook, has_receiver, descriptor.parameters().map(with_slot), constants)?;
    let token = snippets.last_token();
    enter.extend(&*empty.with_local(LSTORE, token));

    let (copy, takes): (&[u8], _) = match descriptor.result {
        b"V" => (&[], "(J)V"),
        [b'L' | b'[', ..] => (&[DUP], "(Ljava/lang/Object;J)V"),
        b"J" => (&[DUP2], "(JJ)V"),
        b"D" => (&[DUP2], "(DJ)V"),
        b"F" => (&[DUP, F2D], "(DJ)V"),
        _ => (&[DUP, I2L], "(JJ)V"),
    };
    let exit = empty
        .then(copy)
        .with_local(LLOAD, token)
        .with_operand(INVOKESTATIC, constants.method(class, "returned", takes)?);
    snippets.add_hook(enter, exit, constants.method(class, "threw", "(Ljava/lang/Object;J)V")?);
    Ok(())
}

/// At a point there is only `begin`, whose result is dropped.
pub fn at_point<'p>(
    hook: Hook<'p>,
    point: &Point,
    constants: &mut NewConstants<'_, 'p>,
) -> Result<Vec<u8>, SkipReason> {
    let variables = point.variables.iter().map(|variable| variable.type_code).zip(point.slots.iter().copied());
    Ok([call_begin(hook, point.has_receiver, variables, constants)?, vec![POP2]].concat())
}

/// Each variable comes as the first byte of its descriptor, and its slot.
fn call_begin<'p>(
    Hook { class, site }: Hook<'p>,
    has_receiver: bool,
    variables: impl Iterator<Item = (u8, u16)>,
    constants: &mut NewConstants<'_, 'p>,
) -> Result<Vec<u8>, SkipReason> {
    let empty = Snippet::default();
    let mut primitives = Vec::new();
    let mut objects = Vec::new();
    for (type_code, slot) in variables {
        let mut as_bits =
            |load: Snippet| constants.method(class, "bits", "(D)J").map(|it| load.with_operand(INVOKESTATIC, it));
        let load = empty.with_local(load_of(type_code), slot);
        match type_code {
            b'L' | b'[' => objects.push(load),
            b'J' => primitives.push(load),
            b'D' => primitives.push(as_bits(load)?),
            b'F' => primitives.push(as_bits(load.then(&[F2D]))?),
            _ => primitives.push(load.then(&[I2L])),
        }
    }
    let mut code = push_number(site, constants)?.to_vec();
    code.push(if has_receiver { ALOAD_0 } else { ACONST_NULL });
    push_all(&primitives, LCONST_0, empty.then(&[NEWARRAY, LONG_ELEMENTS]), LASTORE, &mut code);
    let new_array = empty.with_operand(ANEWARRAY, constants.class(b"java/lang/Object")?);
    push_all(&objects, ACONST_NULL, new_array, AASTORE, &mut code);
    code.extend(&*empty.with_operand(INVOKESTATIC, constants.method(class, "begin", BEGIN)?));
    Ok(code)
}

/// Pushes the first few, and then an array of the rest or null.
fn push_all(loads: &[Snippet], filler: u8, new_array: Snippet, store: u8, code: &mut Vec<u8>) {
    for position in 0..DIRECT_ARGUMENTS {
        code.extend(loads.get(position).map_or(&[filler][..], |load| load));
    }
    let Some(rest) = loads.get(DIRECT_ARGUMENTS..).filter(|rest| !rest.is_empty()) else {
        return code.push(ACONST_NULL);
    };
    code.extend(&*Snippet::default().with_operand(SIPUSH, rest.len() as u16).then(&new_array));
    for (position, load) in (0..).zip(rest) {
        code.extend(&*Snippet::default().then(&[DUP]).with_operand(SIPUSH, position).then(load).then(&[store]));
    }
}
