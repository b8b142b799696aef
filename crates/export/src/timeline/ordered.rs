//! Feeds a timeline every call, in order. Each trace is a process.

use callreel_analysis::{Event, Selection};
use callreel_model::{Clocks, Times};
use callreel_source::Progress;

use super::{Marks, Moment, Process, Timeline};
use crate::about::{About, clock_name, tags};
use crate::error::Result;
use crate::export::{User, Writer};
use crate::ids::Ids;
use crate::names::Names;
use crate::summary::pid;

/// Viewers take ids for signed.
const MAX_ID: u32 = i32::MAX as u32;

pub(super) struct Ordered<T> {
    timeline: T,
    names: Names,
    /// For each of `names` that was called.
    frames: Vec<Option<u32>>,
    frame_count: u32,
    ids: Ids,
    processes: u32,
    threads: u64,
    events: u64,
}

impl<T: Timeline> Ordered<T> {
    pub fn new(timeline: T) -> Self {
        let (names, frames, frame_count, ids, processes, threads, events) = Default::default();
        Self { timeline, names, frames, frame_count, ids, processes, threads, events }
    }

    /// Returns the ids of the selection's threads. Viewers give the process's id to its main thread, so no other
    /// process's thread may have it.
    fn begin_process(&mut self, selection: &Selection, axis: Clocks) -> Result<Vec<u32>> {
        let threads = selection.trace().threads().iter();
        let ids: Vec<_> = threads.map(|thread| self.ids.take(thread.id.0, MAX_ID)).collect();
        let wanted = pid(selection).unwrap_or(0);
        self.timeline.begin_process(&Process {
            id: if ids.contains(&wanted) { wanted } else { self.ids.take(wanted, MAX_ID) },
            name: selection.trace().name(),
            tags: [vec![clock_name(axis)], tags(&selection.caveats())].concat(),
            has_cpu: axis.has_wall() && selection.clocks().has_cpu(),
            is_later: self.processes > 0,
        })?;
        self.processes += 1;
        Ok(ids)
    }
}

impl<T: Timeline> Writer for Ordered<T> {
    fn needs(&self, first: Clocks) -> Option<Clocks> {
        Some(if first.has_wall() { Clocks::Wall } else { Clocks::Cpu })
    }

    fn add(&mut self, selection: &Selection, axis: Clocks, progress: &dyn Progress, user: &User) -> Result {
        let (methods, interpolated) = (self.names.adopt(selection.methods()), selection.interpolated());
        self.frames.resize(self.names.methods.all().len(), None);
        let ids = self.begin_process(selection, axis)?;
        let moment = |at: Times| Moment { ns: at.main_ns(axis), cpu_ns: at.cpu_ns };
        let (mut walk, mut thread, mut depth, mut max_depth) = (selection.walk(), None, 0, 0);
        let (mut has_marks, trigger) = (false, selection.triggering_call());
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            if thread != Some(batch.thread) {
                thread.replace(batch.thread).map_or(Ok(()), |_| self.timeline.end_thread())?;
                self.timeline.begin_thread(ids[batch.thread.get()], &selection.thread(batch.thread).name)?;
                self.threads += 1;
            }
            for event in batch.events {
                let (Event::Enter(call) | Event::Exit(call, _)) = event;
                let method = methods[call.method.get()];
                let frame = *self.frames[method.get()].get_or_insert_with(|| {
                    self.timeline.define(self.names.label(method), &self.names.methods[method]);
                    self.frame_count += 1;
                    self.frame_count - 1
                });
                if let Event::Exit(_, exit) = event {
                    depth -= 1;
                    has_marks |= exit.unwind | exit.partial;
                    let trigger = trigger.filter(|trigger| selection.is_triggering(trigger, batch.thread, call, exit));
                    let trigger = trigger.map(|_| moment(call.entered));
                    let marks = Marks { unwind: exit.unwind, partial: exit.partial, trigger };
                    self.timeline.exit(frame, moment(exit.at), marks)?;
                } else {
                    depth += 1;
                    max_depth = max_depth.max(depth);
                    self.timeline.enter(frame, moment(call.entered), interpolated[call.method.get()])?;
                }
            }
            self.events += batch.events.len() as u64;
            T::TRAITS.check(self.events, max_depth, user, ", or add calls up with --summed");
            progress.advance(batch.work);
        }
        thread.map_or(Ok(()), |_| self.timeline.end_thread())?;

        if !axis.has_wall() {
            user.tell("The time axis is each thread's own CPU time, so threads do not line up with each other.");
        }
        if !T::TRAITS.has_details && axis.has_wall() && selection.clocks().has_cpu() {
            user.tell("This format holds one clock, so it has wall time; --clock cpu gives the other.");
        }
        if !T::TRAITS.has_details && has_marks {
            user.tell("This format cannot mark the calls that are partial or ended by an exception; perfetto can.");
        }
        if self.processes > 1 {
            user.tell("Each trace is shown as a process of its own, with its start at time 0.");
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, about: &About, _: &User) -> Result {
        if self.threads == 0 {
            // Viewers refuse a file without threads.
            self.timeline.begin_thread(self.ids.take(0, MAX_ID), "(no calls)")?;
            self.timeline.end_thread()?;
        }
        self.timeline.finish(about)
    }
}
