//! Which instructions of a constructor run before its super or this call.
//!
//! The verifier accepts no handler that covers code on both sides of that call, or the call itself, so each side needs
//! a catch-all of its own. The call is not simply the first `invokespecial`: arguments can hold `new` expressions,
//! branches and handlers, and Groovy chooses among several calls. So `this` is followed along every path. That needs
//! no stack map, which old classes and those that the JVM rebuilt lack.

use super::this_tracker::{Outcome, ThisTracker};
use crate::code::Code;
use crate::code::stack_map::{StackMap, Type};
use crate::error::SkipReason::{self, UnclearConstructor};
use crate::pool::Pool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Local 0 holds the uninitialised `this`.
    Prologue,
    SuperCall,
    /// After the super call, and all of any other method.
    Body,
    Unreachable,
}

/// The phase of each instruction.
pub fn constructor_phases(code: &Code, pool: &Pool, stack_map: Option<&StackMap>) -> Result<Vec<Phase>, SkipReason> {
    let mut phases = vec![Phase::Unreachable; code.bytecode.instructions.len()];
    mark_prologue(code, pool, &mut phases)?;
    mark_body(code, &mut phases)?;
    // The verifier believes a frame over the flow, so the frames must agree.
    let agrees = |phase, locals: &[Type]| match phase {
        Phase::Prologue => locals.first() == Some(&Type::UninitializedThis),
        Phase::Body => !locals.contains(&Type::UninitializedThis),
        Phase::SuperCall | Phase::Unreachable => true,
    };
    let mut frames = stack_map.into_iter().flat_map(StackMap::frames);
    if frames.all(|frame| agrees(phases[frame.instruction], frame.locals)) {
        Ok(phases)
    } else {
        Err(UnclearConstructor)
    }
}

fn mark_prologue(code: &Code, pool: &Pool, phases: &mut [Phase]) -> Result<(), SkipReason> {
    let mut states: Vec<Option<ThisTracker>> = vec![None; phases.len()];
    let mut pending = vec![(0, ThisTracker::ON_ENTRY)];
    while let Some((index, arriving)) = pending.pop() {
        let mut state = states[index].map_or(Ok(arriving), |known| known.merge(arriving))?;
        if states[index].replace(state) == Some(state) {
            continue;
        }
        pending.extend(code.handlers_of(index).map(|handler| (handler, state.in_handler())));
        let phase = match state.step(&code.bytecode, index, pool)? {
            Outcome::Initialised => Phase::SuperCall,
            Outcome::StillUninitialised => {
                pending.extend(code.bytecode.successors(index).map(|next| (next, state)));
                Phase::Prologue
            }
        };
        if ![Phase::Unreachable, phase].contains(&std::mem::replace(&mut phases[index], phase)) {
            return Err(UnclearConstructor);
        }
    }
    Ok(())
}

fn mark_body(code: &Code, phases: &mut [Phase]) -> Result<(), SkipReason> {
    let followers = |index| code.bytecode.successors(index).chain(code.handlers_of(index));
    let super_calls = (0..phases.len()).filter(|&index| phases[index] == Phase::SuperCall);
    let mut pending: Vec<_> = super_calls.collect();
    while let Some(index) = pending.pop() {
        for next in followers(index) {
            match std::mem::replace(&mut phases[next], Phase::Body) {
                Phase::Unreachable => pending.push(next),
                Phase::Body => {}
                Phase::Prologue | Phase::SuperCall => return Err(UnclearConstructor),
            }
        }
    }
    Ok(())
}
