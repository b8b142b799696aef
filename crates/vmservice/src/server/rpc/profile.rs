//! Samples with the table of functions that their stacks index, which today's replies and those of 2015 share.

use std::sync::Arc;

use crate::server::data::allocations::allocation_samples;
use crate::server::data::resample::resample;
use crate::server::data::samples::Samples;
use crate::server::data::snapshot::Snapshot;
use crate::server::data::window::Window;
use crate::server::fault::Result;
use crate::server::objects::catalog::{ClassKey, FunctionKey};
use crate::server::state::State;

/// An allocation's sample stands for no time, but clients divide by the period.
const ALLOCATION_PERIOD_NS: u64 = 1_000_000;

pub struct Profile {
    pub trace: Arc<Snapshot>,
    pub taken: Samples,
    /// Only those in some sample.
    pub functions: Vec<(FunctionKey, Ticks)>,
    /// The samples' stacks as indices in `functions`.
    pub stacks: Vec<Vec<u32>>,
    pub caveats: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Ticks {
    /// A sample counts once, however often it holds the function.
    pub inclusive: u64,
    pub exclusive: u64,
}

impl Profile {
    pub fn of_cpu(state: &mut State, window: Window, max_frames: usize) -> Result<Self> {
        state.flags.require_profiler()?;
        let trace = state.snapshot()?;
        let window = window.not_before(state.samples_cleared_ns);
        let taken = resample(&trace.selection, &window, state.sample_period_ns, max_frames)?;
        Ok(Self::new(state, trace, taken))
    }

    pub fn of_allocations(
        state: &mut State,
        class: Option<ClassKey>,
        window: Window,
        max_frames: usize,
    ) -> Result<Self> {
        state.flags.require_profiler()?;
        let trace = state.snapshot()?;
        let window = window.not_before(state.samples_cleared_ns);
        let taken = allocation_samples(&trace, &state.catalog, class, &window, max_frames)?;
        Ok(Self::new(state, trace, Samples { period_ns: ALLOCATION_PERIOD_NS, ..taken }))
    }

    fn new(state: &mut State, trace: Arc<Snapshot>, taken: Samples) -> Self {
        let mut counts = vec![0; taken.stacks.len()];
        taken.samples.iter().for_each(|sample| counts[sample.stack] += 1);
        let mut functions = Vec::new();
        let mut stacks = vec![Vec::new(); counts.len()];
        // For each method, its index and the last stack that counted it.
        let mut seen: Vec<Option<(usize, usize)>> = vec![None; trace.selection.methods().len()];
        for (number, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            for method in &taken.stacks[number].frames {
                let (index, counted_in) = seen[method.get()].get_or_insert_with(|| {
                    functions.push((trace.function(*method), Ticks::default()));
                    (functions.len() - 1, usize::MAX)
                });
                let (_, ticks) = &mut functions[*index];
                ticks.inclusive += if std::mem::replace(counted_in, number) == number { 0 } else { count };
                ticks.exclusive += if stacks[number].is_empty() { count } else { 0 };
                stacks[number].push(*index as u32);
            }
        }
        taken.caveats.iter().for_each(|caveat| state.tell(caveat));
        let caveats = [taken.caveats.clone(), trace.caveats()].concat();
        Self { trace, taken, functions, stacks, caveats }
    }
}
