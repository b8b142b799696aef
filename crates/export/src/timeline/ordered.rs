//! Feeds a timeline every call, in order. Each trace is a process.

use callreel_analysis::{Event, Overlay, Restriction, Selection, Step, Stretch};
use callreel_model::note::{AnnotationKind, Task};
use callreel_model::{Clocks, MethodIndex, ThreadId, Times};
use callreel_source::Progress;
use foldhash::HashMap;

use super::arguments::Arguments;
use super::{Marks, Moment, Origin, Process, Timeline};
use crate::about::{About, clock_name, tags};
use crate::error::Result;
use crate::ids::Ids;
use crate::names::Names;
use crate::summary::pid;
use crate::writer::{User, Writer};

/// Viewers take ids for signed.
const MAX_ID: u32 = i32::MAX as u32;
const EVENTS_BETWEEN_CHECKS: u64 = 1 << 14;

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
    depth: u64,
    max_depth: u64,
    /// The sampled slices that are open above the traced calls, and where they end unless a stretch goes on from there.
    tail: Vec<u32>,
    tail_end: Moment,
}

/// One trace while it is written.
struct Source<'a> {
    selection: &'a Selection,
    axis: Clocks,
    /// In `names`, for each of its methods.
    methods: Vec<MethodIndex>,
    /// Those of the output. Threads without events get theirs when they begin.
    ids: HashMap<ThreadId, u32>,
    begun: HashMap<ThreadId, u32>,
}

impl Source<'_> {
    fn moment(&self, at: Times) -> Moment {
        Moment { ns: at.main_ns(self.axis), cpu_ns: at.cpu_ns }
    }
}

impl<T: Timeline> Ordered<T> {
    pub fn new(timeline: T) -> Self {
        Self {
            timeline,
            names: Default::default(),
            frames: Default::default(),
            frame_count: Default::default(),
            ids: Default::default(),
            processes: Default::default(),
            threads: Default::default(),
            events: Default::default(),
            depth: Default::default(),
            max_depth: Default::default(),
            tail: Default::default(),
            tail_end: Default::default(),
        }
    }

    /// Returns the ids of the selection's threads. Viewers give the process's id to its main thread, so no other
    /// process's thread may have it.
    fn begin_process(&mut self, selection: &Selection, axis: Clocks) -> Result<HashMap<ThreadId, u32>> {
        let threads = selection.trace().threads().iter();
        let ids: HashMap<_, _> = threads.map(|thread| (thread.id, self.ids.take(thread.id.0, MAX_ID))).collect();
        let counted =
            Vec::from_iter(selection.has_counted_methods().then_some("counted calls are not on the timeline"));
        let wanted = pid(selection).unwrap_or(0);
        self.timeline.begin_process(&Process {
            id: if ids.values().any(|id| *id == wanted) { wanted } else { self.ids.take(wanted, MAX_ID) },
            name: selection.trace().name(),
            tags: [vec![clock_name(axis)], tags(&selection.caveats()), counted].concat(),
            has_cpu: axis.has_wall() && selection.clocks().has_cpu(),
            is_later: self.processes > 0,
        })?;
        self.processes += 1;
        Ok(ids)
    }

    /// Returns its id in the output.
    fn begin_thread(&mut self, source: &mut Source, thread: ThreadId) -> Result<u32> {
        let id = source.ids.get(&thread).copied().unwrap_or_else(|| self.ids.take(thread.0, MAX_ID));
        source.begun.insert(thread, id);
        self.timeline.begin_thread(id, &source.selection.trace().thread_name(thread))?;
        self.threads += 1;
        Ok(id)
    }

    fn end_thread(&mut self) -> Result {
        self.shorten_tail(0)?;
        self.timeline.end_thread()
    }

    #[inline]
    fn frame(&mut self, source: &Source, method: MethodIndex) -> u32 {
        let method = source.methods[method.get()];
        *self.frames[method.get()].get_or_insert_with(|| {
            self.timeline.define(self.names.label(method), &self.names.methods[method]);
            self.frame_count += 1;
            self.frame_count - 1
        })
    }

    #[inline]
    fn enter(&mut self, frame: u32, at: Moment, origin: Origin) -> Result {
        self.events += 1;
        self.depth += 1;
        self.max_depth = self.max_depth.max(self.depth);
        self.timeline.enter(frame, at, origin)
    }

    #[inline]
    fn exit(&mut self, frame: u32, at: Moment, marks: Marks) -> Result {
        self.events += 1;
        self.depth -= 1;
        self.timeline.exit(frame, at, marks)
    }

    #[inline]
    fn shorten_tail(&mut self, length: usize) -> Result {
        while self.tail.len() > length
            && let Some(frame) = self.tail.pop()
        {
            self.exit(frame, self.tail_end, Marks::default())?;
        }
        Ok(())
    }

    fn stretch(&mut self, source: &Source, Stretch { from, until, stack }: Stretch) -> Result {
        let frames: Vec<_> = stack.tail().iter().map(|frame| self.frame(source, frame.method)).collect();
        let shared = self.tail.iter().zip(&frames).take_while(|(open, frame)| open == frame).count();
        self.shorten_tail(if self.tail_end.ns == source.moment(from).ns { shared } else { 0 })?;
        for &frame in &frames[self.tail.len()..] {
            self.enter(frame, source.moment(from), Origin::Sampled)?;
        }
        self.tail = frames;
        self.tail_end = source.moment(until);
        Ok(())
    }

    /// Returns whether any call has a mark.
    fn write_slices(&mut self, source: &mut Source, progress: &dyn Progress, user: &User) -> Result<bool> {
        let selection = source.selection;
        let overlay = if T::TRAITS.is_added_up { Overlay::new(selection, source.axis)? } else { Overlay::default() };
        let interpolated = selection.interpolated();
        let trigger = selection.triggering_call();
        let mut thread = None;
        let mut has_marks = false;
        let annotated = [AnnotationKind::Label, AnnotationKind::Capture, AnnotationKind::Wait]
            .map(|kind| selection.trace().has_annotations(kind));
        let has_arguments = T::TRAITS.has_arguments
            && annotated.contains(&true)
            && source.axis.has_wall()
            && !selection.filters().compensate;
        let mut arguments = None;
        let mut checked_events = self.events;
        progress.begin("writing", selection.work());
        overlay.play(selection, Restriction::default(), progress, |step| {
            if self.events > checked_events + EVENTS_BETWEEN_CHECKS {
                checked_events = self.events;
                self.check(user);
            }
            match step {
                Step::Thread(id) => {
                    thread.replace(selection.trace().thread_index(id)).map_or(Ok(()), |_| self.end_thread())?;
                    arguments = has_arguments.then(|| Arguments::new(selection, id)).transpose()?;
                    self.begin_thread(source, id).map(drop)
                }
                Step::Stretch(stretch) => self.stretch(source, stretch),
                Step::Event(Event::Enter(call)) => {
                    self.shorten_tail(0)?;
                    let frame = self.frame(source, call.method);
                    if let Some(arguments) = &mut arguments {
                        self.timeline.set_arguments(arguments.enter(call)?);
                    }
                    self.enter(frame, source.moment(call.entered), Origin::of_call(interpolated[call.method.get()]))
                }
                Step::Event(Event::Exit(call, exit)) => {
                    self.shorten_tail(0)?;
                    has_marks |= exit.unwind | exit.partial;
                    if let Some(arguments) = &mut arguments {
                        self.timeline.set_arguments(arguments.exit(exit)?);
                    }
                    let trigger = trigger.zip(thread.flatten());
                    let trigger =
                        trigger.filter(|(trigger, thread)| selection.is_triggering(trigger, *thread, call, exit));
                    let trigger = trigger.map(|_| source.moment(call.entered));
                    let frame = self.frame(source, call.method);
                    self.exit(
                        frame,
                        source.moment(exit.at),
                        Marks { unwind: exit.unwind, partial: exit.partial, trigger },
                    )
                }
            }
        })?;
        thread.map_or(Ok(()), |_| self.end_thread())?;
        self.check(user);
        Ok(has_marks)
    }

    fn check(&self, user: &User) {
        T::TRAITS.check(self.events, self.max_depth, user, ", or add calls up with --summed");
    }

    /// Once the slices are written.
    fn thread_id(&mut self, source: &mut Source, thread: ThreadId) -> Result<u32> {
        match source.begun.get(&thread) {
            Some(id) => Ok(*id),
            None => self.begin_thread(source, thread).and_then(|id| self.end_thread().map(|()| id)),
        }
    }

    fn write_flows(&mut self, source: &mut Source) -> Result {
        let selection = source.selection;
        for task in selection.all_kept::<Task>() {
            let task = task?;
            if selection.keeps_thread(task.origin) && selection.filters().from_ns.is_none_or(|ns| ns <= task.handed_ns)
            {
                let origin = self.thread_id(source, task.origin)?;
                let thread = self.thread_id(source, task.thread)?;
                self.timeline.flow(origin, thread, &task)?;
            }
        }
        Ok(())
    }

    fn write_samples(&mut self, source: &mut Source) -> Result {
        let stacks = source.selection.sampled_stacks()?;
        for sample in stacks.samples().iter().filter(|sample| sample.wait.is_none()) {
            let thread = self.thread_id(source, sample.thread)?;
            let frames = stacks.stack(sample).frames().iter();
            let frames: Vec<_> = frames.map(|frame| self.frame(source, frame.method)).collect();
            self.timeline.sample(thread, sample.at_ns, sample.weight.wall_ns, &frames)?;
        }
        Ok(())
    }
}

impl<T: Timeline> Writer for Ordered<T> {
    fn needs(&self, first: Clocks) -> Option<Clocks> {
        Some(if first.has_wall() { Clocks::Wall } else { Clocks::Cpu })
    }

    fn add(&mut self, selection: &Selection, axis: Clocks, progress: &dyn Progress, user: &User) -> Result {
        let methods = self.names.adopt(selection.methods());
        self.frames.resize(self.names.methods.all().len(), None);
        let ids = self.begin_process(selection, axis)?;
        let mut source = Source { selection, axis, methods, ids, begun: HashMap::default() };
        let has_marks = self.write_slices(&mut source, progress, user)?;
        if T::TRAITS.has_arguments && axis.has_wall() && !selection.filters().compensate {
            self.write_flows(&mut source)?;
        }
        // Samples have their moments only on the wall clock.
        if !T::TRAITS.is_added_up && axis.has_wall() {
            self.write_samples(&mut source)?;
        }

        if selection.has_sampled_stacks() {
            user.tell(match (T::TRAITS.is_added_up, axis.has_wall()) {
                (true, _) => {
                    "Slices below the traced calls come from samples. Their times add up, but they are not calls, and \
                     their places are approximate."
                }
                (false, true) => {
                    "The slices are the traced calls. Counted methods show in the samples, or with --summed."
                }
                (false, false) => "The slices are the traced calls. Counted methods show only with --summed.",
            });
        }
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
