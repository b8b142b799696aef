//! Lays the sampled stacks over the timeline, for readers that add up the time in each stack by themselves.
//!
//! Each sample gets a slot in the own time of its innermost traced method, as long as its share of that time and as
//! near to its moment as the other slots allow. A slot may span many calls of the method. So a thread's stretches add
//! up to its profile, but only those of waits tell exactly when something happened.

mod gaps;
mod slots;

use std::collections::BTreeMap;

use callreel_model::{Clocks, ThreadId, Times};
use callreel_source::{Progress, SourceError};

use self::gaps::Piece;
use self::slots::{SlotPlanner, ThreadSlots};
use crate::{Event, Restriction, SampledStack, Selection};

pub enum Step<'a> {
    /// The steps up to the next of these are this thread's. It may have no events.
    Thread(ThreadId),
    Event(&'a Event),
    Stretch(Stretch<'a>),
}

/// A time between two events that goes to a sampled stack. The stack's innermost traced method is that of the
/// innermost open call, but its callers may differ.
pub struct Stretch<'a> {
    pub from: Times,
    pub until: Times,
    pub stack: &'a SampledStack,
}

/// The default has no stacks.
#[derive(Default)]
pub struct Overlay<'a> {
    threads: BTreeMap<ThreadId, ThreadSlots<'a>>,
}

impl<'a> Overlay<'a> {
    /// Divides the time on the main clock of `clocks`. If there are stacks, this takes a pass over the events.
    pub fn new(selection: &'a Selection, clocks: Clocks) -> Result<Self, SourceError> {
        let stacks = selection.sampled_stacks()?;
        if stacks.is_empty() {
            return Ok(Self::default());
        }
        let mut planners = BTreeMap::new();
        for samples in stacks.samples().chunk_by(|one, other| one.thread == other.thread) {
            let thread = samples[0].thread;
            let mut waits = Vec::new();
            if clocks.has_wall() {
                selection.sampled_waits(thread, 0..u64::MAX, |wait| {
                    waits.push((wait.at_ns..wait.at_ns.saturating_add(wait.weight.wall_ns), stacks.stack(&wait)));
                })?;
            }
            planners.insert(thread, SlotPlanner::new(stacks, samples, waits, clocks));
        }
        gaps::play(selection, Restriction::default(), planners.keys().copied().collect(), &(), |piece| {
            if let Piece::Gap(gap) = piece
                && let Some(planner) = planners.get_mut(&gap.thread)
            {
                planner.pass(&gap);
            }
            Ok::<_, SourceError>(())
        })?;
        Ok(Self { threads: planners.into_iter().map(|(thread, planner)| (thread, planner.into_slots())).collect() })
    }

    /// Gives the events and the stretches between them in order, thread by thread. Stretches are placed from the start
    /// of their thread, so `restriction` holds only if there are none.
    pub fn play<E: From<SourceError>>(
        mut self,
        selection: &Selection,
        restriction: Restriction,
        progress: &dyn Progress,
        mut each: impl FnMut(Step) -> Result<(), E>,
    ) -> Result<(), E> {
        let restriction = if self.threads.is_empty() { restriction } else { Restriction::default() };
        let mut stretches = Vec::new();
        gaps::play(selection, restriction, self.threads.keys().copied().collect(), progress, |piece| match piece {
            Piece::Thread(thread) => each(Step::Thread(thread)),
            Piece::Event(event) => each(Step::Event(event)),
            Piece::Gap(gap) => {
                if let Some(slots) = self.threads.get_mut(&gap.thread) {
                    slots.fill(&gap, &mut stretches);
                }
                stretches.drain(..).try_for_each(|stretch| each(Step::Stretch(stretch)))
            }
        })
    }
}
