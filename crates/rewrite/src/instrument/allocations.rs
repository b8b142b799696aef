//! Probes that tell of new objects. Each is a straight run of instructions beside one of the method's own, and needs
//! no local and no handler.

use super::constants::NewConstants;
use super::phase::Phase;
use super::snippets::Snippet;
use crate::class::Class;
use crate::code::Code;
use crate::code::opcode::*;
use crate::error::SkipReason;
use crate::method::MethodInfo;

/// Java 5: `ldc` can load a class.
const CLASS_CONSTANTS: u16 = 49;
const INVOKE_LENGTH: usize = 3;
/// Follows a constructor's call of another of its own class. No Java compiler writes it there.
const DELEGATION_MARK: [u8; 2] = [NOP, NOP];

/// Where a class gets allocation probes. They are static methods of `class`, and an error from one goes where an error
/// from the instruction beside it would.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AllocationProbes<'a> {
    /// In internal form, and not an interface.
    pub class: &'a str,
    /// `(Object, Class)V`: called once for each object that this class's constructors work on, as soon as the
    /// superclass's constructor has returned. It gets the object and this class, or null in a file older than Java 5.
    pub constructed: Option<&'a str>,
    /// Both `(Object)V`: called with the receiver before `receiver.clone()` and before `super.clone()`.
    pub cloning: Option<[&'a str; 2]>,
    /// The name of a method, and the `(Object)V` that is called with each object that it returns.
    pub returning: Option<(&'a str, &'a str)>,
}

/// What stands directly before and after one instruction.
#[derive(Clone, Copy, Default)]
pub struct Splice {
    pub before: Snippet,
    pub after: Snippet,
}

/// Whether the call at this offset of a constructor that has allocation probes is its `this(...)` call. Such a frame
/// is building the same object as its callee, and any other is making a new one.
pub fn is_delegation(code: &[u8], offset: usize) -> bool {
    code.get(offset..).and_then(|rest| rest.get(INVOKE_LENGTH..)).is_some_and(|rest| rest.starts_with(&DELEGATION_MARK))
}

impl<'p> AllocationProbes<'p> {
    pub(super) fn concern(&self, class: &Class, method: &MethodInfo) -> bool {
        // Code that cannot be read is reported when it is rewritten.
        let clones = |code: Code| (0..code.bytecode.instructions.len()).any(|index| is_clone(class, &code, index));
        self.constructed.is_some() && method.is_constructor()
            || self.returned_by(method).is_some()
            || self.cloning.is_some()
                && method.code.is_some_and(|code| Code::read(code.body, &class.pool).map_or(true, clones))
    }

    fn returned_by(&self, method: &MethodInfo) -> Option<&'p str> {
        self.returning.filter(|(name, _)| name.as_bytes() == method.name).map(|(_, probe)| probe)
    }

    /// One for each instruction.
    pub(super) fn splices(
        &self,
        (class, method, code): (&Class, &MethodInfo, &Code),
        phases: &[Phase],
        constants: &mut NewConstants<'_, 'p>,
    ) -> Result<Vec<Splice>, SkipReason> {
        let mut splices = vec![Splice::default(); phases.len()];
        let empty = Snippet::default();
        for (index, splice) in splices.iter_mut().enumerate() {
            let opcode = code.bytecode.instructions[index].opcode;
            let on_top = match (self.cloning, opcode) {
                (Some([probe, _]), INVOKEVIRTUAL) | (Some([_, probe]), INVOKESPECIAL) => {
                    is_clone(class, code, index).then_some(probe)
                }
                (_, ARETURN) => self.returned_by(method),
                _ => None,
            };
            if let Some(probe) = on_top {
                let probe = constants.method(self.class, probe, "(Ljava/lang/Object;)V")?;
                splice.before = empty.then(&[DUP]).with_operand(INVOKESTATIC, probe);
            }
            let Some(probe) = self.constructed.filter(|_| phases[index] == Phase::SuperCall) else { continue };
            if class.pool.member_owner(&mut code.bytecode.operands(index)?)? == class.name {
                splice.after = empty.then(&DELEGATION_MARK);
                continue;
            }
            let probe = constants.method(self.class, probe, "(Ljava/lang/Object;Ljava/lang/Class;)V")?;
            let this = empty.with_local(ALOAD, 0);
            let arguments = match class.pool.major_version {
                CLASS_CONSTANTS.. => this.with_operand(LDC_W, class.this_class),
                _ => this.then(&[ACONST_NULL]),
            };
            splice.after = arguments.with_operand(INVOKESTATIC, probe);
        }
        Ok(splices)
    }
}

/// Whether the instruction is a call that may reach `Object.clone` with an object that is no array.
fn is_clone(class: &Class, code: &Code, index: usize) -> bool {
    let is_it = |mut operands| {
        class.pool.member(&mut { operands }) == Ok((b"clone", b"()Ljava/lang/Object;"))
            && class.pool.member_owner(&mut operands).is_ok_and(|owner| !owner.starts_with(b"["))
    };
    matches!(code.bytecode.instructions[index].opcode, INVOKEVIRTUAL | INVOKESPECIAL)
        && code.bytecode.operands(index).is_ok_and(is_it)
}
