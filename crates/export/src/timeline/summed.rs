//! Feeds a timeline the call tree: one slice for each stack, as long as all its calls together.

use callreel_analysis::{CallTree, Caveat, NodeIndex, Selection};
use callreel_model::{Clocks, Times};
use callreel_source::Progress;

use super::{Marks, Moment, Origin, Process, Timeline};
use crate::Options;
use crate::about::{About, tags};
use crate::error::Result;
use crate::names::labels;
use crate::writer::{User, Writer};

const PROCESS_ID: u32 = 1;

pub(super) struct Summed<T> {
    timeline: T,
    tree: CallTree,
    clocks: Clocks,
    now: Times,
    /// The open slices' nodes, frames and ends.
    open: Vec<(NodeIndex, u32, Times)>,
}

impl<T: Timeline> Summed<T> {
    pub fn new(timeline: T, options: Options) -> Self {
        Self {
            timeline,
            tree: CallTree::new(options.by_thread),
            clocks: Default::default(),
            now: Default::default(),
            open: Default::default(),
        }
    }

    fn moment(&self) -> Moment {
        Moment { ns: self.now.main_ns(self.clocks), cpu_ns: self.now.cpu_ns }
    }

    fn close_above(&mut self, parent: Option<NodeIndex>) -> Result {
        while let Some((_, frame, end)) = self.open.pop_if(|(node, ..)| Some(*node) != parent) {
            self.now = end;
            self.timeline.exit(frame, self.moment(), Marks::default())?;
        }
        Ok(())
    }
}

impl<T: Timeline> Writer for Summed<T> {
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, _: &User) -> Result {
        Ok(self.tree.add(selection, progress)?)
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.tree.caveats()
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        let tree = std::mem::take(&mut self.tree);
        let methods = tree.methods().all();
        labels(methods).iter().zip(methods).for_each(|(label, method)| self.timeline.define(label, method));
        let tags = [vec![about.clock_name(), "summed by stack"], tags(&about.caveats)].concat();
        let has_cpu = about.clocks == Clocks::Dual;
        self.timeline.begin_process(&Process { id: PROCESS_ID, name: &about.title, tags, has_cpu, is_later: false })?;
        self.clocks = about.clocks;

        let mut thread_id = PROCESS_ID + 1;
        let mut max_depth = 0;
        let mut thread = tree.nodes().first().and_then(|root| tree.thread_name(root));
        self.timeline.begin_thread(thread_id, thread.unwrap_or("all threads"))?;
        for (index, node) in (0..).map(NodeIndex).zip(tree.nodes()) {
            self.close_above(node.parent())?;
            if let Some(name) = tree.thread_name(node).filter(|name| Some(*name) != thread) {
                thread = Some(name);
                thread_id += 1;
                self.now = Times::default();
                self.timeline.end_thread()?;
                self.timeline.begin_thread(thread_id, name)?;
            }
            let origin =
                tree.sampled(index).map_or(Origin::of_call(tree.is_interpolated(node.method)), |_| Origin::Sampled);
            self.timeline.enter(node.method.0, self.moment(), origin)?;
            self.open.push((index, node.method.0, self.now.plus(node.inclusive)));
            max_depth = max_depth.max(self.open.len() as u64);
        }
        self.close_above(None)?;
        self.timeline.end_thread()?;

        T::TRAITS.check(2 * tree.nodes().len() as u64, max_depth, user, "");
        user.tell("Each slice is the sum of all calls with its stack, so positions in time mean nothing.");
        if has_cpu && !T::TRAITS.has_details {
            user.tell("This format holds one clock, so it has wall time; --clock cpu gives the other.");
        }
        self.timeline.finish(about)
    }
}
