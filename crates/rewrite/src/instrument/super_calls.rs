//! Probes around a constructor's super or this call, where no handler can see an exception.

use super::Probes;
use super::allocations::Splice;
use super::constants::NewConstants;
use super::phase::Phase;
use super::snippets::{Snippet, Snippets};
use crate::class::Class;
use crate::code::Code;
use crate::code::opcode::{INVOKESTATIC, LLOAD};
use crate::error::SkipReason;

/// One for each instruction, or none if the method needs no such probes.
pub fn splices<'p>(
    (class, code): (&Class, &Code),
    phases: &[Phase],
    probes: Probes<'p>,
    snippets: &Snippets,
    constants: &mut NewConstants<'_, 'p>,
) -> Result<Vec<Splice>, SkipReason> {
    let (Some([before_this, before_super, after]), mut splices) = (probes.around_super, Vec::new()) else {
        return Ok(Vec::new());
    };
    for index in (0..phases.len()).filter(|&index| phases[index] == Phase::SuperCall) {
        let operands = code.bytecode.operands(index)?;
        let owner = class.pool.member_owner(&mut { operands })?;
        let (_, descriptor) = class.pool.member(&mut { operands })?;
        let is_plain = || [b"java/lang/", b"java/util/"].iter().any(|package| owner.starts_with(*package));
        if owner == b"java/lang/Enum" || descriptor == b"()V" && is_plain() {
            continue;
        }
        let [before, after] = [if owner == class.name { before_this } else { before_super }, after].map(|name| {
            let arguments = Snippet::default().with_local(LLOAD, snippets.token).then(&snippets.push_id);
            constants.method(probes.class, name, "(JI)V").map(|probe| arguments.with_operand(INVOKESTATIC, probe))
        });
        splices.resize(phases.len(), Splice::default());
        splices[index] = Splice { before: before?, after: after? };
    }
    Ok(splices)
}
