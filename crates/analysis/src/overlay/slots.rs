//! Gives one thread's samples their slots, and cuts its gaps along them.
//!
//! A position counts the time that the thread has run with one method innermost, or outside all traced calls.

use std::ops::Range;
use std::rc::Rc;

use callreel_model::{Clocks, MethodIndex, Times};
use foldhash::HashMap;

use super::Stretch;
use super::gaps::Gap;
use crate::{Sample, SampledStack, SampledStacks};

/// The innermost traced method.
type Innermost = Option<MethodIndex>;

fn innermost(stack: &SampledStack) -> Innermost {
    stack.traced().next_back()
}

/// A thread's waits in order. They keep their true times.
#[derive(Clone)]
struct Waits<'a> {
    all: Rc<Vec<(Range<u64>, &'a SampledStack)>>,
    next: usize,
}

impl<'a> Waits<'a> {
    /// Calls `each` with the parts of the gap in order, and with the stack of those that are waits.
    fn split(&mut self, gap: &Gap, mut each: impl FnMut(Gap, Option<&'a SampledStack>)) {
        let mut from = gap.from;
        while let Some((ns, stack)) = self.all.get(self.next).filter(|(ns, _)| ns.start < gap.until.wall_ns) {
            if ns.end > from.wall_ns && innermost(stack) == gap.method {
                let start = gap.at_wall(ns.start.max(from.wall_ns));
                let end = gap.at_wall(ns.end);
                each(Gap { from, until: start, ..*gap }, None);
                each(Gap { from: start, until: end, ..*gap }, Some(stack));
                from = end;
            }
            if ns.end > gap.until.wall_ns {
                break;
            }
            self.next += 1;
        }
        each(Gap { from, ..*gap }, None);
    }
}

#[derive(Default)]
struct OwnTime<'a> {
    /// With the waits.
    own: Times,
    position_ns: u64,
    /// The earliest last.
    slots: Vec<(Range<u64>, &'a SampledStack)>,
}

/// The first pass, which finds each method's own time and each sample's position.
pub(super) struct SlotPlanner<'a> {
    stacks: &'a SampledStacks,
    samples: &'a [Sample],
    clocks: Clocks,
    waits: Waits<'a>,
    waits_ahead: Waits<'a>,
    running: Vec<&'a Sample>,
    /// Of the running samples that have been passed.
    positions_ns: Vec<u64>,
    own_times: HashMap<Innermost, OwnTime<'a>>,
}

impl<'a> SlotPlanner<'a> {
    /// `waits` are the single ones, in order.
    pub fn new(
        stacks: &'a SampledStacks,
        samples: &'a [Sample],
        waits: Vec<(Range<u64>, &'a SampledStack)>,
        clocks: Clocks,
    ) -> Self {
        let waits = Waits { all: Rc::new(waits), next: 0 };
        Self {
            stacks,
            samples,
            clocks,
            waits_ahead: waits.clone(),
            waits,
            running: samples.iter().filter(|sample| sample.wait.is_none()).collect(),
            positions_ns: Vec::new(),
            own_times: samples.iter().map(|sample| (innermost(stacks.stack(sample)), OwnTime::default())).collect(),
        }
    }

    pub fn pass(&mut self, gap: &Gap) {
        let Self { stacks, clocks, running, positions_ns, own_times, .. } = self;
        self.waits_ahead.split(gap, |part, wait| {
            let run_ns = |until: Times| if wait.is_none() { until.since(part.from).main_ns(*clocks) } else { 0 };
            while let Some(sample) = running.get(positions_ns.len()).filter(|it| it.at_ns < part.until.wall_ns) {
                let innermost = innermost(stacks.stack(sample));
                let inside_ns = if innermost == part.method { run_ns(part.at_wall(sample.at_ns)) } else { 0 };
                positions_ns.push(own_times[&innermost].position_ns.saturating_add(inside_ns));
            }
            if let Some(own_time) = own_times.get_mut(&part.method) {
                own_time.own = own_time.own.plus(part.length());
                own_time.position_ns = own_time.position_ns.saturating_add(run_ns(part.until));
            }
        });
    }

    pub fn into_slots(mut self) -> ThreadSlots<'a> {
        let stacks = self.stacks;
        let clocks = self.clocks;
        let shares =
            stacks.shares(self.samples, |_, stack| innermost(stack), |method| self.own_times[&Some(method)].own);
        // For each stack, the time and the weight of the samples that have no slot yet.
        let running_shares = shares.iter().filter(|share| share.wait.is_none());
        let mut left: HashMap<_, _> = running_shares.map(|it| (it.stack, (it.time.main_ns(clocks), 0_u128))).collect();
        for sample in &self.running {
            left.entry(stacks.stack(sample)).or_default().1 += u128::from(sample.weight.main_ns(clocks));
        }
        for (number, sample) in self.running.iter().enumerate() {
            let stack = stacks.stack(sample);
            let weight = u128::from(sample.weight.main_ns(clocks));
            let (left_ns, left_weight) = left.entry(stack).or_default();
            let length_ns = (u128::from(*left_ns) * weight / (*left_weight).max(1)) as u64;
            *left_ns -= length_ns;
            *left_weight -= weight;
            let slots = &mut self.own_times.entry(innermost(stack)).or_default().slots;
            let wanted_ns =
                self.positions_ns.get(number).map_or(0, |middle_ns| middle_ns.saturating_sub(length_ns / 2));
            let start_ns = wanted_ns.max(slots.last().map_or(0, |(before, _)| before.end));
            slots.push((start_ns..start_ns.saturating_add(length_ns), stack));
        }
        for own_time in self.own_times.values_mut() {
            // Slots that were pushed beyond the method's time move back.
            let mut limit_ns = std::mem::take(&mut own_time.position_ns);
            own_time.slots.reverse();
            for (slot, _) in &mut own_time.slots {
                let end_ns = slot.end.min(limit_ns);
                *slot = end_ns.saturating_sub(slot.end - slot.start)..end_ns;
                limit_ns = slot.start;
            }
        }
        ThreadSlots { clocks, waits: self.waits, own_times: self.own_times }
    }
}

pub(super) struct ThreadSlots<'a> {
    clocks: Clocks,
    waits: Waits<'a>,
    own_times: HashMap<Innermost, OwnTime<'a>>,
}

impl<'a> ThreadSlots<'a> {
    /// Takes the gaps that its planner took.
    pub fn fill(&mut self, gap: &Gap, stretches: &mut Vec<Stretch<'a>>) {
        let (clocks, Some(own_time)) = (self.clocks, self.own_times.get_mut(&gap.method)) else { return };
        self.waits.split(gap, |part, wait| {
            if let Some(stack) = wait {
                return stretches.push(Stretch { from: part.from, until: part.until, stack });
            }
            let start_ns = own_time.position_ns;
            let end_ns = start_ns.saturating_add(part.length().main_ns(clocks));
            own_time.position_ns = end_ns;
            while let Some((slot, stack)) = own_time.slots.last().filter(|(slot, _)| slot.start < end_ns) {
                let [from, until] = [slot.start, slot.end].map(|ns| part.after(ns.saturating_sub(start_ns), clocks));
                if from.main_ns(clocks) < until.main_ns(clocks) {
                    stretches.push(Stretch { from, until, stack });
                }
                if slot.end > end_ns {
                    break;
                }
                own_time.slots.pop();
            }
        });
    }
}
