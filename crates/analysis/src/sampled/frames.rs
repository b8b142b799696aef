//! Tells for each frame of a real stack whether its call was traced, counted or without probes.

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex};
use callreel_source::{Replay, SourceError, Trace, share_out};

use super::{Frame, FrameKind};
use crate::suspended::resumed_methods;

/// By method.
struct HasEvents(Vec<bool>);

impl CallSink for HasEvents {
    #[inline]
    fn enter(&mut self, call: &Call) {
        self.0[call.method.get()] = true;
    }

    #[inline]
    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, _: Exit) {}
}

/// What became of each method's calls, and when.
pub(super) struct Kinds {
    methods: Vec<Probes>,
    /// The times at which any changed, in order.
    changes_ns: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Probes {
    /// The method itself, unless it stands for the later stretches of another.
    in_stacks: MethodIndex,
    has_events: bool,
    counted_from_ns: u64,
    removed_from_ns: u64,
}

impl Kinds {
    /// Takes a pass over the events.
    pub fn new(trace: &Trace, workers: usize) -> Result<Self, SourceError> {
        let new_worker = || HasEvents(vec![false; trace.methods().len()]);
        let seen = share_out(trace.threads().len(), workers, new_worker, |seen, thread| {
            let mut replay = Replay::default();
            trace.blocks(ThreadIndex(thread as u32)).iter().try_for_each(|block| replay.play(trace, block, seen))
        })?;
        let probes = |method: usize| Probes {
            in_stacks: MethodIndex(method as u32),
            has_events: seen.iter().any(|seen| seen.0[method]),
            counted_from_ns: u64::MAX,
            removed_from_ns: u64::MAX,
        };
        let mut methods: Vec<_> = (0..trace.methods().len()).map(probes).collect();
        for (later, first) in resumed_methods(trace) {
            methods[later.get()].in_stacks = first;
        }
        for counting in &trace.notes().countings {
            if let Some(method) = trace.method_index(counting.method) {
                let from_ns = &mut methods[method.get()].counted_from_ns;
                *from_ns = counting.at_ns.min(*from_ns);
            }
        }
        for removed in &trace.notes().probes_removed {
            if let Some(method) = trace.method_index(removed.method) {
                methods[method.get()].removed_from_ns = removed.at_ns;
            }
        }
        let mut changes_ns: Vec<_> = methods.iter().flat_map(|it| [it.counted_from_ns, it.removed_from_ns]).collect();
        changes_ns.sort_unstable();
        changes_ns.dedup();
        Ok(Self { methods, changes_ns })
    }

    /// Times of one period give the same frames.
    pub fn period(&self, at_ns: u64) -> usize {
        self.changes_ns.partition_point(|change_ns| *change_ns <= at_ns)
    }

    /// Of a frame that is not known to be on the timeline.
    fn at(&self, method: MethodIndex, at_ns: u64) -> FrameKind {
        match self.methods[method.get()] {
            Probes { removed_from_ns, .. } if removed_from_ns <= at_ns => FrameKind::Untraced,
            Probes { counted_from_ns, .. } if counted_from_ns <= at_ns => FrameKind::Counted,
            Probes { has_events: true, .. } => FrameKind::Traced,
            _ => FrameKind::Untraced,
        }
    }

    /// For events that have no wall time to look them up by.
    pub fn guess_path(&self, frames: &[MethodIndex], at_ns: u64) -> Vec<MethodIndex> {
        frames.iter().copied().filter(|method| self.at(*method, at_ns) == FrameKind::Traced).collect()
    }

    /// Joins the `path` on the timeline and the real `stack`, both outermost first.
    pub fn frames(&self, path: &[MethodIndex], stack: &[MethodIndex], is_cut: bool, at_ns: u64) -> Vec<Frame> {
        let real: Vec<_> = path.iter().map(|method| self.methods[method.get()].in_stacks).collect();
        let is_in_stack = |start: &usize| positions(&real[*start..], stack).count() == path.len() - start;
        let missing = if is_cut { (0..path.len()).find(is_in_stack).unwrap_or(path.len()) } else { 0 };
        let mut frames: Vec<_> =
            path[..missing].iter().map(|&method| Frame { method, kind: FrameKind::Traced }).collect();
        let off_timeline = |method: &MethodIndex| Frame { method: *method, kind: self.at(*method, at_ns) };
        let mut next = 0;
        for (position, &method) in positions(&real[missing..], stack).zip(&path[missing..]) {
            frames.extend(stack[next..position].iter().map(off_timeline).filter(|it| it.kind == FrameKind::Counted));
            frames.push(Frame { method, kind: FrameKind::Traced });
            next = position + 1;
        }
        // A traced method here was in its probe, or has interpolated times. The timeline gives that time to its caller.
        let tail = stack[next..].iter().map(off_timeline).take_while(|frame| frame.kind != FrameKind::Traced);
        let is_root = frames.is_empty();
        frames.extend(tail.skip_while(|frame| is_root && frame.kind == FrameKind::Untraced));
        frames
    }
}

/// Where the calls of the path are in the stack, as far as they are. Of a recursion, the outer calls are the traced.
fn positions<'a>(path: &'a [MethodIndex], stack: &'a [MethodIndex]) -> impl Iterator<Item = usize> + 'a {
    let mut frames = stack.iter().enumerate();
    path.iter().map_while(move |method| frames.find(|(_, frame)| *frame == method).map(|(position, _)| position))
}
