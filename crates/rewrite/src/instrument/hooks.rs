//! Hooks: probes that are shown a call's receiver and arguments, and then its result or its exception.

use super::constants::NewConstants;
use super::snippets::{Snippet, Snippets, push_number};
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
    Hook { class, site }: Hook<'p>,
    (method, descriptor): (&MethodInfo, MethodDescriptor),
    snippets: &mut Snippets,
    constants: &mut NewConstants<'_, 'p>,
) -> Result<(), SkipReason> {
    let empty = Snippet::default();
    let mut primitives = Vec::new();
    let mut objects = Vec::new();
    let mut local = u16::from(method.has_receiver());
    for parameter in descriptor.parameters() {
        let mut as_bits =
            |load: Snippet| constants.method(class, "bits", "(D)J").map(|it| load.with_operand(INVOKESTATIC, it));
        match parameter {
            [b'L' | b'[', ..] => objects.push(empty.with_local(ALOAD, local)),
            b"J" => primitives.push(empty.with_local(LLOAD, local)),
            b"D" => primitives.push(as_bits(empty.with_local(DLOAD, local))?),
            b"F" => primitives.push(as_bits(empty.with_local(FLOAD, local).then(&[F2D]))?),
            _ => primitives.push(empty.with_local(ILOAD, local).then(&[I2L])),
        }
        local += slots(parameter) as u16;
    }

    let mut enter = push_number(site, constants)?.to_vec();
    enter.push(if method.has_receiver() && !method.is_constructor() { ALOAD_0 } else { ACONST_NULL });
    push_all(&primitives, LCONST_0, empty.then(&[NEWARRAY, LONG_ELEMENTS]), LASTORE, &mut enter);
    let new_array = empty.with_operand(ANEWARRAY, constants.class(b"java/lang/Object")?);
    push_all(&objects, ACONST_NULL, new_array, AASTORE, &mut enter);
    let token = snippets.last_token();
    enter
        .extend(&*empty.with_operand(INVOKESTATIC, constants.method(class, "begin", BEGIN)?).with_local(LSTORE, token));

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
