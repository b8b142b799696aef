//! Adding probes to a class.
//!
//! For each method, `phase` finds the code that runs before a constructor's super call, `snippets`, `super_calls`,
//! `suspensions`, `hooks` or
//! `allocations` builds the inserted sequences, and `layout` gives everything its new offset. Then `emit`, `exception_table`, `frames`
//! and `debug_info` each write their part of the new `Code` attribute, which `method` puts together.

mod allocations;
mod constants;
mod debug_info;
mod emit;
mod exception_table;
mod frames;
mod hooks;
mod layout;
mod method;
mod phase;
mod points;
mod snippets;
mod super_calls;
mod suspensions;
mod this_tracker;

pub use allocations::{AllocationProbes, is_delegation};
use constants::NewConstants;
pub use hooks::{DIRECT_ARGUMENTS, Hook};
use method::Plan;
pub use points::{Point, Where};
pub use suspensions::{RESUMES, Resumable};

use crate::bytes::Put;
use crate::class::Class;
use crate::error::SkipReason;
use crate::pool::COUNT_POSITION;

/// The name and length that precede an attribute's body.
const ATTRIBUTE_HEADER: usize = 6;

/// The static methods that instrumented code calls. `enter` returns a token, which the same call passes to the others.
///
/// An error that `caught` or `unwind` throws is dropped. One from `enter` or `exit` goes to the method's caller,
/// past the method's own handlers; after `exit`, `unwind` may be called on the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probes<'a> {
    /// In internal form, and not an interface.
    pub class: &'a str,
    /// `(I)J`: called first, with the method's id.
    pub enter: &'a str,
    /// `(J)V`: called before each return.
    pub exit: &'a str,
    /// `(Object, long)V`: called with an exception that leaves the method, unless it comes out of a constructor's super or this call,
    /// which the verifier lets no handler cover.
    pub unwind: &'a str,
    /// `(Object, long, int)V`: called with an exception that one of the method's own handlers catches, unless that only
    /// releases a monitor and rethrows. The number is zero, or tells apart the handlers that may throw it again.
    pub caught: &'a str,
    /// All `(JI)V`: called with the token and the id just before a constructor's this call, just before its super
    /// call, and once either has returned. They are left out around the JDK's constructors that have nothing to refuse,
    /// such as `Object`'s.
    pub around_super: Option<[&'a str; 3]>,
}

/// One purpose's probes, for each method by its index in [`Class::methods`].
pub struct ClassPlan<'p>(Vec<Vec<Plan<'p>>>, Vec<(usize, Resumable<'p>)>);

impl<'p> ClassPlan<'p> {
    /// Adds to the probes for that method's calls.
    pub fn follow_suspensions(&mut self, method: usize, resumable: Resumable<'p>) {
        self.1.push((method, resumable));
    }

    /// `point` is one of that method's.
    pub fn add_point(&mut self, method: usize, point: Point, hook: Hook<'p>) {
        self.0[method].push(Plan::Point(hook, point));
    }
}

#[derive(Debug)]
pub struct Rewritten {
    /// The new class file, or `None` if no method got probes.
    pub bytes: Option<Vec<u8>>,
    /// For each plan, the methods that it asked for in vain, by their index in [`Class::methods`].
    pub skipped: Vec<Vec<(usize, SkipReason)>>,
}

impl Class<'_> {
    /// `probes_for` gives a method's probes and id. It is called once for each method that has code, in order, with
    /// the method's index in [`Class::methods`].
    pub fn plan_calls<'p>(&self, mut probes_for: impl FnMut(usize) -> Option<(Probes<'p>, u32)>) -> ClassPlan<'p> {
        self.plan(|index| probes_for(index).map(|(probes, id)| Plan::Calls(probes, id)))
    }

    pub fn plan_hooks<'p>(&self, mut hook_for: impl FnMut(usize) -> Option<Hook<'p>>) -> ClassPlan<'p> {
        self.plan(|index| hook_for(index).map(Plan::Hook))
    }

    pub fn plan_allocations<'p>(&self, probes: AllocationProbes<'p>) -> ClassPlan<'p> {
        self.plan(|index| probes.concern(self, &self.methods()[index]).then_some(Plan::Allocations(probes)))
    }

    fn plan<'p>(&self, mut plan_for: impl FnMut(usize) -> Option<Plan<'p>>) -> ClassPlan<'p> {
        let methods = self.methods().iter().enumerate();
        ClassPlan(
            methods.map(|(index, method)| method.code.and_then(|_| plan_for(index)).into_iter().collect()).collect(),
            Vec::new(),
        )
    }

    /// Carries out all plans in one pass. Where a method has no room for all, the earlier plan wins. At most one may
    /// be for calls, and one for hooks.
    pub fn rewrite<'p>(&self, plans: &[ClassPlan<'p>]) -> Rewritten {
        let mut constants = NewConstants::after(&self.pool);
        let mut skipped = vec![Vec::new(); plans.len()];
        // What follows the constant pool. It stays empty until a method has changed.
        let mut members = Vec::new();
        let mut copied = self.pool.end;
        for (index, method) in self.methods().iter().enumerate() {
            let wanted = || {
                plans
                    .iter()
                    .enumerate()
                    .filter_map(|(plan, it)| Some((plan, it.0.get(index).filter(|own| !own.is_empty())?)))
            };
            let (Some(code), Some(_)) = (method.code, wanted().next()) else { continue };
            let resumable = plans.iter().flat_map(|plan| &plan.1).find(|(method, _)| *method == index).map(|it| &it.1);
            let mut write = |plans: &[&Plan<'p>]| {
                let mut attribute = Vec::with_capacity(2 * code.body.rest().len());
                let body =
                    |out: &mut _| method::rewrite(self, method, code.body, (plans, resumable), &mut constants, out);
                attribute.put_attribute(code.name_index, body).map(|()| attribute)
            };
            let mut attribute = write(&wanted().flat_map(|(_, it)| it).collect::<Vec<_>>()).ok();
            if attribute.is_none() {
                let mut accepted = Vec::new();
                for (plan, probes) in wanted() {
                    accepted.extend(probes);
                    match write(&accepted) {
                        Ok(written) => attribute = Some(written),
                        Err(reason) => {
                            accepted.truncate(accepted.len() - probes.len());
                            skipped[plan].push((index, reason));
                        }
                    }
                }
            }
            if let Some(attribute) = attribute {
                members.extend_from_slice(&self.bytes[copied..code.body.position() - ATTRIBUTE_HEADER]);
                members.extend(attribute);
                copied = code.body.position() + code.body.rest().len();
            }
        }
        let bytes = (!members.is_empty()).then(|| {
            let mut bytes = [&self.bytes[..self.pool.end], constants.bytes(), &members, &self.bytes[copied..]].concat();
            bytes.set_u16(COUNT_POSITION, constants.count());
            bytes
        });
        Rewritten { bytes, skipped }
    }
}
