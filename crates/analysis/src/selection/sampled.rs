//! The sampled stacks and the waits of `--mode auto`, seen through the filters.

use std::ops::Range;
use std::sync::OnceLock;

use callreel_model::note::Span;
use callreel_model::{ThreadId, Times};
use callreel_source::SourceError;
use foldhash::HashMap;

use super::Selection;
use crate::sampled::{Aligned, Frame, FrameKind, Sample, SampledStack, SampledStacks, WaitSums};

/// From the number of an aligned stack, and how many of its outer frames `--label` drops, to that of the filtered one.
pub(super) type Places = HashMap<(u32, usize), Option<u32>>;

fn cached<T>(cache: &OnceLock<T>, fill: impl FnOnce() -> Result<T, SourceError>) -> Result<&T, SourceError> {
    match cache.get() {
        Some(value) => Ok(value),
        None => fill().map(|value| cache.get_or_init(|| value)),
    }
}

impl Selection {
    /// Whether the trace has stacks beside its events, whatever the filters.
    pub fn has_sampled_stacks(&self) -> bool {
        let notes = self.trace().notes();
        !notes.samples.is_empty() || !notes.wait_stacks.is_empty()
    }

    /// Through the filters, with the selection's method indices. Empty unless the trace is of `--mode auto`.
    pub fn sampled_stacks(&self) -> Result<&SampledStacks, SourceError> {
        Ok(&self.filtered_stacks()?.0)
    }

    /// The single waits that [`Self::sampled_stacks`] adds up, in order, as far as they overlap `within`.
    pub fn sampled_waits(
        &self,
        thread: ThreadId,
        within: Range<u64>,
        each: impl FnMut(Sample),
    ) -> Result<(), SourceError> {
        if !self.has_sampled_stacks() {
            return Ok(());
        }
        let places = &self.filtered_stacks()?.1;
        self.kept_waits(thread, within, |key| *places.get(&key)?, each)
    }

    /// A thread's single samples and waits whose moments are `within`, in order.
    pub fn samples_within(&self, thread: ThreadId, within: Range<u64>) -> Result<Vec<Sample>, SourceError> {
        let is_inside = |sample: &Sample| sample.thread == thread && within.contains(&sample.moment_ns());
        let running = self.sampled_stacks()?.samples().iter().filter(|sample| sample.wait.is_none());
        let mut samples: Vec<_> = running.copied().filter(is_inside).collect();
        self.sampled_waits(thread, within.clone(), |wait| samples.extend(Some(wait).filter(is_inside)))?;
        samples.sort_by_key(Sample::moment_ns);
        Ok(samples)
    }

    fn aligned(&self) -> Result<&Aligned, SourceError> {
        cached(&self.aligned, || Aligned::new(self.trace(), self.idle.clone(), self.parallelism.workers))
    }

    fn filtered_stacks(&self) -> Result<&(SampledStacks, Places), SourceError> {
        cached(&self.sampled, || {
            if !self.has_sampled_stacks() {
                return Ok(Default::default());
            }
            let all = self.aligned()?.stacks();
            // A total cannot be clipped, so then the waits are added up again.
            let clips = self.filters.from_ns.or(self.filters.until_ns).is_some() || self.windows.is_some();
            let mut kept = SampledStacks::default();
            let mut places = Places::default();
            let mut place = |key: (u32, usize)| {
                *places
                    .entry(key)
                    .or_insert_with(|| kept.intern(self.filter_frames(all.stack_at(key.0).frames(), key.1)))
            };
            let mut samples = Vec::new();
            for of_thread in all.samples().chunk_by(|one, other| one.thread == other.thread) {
                let whole = of_thread.iter().filter(|sample| sample.wait.is_none() || !clips);
                samples.extend(whole.filter_map(|sample| self.filter_sample(all, sample, &mut place)));
                if clips {
                    let mut sums = WaitSums::default();
                    self.kept_waits(of_thread[0].thread, 0..u64::MAX, &mut place, |wait| sums.add(wait))?;
                    samples.extend(sums.into_samples());
                }
            }
            samples.retain(|sample| !sample.is_idle || self.idle().is_none());
            kept.samples = samples;
            Ok((kept, places))
        })
    }

    fn kept_waits(
        &self,
        thread: ThreadId,
        within: Range<u64>,
        mut place: impl FnMut((u32, usize)) -> Option<u32>,
        mut each: impl FnMut(Sample),
    ) -> Result<(), SourceError> {
        if !self.keeps_thread(thread) || self.windows(thread).is_some_and(<[_]>::is_empty) {
            return Ok(());
        }
        let from_ns = within.start.max(self.filters.from_ns.unwrap_or(0));
        let until_ns = within.end.min(self.filters.until_ns.unwrap_or(u64::MAX));
        let aligned = self.aligned()?;
        aligned.waits(self.trace(), thread, from_ns..until_ns, |wait| {
            if let Some(wait) = self.filter_sample(aligned.stacks(), &wait, &mut place) {
                each(wait);
            }
        })
    }

    fn filter_sample(
        &self,
        all: &SampledStacks,
        sample: &Sample,
        place: impl FnOnce((u32, usize)) -> Option<u32>,
    ) -> Option<Sample> {
        let clipped = self.clip_sample(sample)?;
        Some(Sample { stack: place((sample.stack, self.frames_outside_label(sample, all.stack(sample))?))?, ..clipped })
    }

    /// `None` if `--label` drops the whole sample.
    fn frames_outside_label(&self, sample: &Sample, stack: &SampledStack) -> Option<usize> {
        if self.windows.is_none() {
            return Some(0);
        }
        let window = self.window_at(sample.thread, Span { start_ns: sample.moment_ns(), duration_ns: 0 })?;
        let frames = stack.frames();
        let mut after_traced =
            (1..).zip(frames).filter(|(_, frame)| frame.kind == FrameKind::Traced).map(|(after, _)| after);
        let outer = window.outer_calls.checked_sub(1).map_or(Some(0), |last| after_traced.nth(last))?;
        // Counted calls may stand between those and the label's own.
        let reach = after_traced.next().unwrap_or(frames.len());
        Some(outer + frames[outer..reach].iter().position(|frame| Some(frame.method) == window.method).unwrap_or(0))
    }

    /// The first frames are `outside` the label, but may still be the focus.
    fn filter_frames(&self, stack: &[Frame], outside: usize) -> Vec<Frame> {
        let is_all_in_focus = self.filters().focus.is_empty();
        // Events pass only under a focus that is on the timeline itself.
        let mut is_in_focus = is_all_in_focus;
        let mut is_on_timeline = is_all_in_focus;
        let mut frames = Vec::new();
        for (depth, &Frame { method, kind }) in stack.iter().enumerate() {
            let method_filter = self.method_filters[method.get()];
            is_in_focus |= method_filter.is_focus;
            is_on_timeline |= method_filter.is_focus && kind == FrameKind::Traced;
            if is_in_focus && !method_filter.is_hidden && depth >= outside {
                let kind = if kind == FrameKind::Traced && !is_on_timeline { FrameKind::Counted } else { kind };
                frames.push(Frame { method: method_filter.index, kind });
            }
        }
        frames
    }

    fn clip_sample(&self, sample: &Sample) -> Option<Sample> {
        let filters = self.filters();
        let from_ns = filters.from_ns.unwrap_or(0);
        let until_ns = filters.until_ns.unwrap_or(u64::MAX);
        let has_range = filters.from_ns.or(filters.until_ns).is_some();
        if !self.keeps_thread(sample.thread) || has_range && !self.trace().facts().clocks.has_wall() {
            return None;
        } else if sample.wait.is_none() {
            return (from_ns..until_ns).contains(&sample.at_ns).then_some(*sample);
        }
        let at_ns = sample.at_ns.max(from_ns);
        let wall_ns = sample.at_ns.saturating_add(sample.weight.wall_ns).min(until_ns).saturating_sub(at_ns);
        (wall_ns > 0).then_some(Sample { at_ns, weight: Times { wall_ns, cpu_ns: 0 }, ..*sample })
    }
}
