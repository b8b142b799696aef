//! Divides the own time of traced calls among the stacks that end in them.

use std::hash::Hash;

use callreel_model::note::WaitKind;
use callreel_model::{ThreadId, Times};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Sample, SampledStack, SampledStacks};

/// Own time may exceed its samples' by this share, beside their scatter, and still be all theirs.
const SLACK: f64 = 0.1;

/// The time that one thread spent in one stack, running or in one kind of wait.
#[derive(Clone, Copy, Debug)]
pub struct Share<'a, G> {
    pub thread: ThreadId,
    pub stack: &'a SampledStack,
    /// Whose own time it is part of. `None` for a stack without traced calls, whose time is in no other figure.
    pub group: Option<G>,
    pub wait: Option<WaitKind>,
    pub time: Times,
    /// The part of the wall time that went to pauses of the garbage collector.
    pub gc_ns: u64,
    /// Of the wall and the CPU time. Those of different shares add up. Zero for waits.
    pub variance: [f64; 2],
}

/// Sums on the wall and the CPU clock.
#[derive(Clone, Copy, Default)]
struct Weights {
    count: f64,
    sum: [f64; 2],
    squares: [f64; 2],
    gc_ns: f64,
}

impl Weights {
    fn add(&mut self, sample: &Sample) {
        self.count += 1.0;
        self.gc_ns += sample.gc_ns as f64;
        for (clock, ns) in [sample.weight.wall_ns, sample.weight.cpu_ns].into_iter().enumerate() {
            self.sum[clock] += ns as f64;
            self.squares[clock] += (ns as f64).powi(2);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Group {
    running: Weights,
    waited_ns: f64,
}

impl Group {
    /// By how much to multiply the weights of waits, and those of running samples on each clock.
    fn scales(&self, own: Times) -> (f64, [f64; 2]) {
        let waited_ns = self.waited_ns.min(own.wall_ns as f64);
        let most = 1.0 + SLACK + 2.0 / self.running.count.sqrt();
        let scale = |own_ns: f64, clock: usize| {
            let ratio = own_ns / self.running.sum[clock].max(1.0);
            // Beyond that the thread was blocked where no wait is noted, as in native code. Such time stays with the caller.
            if ratio <= most { ratio } else { 1.0 }
        };
        (waited_ns / self.waited_ns.max(1.0), [scale(own.wall_ns as f64 - waited_ns, 0), scale(own.cpu_ns as f64, 1)])
    }
}

impl SampledStacks {
    /// Shares for all of `samples`, which must be this value's. `group_of` tells which figure holds the time of a
    /// sample's innermost traced call, such as a method or a node of a tree, or `None` if there is no such call.
    /// `own` gives that figure: all the time of those calls that is not in traced callees, waits included. A group's
    /// shares never add up to more.
    pub fn shares<'a, G: Copy + Eq + Hash>(
        &'a self,
        samples: impl IntoIterator<Item = &'a Sample>,
        mut group_of: impl FnMut(ThreadId, &SampledStack) -> Option<G>,
        own: impl Fn(G) -> Times,
    ) -> Vec<Share<'a, G>> {
        let mut sums = IndexMap::<_, (Option<G>, Weights), RandomState>::default();
        let mut groups = HashMap::<G, Group>::default();
        for sample in samples {
            let first = || (group_of(sample.thread, self.stack(sample)), Weights::default());
            let (group, weights) = sums.entry((sample.thread, sample.stack, sample.wait)).or_insert_with(first);
            weights.add(sample);
            match (group.map(|group| groups.entry(group).or_default()), sample.wait) {
                (Some(group), Some(_)) => group.waited_ns += sample.weight.wall_ns as f64,
                (Some(group), None) => group.running.add(sample),
                (None, _) => {}
            }
        }
        let shares = sums.into_iter().map(|((thread, stack, wait), (group, weights))| {
            let (of_waits, of_running) = group.map_or((1.0, [1.0; 2]), |group| groups[&group].scales(own(group)));
            let scales = if wait.is_some() { [of_waits, 0.0] } else { of_running };
            let [wall_ns, cpu_ns] = [0, 1].map(|clock| (weights.sum[clock] * scales[clock]) as u64);
            let variance = [0, 1].map(|clock| weights.squares[clock] * scales[clock].powi(2));
            Share {
                thread,
                stack: &self.stacks[stack as usize],
                group,
                wait,
                time: Times { wall_ns, cpu_ns },
                gc_ns: (weights.gc_ns * scales[0]) as u64,
                variance: if wait.is_some() { [0.0; 2] } else { variance },
            }
        });
        shares.collect()
    }

    /// The variance, on the wall and the CPU clock, of one running sample. A method with none may still have had time.
    pub fn variance_of_one(&self) -> [f64; 2] {
        let mut all = Weights::default();
        self.samples.iter().filter(|sample| sample.wait.is_none()).for_each(|sample| all.add(sample));
        all.sum.map(|sum| (sum / all.count.max(1.0)).powi(2))
    }
}
