//! The instruction sequences that are inserted. Every byte counts against the JIT's inlining limits.

use std::ops::{Deref, Range};

use super::constants::{NewConstants, ProbeRefs};
use super::phase::Phase;
use crate::code::opcode::*;
use crate::error::SkipReason;

/// The longest snippet is a rethrow whose four loads and stores are all `wide`.
const CAPACITY: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Snippet {
    bytes: [u8; CAPACITY],
    length: usize,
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
    /// `finish` follows a normal call, and `recover` a failed one.
    fn new(token: u16, saved: u16, probe: u16, finish: &[u8], recover: &[u8]) -> Self {
        let before = Snippet::default().with_local(ASTORE, saved).with_local(LLOAD, token);
        let after = before.with_operand(INVOKESTATIC, probe);
        let call = before.len()..after.len();
        Self { code: after.then(finish).then(recover), saved, recovery: call.end + finish.len(), call }
    }

    /// In a `caught` snippet, where the normal and the failed call meet.
    pub fn join(&self) -> usize {
        self.recovery + 1
    }
}

/// The default is that of a method whose calls are not traced: all empty.
#[derive(Default)]
pub struct Snippets {
    /// The first of the two slots of the long that `enter` returned.
    pub token: u16,
    pub push_id: Snippet,
    /// `push id; invokestatic enter; lstore token`
    pub enter: Snippet,
    /// `lload token; invokestatic exit`
    pub exit: Snippet,
    /// Stands before a handler of the method's own, and takes its place in the exception table:
    ///
    /// ```text
    ///           astore saved; lload token; invokestatic caught; goto join
    /// recovery: pop
    /// join:     aload saved
    /// ```
    ///
    /// At the end of the method it would need a backward jump with the exception on the stack. The JVM would count
    /// that as a loop, and fail to compile the method when it tried to enter compiled code there.
    pub caught: Guarded,
    unwind_probe: u16,
    may_overwrite_first_local: bool,
}

impl Snippets {
    /// The token goes after the method's own `max_locals`, and after it comes a slot for exceptions.
    pub fn new(
        max_locals: u16,
        may_overwrite_first_local: bool,
        refs: ProbeRefs,
        id: u32,
        constants: &mut NewConstants,
    ) -> Result<Self, SkipReason> {
        let token = max_locals;
        let spare = token.checked_add(3).ok_or(SkipReason::TooManyLocals)? - 1;
        let empty = Snippet::default();
        let push_id = match id {
            ..=5 => empty.then(&[ICONST_0 + id as u8]),
            6..0x80 => empty.then(&[BIPUSH, id as u8]),
            0x80..0x8000 => empty.with_operand(SIPUSH, id as u16),
            _ => match constants.integer(id)? {
                index @ ..0x100 => empty.then(&[LDC, index as u8]),
                index => empty.with_operand(LDC_W, index),
            },
        };
        let skip_pop = empty.with_operand(GOTO, 4);
        let reload = empty.then(&[POP]).with_local(ALOAD, spare);
        Ok(Self {
            token,
            push_id,
            enter: push_id.with_operand(INVOKESTATIC, refs.enter).with_local(LSTORE, token),
            exit: empty.with_local(LLOAD, token).with_operand(INVOKESTATIC, refs.exit),
            caught: Guarded::new(token, spare, refs.caught, &skip_pop, &reload),
            unwind_probe: refs.unwind,
            may_overwrite_first_local: may_overwrite_first_local && max_locals > 0,
        })
    }

    pub fn has_token(&self) -> bool {
        !self.enter.is_empty()
    }

    /// The catch-all handler for the code of one phase:
    ///
    /// ```text
    ///           astore saved; lload token; invokestatic unwind; aload saved; athrow
    /// recovery: aload saved; athrow
    /// ```
    pub fn unwind(&self, phase: Phase) -> Guarded {
        // The method's own locals are dead here, and the first has the shortest instructions. But before the super
        // call the verifier must still find the uninitialised `this` in it.
        let saved = if self.may_overwrite_first_local && phase == Phase::Body { 0 } else { self.caught.saved };
        let rethrow = Snippet::default().with_local(ALOAD, saved).then(&[ATHROW]);
        Guarded::new(self.token, saved, self.unwind_probe, &rethrow, &rethrow)
    }
}
