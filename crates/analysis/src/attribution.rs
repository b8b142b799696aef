//! What the sampled stacks add to the figures of each method, and take from those of its traced callers.

use callreel_model::{MethodIndex, Times};
use callreel_source::SourceError;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{Estimate, FrameKind, Selection, Share, WaitTotals};

#[derive(Clone, Copy, Debug, Default)]
pub struct MethodAttribution {
    /// To add to its inclusive time: that of the stacks in which no call of it is traced.
    pub inclusive: Estimate,
    /// To add to its own time: that of the stacks in which it is the innermost method with probes, and not traced.
    pub gained: Estimate,
    /// To take from its own time: that of the counted methods beneath its traced calls.
    pub given: Estimate,
    /// The parts of `gained` and `given` that are waits.
    pub gained_waits: WaitTotals,
    pub given_waits: WaitTotals,
}

/// Untraced code stays part of its caller's own time, as in any other trace.
#[derive(Default)]
pub struct Attribution<'a> {
    /// By the selection's method indices. Empty if there are no stacks.
    methods: Vec<MethodAttribution>,
    /// By the innermost method with probes and the untraced one that it had called.
    pub untraced: IndexMap<(MethodIndex, MethodIndex), Estimate, RandomState>,
    /// Each share's group is the method of its innermost traced call.
    pub shares: Vec<Share<'a, MethodIndex>>,
}

impl Attribution<'_> {
    pub fn of(&self, method: MethodIndex) -> MethodAttribution {
        self.methods.get(method.get()).copied().unwrap_or_default()
    }
}

impl Selection {
    /// `own` gives the time of a method's traced calls less that of their traced callees.
    pub fn attribution(&self, own: impl Fn(MethodIndex) -> Times) -> Result<Attribution<'_>, SourceError> {
        let stacks = self.sampled_stacks()?;
        if stacks.is_empty() {
            return Ok(Attribution::default());
        }
        let shares = stacks.shares(stacks.samples(), |_, stack| stack.traced().next_back(), &own);
        let mut methods = vec![MethodAttribution::default(); self.methods().len()];
        let doubt = Estimate::doubt(stacks.variance_of_one());
        for (method, _) in methods.iter_mut().zip(self.counters()).filter(|(_, counter)| counter.is_counted) {
            method.inclusive = doubt;
            method.gained = doubt;
        }
        let mut untraced = IndexMap::<_, Estimate, _>::default();
        // The latest share whose time each method's inclusive time holds.
        let mut held = vec![usize::MAX; methods.len()];
        for (number, share) in shares.iter().enumerate() {
            let estimate = Estimate::of(share);
            share.stack.traced().for_each(|method| held[method.get()] = number);
            for frame in share.stack.probed() {
                if std::mem::replace(&mut held[frame.method.get()], number) != number {
                    methods[frame.method.get()].inclusive.absorb(&estimate);
                }
            }
            let Some(innermost) = share.stack.probed().next_back() else { continue };
            if let Some(callee) = share.stack.untraced_callee().filter(|_| share.wait.is_none()) {
                untraced.entry((innermost.method, callee)).or_default().absorb(&estimate);
            }
            if innermost.kind == FrameKind::Traced || share.group == Some(innermost.method) {
                continue;
            }
            let taker = &mut methods[innermost.method.get()];
            taker.gained.absorb(&estimate);
            if let Some(kind) = share.wait {
                taker.gained_waits.add(kind, share.time.wall_ns);
            }
            if let Some(giver) = share.group.map(|method| &mut methods[method.get()]) {
                giver.given.absorb(&estimate);
                if let Some(kind) = share.wait {
                    giver.given_waits.add(kind, share.time.wall_ns);
                }
            }
        }
        for (method, index) in methods.iter_mut().zip(0..) {
            method.given = method.given.out_of(own(MethodIndex(index)));
        }
        Ok(Attribution { methods, untraced, shares })
    }
}
