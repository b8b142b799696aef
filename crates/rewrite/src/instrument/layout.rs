//! Where everything goes in the new code.
//!
//! The entry probe comes first and the catch-all handlers last. Between them, each instruction becomes:
//!
//! ```text
//! start:  goto label      if control can fall into an island or the caught probe
//!         goto_w ...      islands
//! catch:  caught probe    if this starts a handler
//! label:  hooks           if this is a point
//!         exit probe      if this is a return
//!         the instruction, between its splices if it has any
//! ```
//!
//! An island serves a conditional branch whose 16 bits no longer reach. The usual cure, the opposite condition around
//! a `goto_w`, needs a new stack map frame that only type inference could supply. An island has its target's frame.

use std::ops::Range;

use super::allocations::Splice;
use super::phase::Phase;
use super::snippets::{Guarded, Snippets};
use crate::code::opcode::*;
use crate::code::{Bytecode, Code, Instruction, MAX_CODE_LENGTH, switch_padding};
use crate::error::SkipReason;

/// HotSpot's `HugeMethodLimit`.
const MAX_COMPILED_LENGTH: usize = 8000;
const SHORT_JUMP: usize = 3;
const WIDE_JUMP: usize = 5;

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub start: usize,
    /// Where jumps to the instruction go.
    pub label: usize,
    pub has_caught_probe: bool,
    /// What that probe is told: zero, or a number for a handler that may throw its exception again.
    pub rethrower: u8,
    /// A `goto` or `jsr` that became wide, or a conditional branch that goes through an island.
    pub is_far: bool,
}

pub struct Island {
    /// The instruction that it stands before.
    pub host: usize,
    pub branch: usize,
    pub target: usize,
    pub offset: usize,
}

pub struct CatchAll {
    pub phase: Phase,
    pub offset: usize,
    pub handler: Guarded,
}

pub struct Layout<'c> {
    pub code: &'c Code<'c>,
    pub snippets: Snippets,
    /// The shape that all caught probes have.
    pub caught: Guarded,
    /// Empty, or for each instruction the code of its points.
    pub leads: Vec<Vec<u8>>,
    /// Empty, or one for each instruction. Jumps have none.
    pub splices: Vec<Splice>,
    /// One for each instruction, and one for the end of the method's own code.
    pub places: Vec<Place>,
    /// In the order of their hosts.
    pub islands: Vec<Island>,
    pub catch_alls: Vec<CatchAll>,
    pub length: usize,
}

impl<'c> Layout<'c> {
    pub fn new(
        code: &'c Code<'c>,
        snippets: Snippets,
        (leads, splices): (Vec<Vec<u8>>, Vec<Splice>),
        phases: &[Phase],
    ) -> Result<Self, SkipReason> {
        let bytecode = &code.bytecode;
        let mut places = vec![Place::default(); bytecode.instructions.len() + 1];
        let mut rethrowers = (1..=i8::MAX as u8).cycle();
        for handler in code.handlers.iter().filter(|_| snippets.has_caught_probe()) {
            if places[handler.target].rethrower == 0 && may_rethrow(bytecode, handler.target) {
                places[handler.target].rethrower = rethrowers.next().unwrap_or(1);
            }
            places[handler.target].has_caught_probe = !only_unlocks_and_rethrows(bytecode, handler.target);
        }
        // Code that cannot throw needs no handler, as is so for nearly every prologue. A loop can be stopped from
        // another thread.
        let can_fail = |index: usize| can_throw(bytecode.instructions[index].opcode) || bytecode.branches_back(index);
        let catch_alls = [Phase::Prologue, Phase::Body]
            .into_iter()
            .filter(|_| snippets.has_token())
            .filter(|&phase| phases.iter().enumerate().any(|(index, &other)| other == phase && can_fail(index)))
            .map(|phase| CatchAll { phase, offset: 0, handler: snippets.unwind(phase) })
            .collect();
        let caught = snippets.caught(0);
        let mut layout =
            Self { code, snippets, caught, leads, splices, places, islands: Vec::new(), catch_alls, length: 0 };
        layout.assign_offsets()?;
        while layout.length > i16::MAX as usize && layout.extend_branches()? {
            layout.assign_offsets()?;
        }
        // Whoever asks for a point wants it even in code that is then not compiled.
        let lead_bytes: usize = layout.leads.iter().map(Vec::len).sum();
        if bytecode.byte_length() <= MAX_COMPILED_LENGTH && layout.length - lead_bytes > MAX_COMPILED_LENGTH {
            return Err(SkipReason::TooLargeToCompile);
        }
        Ok(layout)
    }

    pub fn label(&self, index: usize) -> usize {
        self.places[index].label
    }

    /// Where an instruction without splices is itself.
    pub fn position(&self, index: usize) -> usize {
        self.label(index) + self.leads.get(index).map_or(0, Vec::len)
    }

    /// Where exceptions go that went to this instruction.
    pub fn catch(&self, index: usize) -> usize {
        let place = self.places[index];
        place.label - if place.has_caught_probe { self.caught.code.len() } else { 0 }
    }

    pub fn islands_before(&self, host: usize) -> &[Island] {
        &self.islands[self.island_range(host)]
    }

    /// Where a branch with a 16-bit offset goes: to its target, or to its island.
    pub fn short_destination(&self, branch: usize) -> usize {
        let island = self.places[branch].is_far.then(|| self.islands.iter().find(|island| island.branch == branch));
        island.flatten().map_or_else(|| self.label(self.code.bytecode.targets(branch)[0]), |island| island.offset)
    }

    pub fn is_widened(&self, index: usize) -> bool {
        self.places[index].is_far && matches!(self.code.bytecode.instructions[index].opcode, GOTO | JSR)
    }

    pub fn max_locals(&self) -> u16 {
        if !self.snippets.has_token() {
            return self.code.max_locals;
        }
        let uses_spare = self.catch_alls.iter().any(|catch_all| catch_all.handler.saved == self.snippets.spare())
            || self.code.handlers.iter().any(|handler| self.places[handler.target].has_caught_probe);
        self.snippets.spare() + u16::from(uses_spare)
    }

    fn island_range(&self, host: usize) -> Range<usize> {
        let count_before = |host| self.islands.partition_point(|island| island.host < host);
        count_before(host)..count_before(host + 1)
    }

    fn assign_offsets(&mut self) -> Result<(), SkipReason> {
        let bytecode = &self.code.bytecode;
        let mut offset = self.snippets.enter.len();
        for (index, instruction) in bytecode.instructions.iter().enumerate() {
            let islands = self.island_range(index);
            let has_caught_probe = self.places[index].has_caught_probe;
            self.places[index].start = offset;
            if (has_caught_probe || !islands.is_empty()) && bytecode.is_fallen_into(index) {
                offset += SHORT_JUMP;
            }
            for island in &mut self.islands[islands] {
                island.offset = offset;
                offset += WIDE_JUMP;
            }
            if has_caught_probe {
                offset += self.caught.code.len();
            }
            self.places[index].label = offset;
            offset += self.leads.get(index).map_or(0, Vec::len);
            offset += self.splices.get(index).map_or(0, |splice| splice.before.len() + splice.after.len());
            let length = usize::from(instruction.length);
            offset += match instruction.opcode {
                IRETURN..=RETURN => self.snippets.exit.len() + length,
                TABLESWITCH | LOOKUPSWITCH => {
                    length - switch_padding(instruction.offset.into()) + switch_padding(offset)
                }
                _ if self.is_widened(index) => WIDE_JUMP,
                _ => length,
            };
        }
        self.places[bytecode.instructions.len()] = Place { start: offset, label: offset, ..Place::default() };
        for catch_all in &mut self.catch_alls {
            catch_all.offset = offset;
            offset += catch_all.handler.code.len();
        }
        self.length = offset;
        if offset <= MAX_CODE_LENGTH { Ok(()) } else { Err(SkipReason::TooLarge) }
    }

    /// Returns whether any branch was extended. That moves code, which can put others out of reach.
    fn extend_branches(&mut self) -> Result<bool, SkipReason> {
        let bytecode = &self.code.bytecode;
        let mut changed = false;
        for (branch, instruction) in bytecode.instructions.iter().enumerate() {
            let reaches =
                |destination: usize| i16::try_from(destination as isize - self.position(branch) as isize).is_ok();
            if !is_short_branch(instruction.opcode)
                || self.is_widened(branch)
                || reaches(self.short_destination(branch))
            {
                continue;
            }
            if self.places[branch].is_far {
                return Err(SkipReason::BranchTooFar);
            }
            self.places[branch].is_far = true;
            changed = true;
            if !self.is_widened(branch) {
                let target = bytecode.targets(branch)[0];
                let host = self.island_host(branch, target).ok_or(SkipReason::BranchTooFar)?;
                self.islands.insert(self.island_range(host).end, Island { host, branch, target, offset: 0 });
            }
        }
        Ok(changed)
    }

    /// The nearest instruction on the way to the target that is sure to have a frame. Code grows next to such
    /// instructions, so there is one. Staying on the way adds no backward jump, which verifiers restrict.
    fn island_host(&self, branch: usize, target: usize) -> Option<usize> {
        let has_frame =
            |&index: &usize| self.places[index].has_caught_probe || !self.code.bytecode.is_fallen_into(index);
        if branch < target { (branch + 1..=target).find(has_frame) } else { (target + 1..=branch).rfind(has_frame) }
    }
}

/// Recognises `finally`, `try` with resources, and a `throw` of the variable that was caught.
fn may_rethrow(bytecode: &Bytecode, handler: usize) -> bool {
    let [first, rest @ ..] = &bytecode.instructions[handler..] else { return false };
    let is_own = |instruction: &Instruction, opcode| (instruction.opcode, instruction.local) == (opcode, first.local);
    let in_scope = rest.split(|instruction| is_own(instruction, ASTORE)).next().unwrap_or_default();
    match first.opcode {
        ASTORE => in_scope.windows(2).any(|pair| is_own(&pair[0], ALOAD) && pair[1].opcode == ATHROW),
        opcode => opcode != POP,
    }
}

/// Recognises the handler of a synchronized block. The next handler or the catch-all sees its exception at once.
fn only_unlocks_and_rethrows(bytecode: &Bytecode, handler: usize) -> bool {
    let opcodes = bytecode.instructions[handler..].iter().map(|instruction| instruction.opcode);
    let mut effects = opcodes.filter(|opcode| !matches!(*opcode, ALOAD | ASTORE | NOP));
    effects.next() == Some(MONITOREXIT) && effects.next() == Some(ATHROW)
}
