//! The instruction sequences that are inserted. Every byte counts against the JIT's inlining limits.

use std::ops::{Deref, Range};

use super::constants::{NewConstants, ProbeRefs};
use super::phase::Phase;
use crate::code::opcode::*;
use crate::code::stack_map::Type;
use crate::error::SkipReason;

/// The longest snippet is a rethrow with two probes, whose loads and stores are all `wide`.
const CAPACITY: usize = 40;

#[derive(Clone, Copy)]
pub struct Snippet {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Default for Snippet {
    fn default() -> Self {
        Self { bytes: [0; CAPACITY], length: 0 }
    }
}

impl Deref for Snippet {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl Snippet {
    pub fn then(mut self, bytes: &[u8]) -> Self {
        self.bytes[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
        self
    }

    pub fn with_operand(self, opcode: u8, operand: u16) -> Self {
        let [high, low] = operand.to_be_bytes();
        self.then(&[opcode, high, low])
    }

    /// A load or store, in its shortest form.
    pub fn with_local(self, opcode: u8, local: u16) -> Self {
        match u8::try_from(local) {
            Ok(local @ ..4) if opcode <= ALOAD => self.then(&[ILOAD_0 + 4 * (opcode - ILOAD) + local]),
            Ok(local @ ..4) => self.then(&[ISTORE_0 + 4 * (opcode - ISTORE) + local]),
            Ok(local) => self.then(&[opcode, local]),
            Err(_) => self.then(&[WIDE]).with_operand(opcode, local),
        }
    }
}

/// A handler that calls a probe, and carries on with its exception even if the probe throws, as it will when the
/// stack is nearly full. Offsets count from the handler's start.
///
/// The probe's own handler is never reached by a jump or by falling into it, because C1 refuses such a method. It
/// catches everything, so that HotSpot's monitor matching sees no other way out of the call.
#[derive(Default)]
pub struct Guarded {
    pub code: Snippet,
    /// The local that holds the exception during the call.
    pub saved: u16,
    pub call: Range<usize>,
    /// Where an error from the probe lands.
    pub recovery: usize,
}

impl Guarded {
    /// `calls` finds the exception on the stack. `finish` follows it, and `recover` follows an error from it.
    fn new(saved: u16, calls: Snippet, finish: &[u8], recover: &[u8]) -> Self {
        let before = Snippet::default().then(&[DUP]).with_local(ASTORE, saved);
        let call = before.len()..before.len() + calls.len();
        Self { code: before.then(&calls).then(finish).then(recover), saved, recovery: call.end + finish.len(), call }
    }

    /// In a `caught` snippet, where the normal and the failed call meet.
    pub fn join(&self) -> usize {
        self.recovery + 1
    }
}

/// The default is that of a method without probes for calls and without hooks: all empty.
#[derive(Default)]
pub struct Snippets {
    /// The first of the two slots of the long that `enter` returned. That of a hook follows it, or takes its place.
    pub token: u16,
    /// How many such longs there are.
    pub tokens: u16,
    pub push_id: Snippet,
    /// `push id; invokestatic enter; lstore token`
    pub enter: Vec<u8>,
    /// `lload token; invokestatic exit`
    pub exit: Snippet,
    /// Where the branches meet that choose the id, and the locals there.
    pub id_chosen: Option<(usize, Vec<Type>)>,
    probes: Option<ProbeRefs>,
    threw_hook: Option<u16>,
    may_overwrite_first_local: bool,
}

pub fn push_number(number: u32, constants: &mut NewConstants) -> Result<Snippet, SkipReason> {
    let empty = Snippet::default();
    Ok(match number {
        ..=5 => empty.then(&[ICONST_0 + number as u8]),
        6..0x80 => empty.then(&[BIPUSH, number as u8]),
        0x80..0x8000 => empty.with_operand(SIPUSH, number as u16),
        _ => match constants.integer(number)? {
            index @ ..0x100 => empty.then(&[LDC, index as u8]),
            index => empty.with_operand(LDC_W, index),
        },
    })
}

impl Snippets {
    /// The tokens go after the method's own `max_locals`, and after them comes a slot for exceptions.
    pub fn new(max_locals: u16, may_overwrite_first_local: bool, tokens: u16) -> Result<Self, SkipReason> {
        if tokens > 0 {
            max_locals.checked_add(2 * tokens + 1).ok_or(SkipReason::TooManyLocals)?;
        }
        let may_overwrite_first_local = may_overwrite_first_local && max_locals > 0;
        Ok(Self { token: max_locals, tokens, may_overwrite_first_local, ..Self::default() })
    }

    pub fn add_calls(&mut self, refs: ProbeRefs, push_id: Snippet) {
        self.probes = Some(refs);
        self.push_id = push_id;
        self.enter.extend(&*push_id.with_operand(INVOKESTATIC, refs.enter).with_local(LSTORE, self.token));
        self.exit =
            Snippet::default().with_local(LLOAD, self.token).with_operand(INVOKESTATIC, refs.exit).then(&self.exit);
    }

    pub fn add_hook(&mut self, enter: Vec<u8>, exit: Snippet, threw: u16) {
        self.enter.splice(..0, enter);
        self.exit = self.exit.then(&exit);
        self.threw_hook = Some(threw);
    }

    /// Puts code first that pushes the id.
    pub fn choose_id(&mut self, code: Vec<u8>, locals: Vec<Type>) {
        self.id_chosen = Some((code.len(), locals));
        self.enter.splice(..0, code);
    }

    pub fn has_token(&self) -> bool {
        self.tokens > 0
    }

    pub fn has_caught_probe(&self) -> bool {
        self.probes.is_some()
    }

    pub fn last_token(&self) -> u16 {
        self.spare() - 2
    }

    /// The slot for exceptions.
    pub fn spare(&self) -> u16 {
        self.token + 2 * self.tokens
    }

    /// Stands before a handler of the method's own, and takes its place in the exception table:
    ///
    /// ```text
    ///           dup; astore saved; lload token; bipush rethrower; invokestatic caught; goto join
    /// recovery: pop
    /// join:     aload saved
    /// ```
    ///
    /// At the end of the method it would need a backward jump with the exception on the stack. The JVM would count
    /// that as a loop, and fail to compile the method when it tried to enter compiled code there.
    pub fn caught(&self, rethrower: u8) -> Guarded {
        let Some(probes) = self.probes else { return Guarded::default() };
        let empty = Snippet::default();
        let call =
            empty.with_local(LLOAD, self.token).then(&[BIPUSH, rethrower]).with_operand(INVOKESTATIC, probes.caught);
        Guarded::new(
            self.spare(),
            call,
            &empty.with_operand(GOTO, 4),
            &empty.then(&[POP]).with_local(ALOAD, self.spare()),
        )
    }

    /// The catch-all handler for the code of one phase:
    ///
    /// ```text
    ///           dup; astore saved; lload token; invokestatic unwind; aload saved; athrow
    /// recovery: aload saved; athrow
    /// ```
    pub fn unwind(&self, phase: Phase) -> Guarded {
        // The method's own locals are dead here, and the first has the shortest instructions. But before the super
        // call the verifier must still find the uninitialised `this` in it.
        let saved = if self.may_overwrite_first_local && phase == Phase::Body { 0 } else { self.spare() };
        let probes =
            [self.probes.map(|refs| (self.token, refs.unwind)), self.threw_hook.map(|hook| (self.last_token(), hook))];
        let mut calls = Snippet::default();
        for (token, probe) in probes.into_iter().flatten() {
            if !calls.is_empty() {
                calls = calls.with_local(ALOAD, saved);
            }
            calls = calls.with_local(LLOAD, token).with_operand(INVOKESTATIC, probe);
        }
        let rethrow = Snippet::default().with_local(ALOAD, saved).then(&[ATHROW]);
        Guarded::new(saved, calls, &rethrow, &rethrow)
    }
}
