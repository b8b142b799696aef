//! The samples of `--mode auto`, and its waits with their stacks.
//!
//! What a reader makes of a stack depends on the events and the GC pauses around it. Filters and merges change those,
//! so they get the stacks and the weights as we have read them. A whole copy gets the notes as they are.

use callreel_analysis::{FrameKind, Sample, SampledStack};
use callreel_model::note::{AnnotationKind, Counting, Note, Samples, Stack, StackSample, Wait};
use callreel_model::{MethodId, MethodIndex, ThreadId};
use foldhash::HashMap;

use super::{Art5, Copying, awaited, clip};
use crate::error::Result;

impl Art5<'_> {
    pub(super) fn note_samples(&mut self, copy: &mut Copying) -> Result {
        if !copy.selection.has_sampled_stacks() {
            return Ok(());
        } else if !self.is_whole_copy(copy.selection) {
            return self.note_aligned_samples(copy);
        }
        for Samples { thread, samples } in &copy.selection.trace().notes().samples {
            let thread = self.thread_id(copy, *thread);
            let renumbered =
                |sample: &StackSample| StackSample { frames: self.renumber_all(copy, &sample.frames), ..*sample };
            let samples = samples.iter().map(renumbered).collect();
            self.notes.push(&Note::Samples(Samples { thread, samples }));
        }
        Ok(())
    }

    pub(super) fn note_waits_with_stacks(&mut self, copy: &mut Copying) -> Result {
        let selection = copy.selection;
        let trace = selection.trace();
        if !copy.clocks.has_wall() {
            return Ok(());
        } else if !self.is_whole_copy(selection) {
            let mut stack_ids = vec![None; selection.sampled_stacks()?.stacks().len()];
            let mut kept =
                trace.annotated_threads(AnnotationKind::Wait).flatten().filter(|id| selection.keeps_thread(*id));
            return kept.try_for_each(|thread| self.note_aligned_waits(copy, thread, &mut stack_ids));
        }
        for stack in &trace.notes().wait_stacks {
            let frames = self.renumber_all(copy, &stack.frames);
            self.notes.push(&Note::WaitStack(Stack { frames, ..*stack }));
        }
        for wait in trace.all_annotations::<Wait>() {
            let wait = wait?;
            let thread = self.thread_id(copy, wait.thread);
            let method = wait.method.and_then(|id| self.renumber(copy, id));
            self.annotate(Wait { thread, method, ..wait })?;
        }
        Ok(())
    }

    fn renumber_all(&mut self, copy: &mut Copying, ids: &[MethodId]) -> Vec<MethodId> {
        ids.iter().filter_map(|id| self.renumber(copy, *id)).collect()
    }

    /// Outermost first.
    fn frame_ids(&mut self, copy: &mut Copying, stack: &SampledStack) -> Vec<MethodId> {
        stack.frames().iter().map(|frame| self.method_id(copy, frame.method)).collect()
    }

    fn note_aligned_samples(&mut self, copy: &mut Copying) -> Result {
        let selection = copy.selection;
        let stacks = selection.sampled_stacks()?;
        let filters = selection.filters();
        let frames: Vec<_> = stacks.stacks().map(|stack| self.frame_ids(copy, stack)).collect();
        self.note_counted_frames(copy)?;
        // Otherwise a reader finds the same pauses between the same samples.
        self.has_samples_with_pauses |=
            self.merges || filters.focus.len() + filters.hide.len() + filters.labels.len() > 0;
        let noted = selection.trace().notes().samples.iter();
        let cpu_ns: HashMap<_, _> =
            noted.flat_map(|note| note.samples.iter().map(|it| ((note.thread, it.at_ns), it.cpu_ns))).collect();
        for of_thread in stacks.samples().chunk_by(|one, other| one.thread == other.thread) {
            let mut samples = Vec::new();
            let mut before = &[][..];
            for &Sample { thread, at_ns, weight, gc_ns, stack, .. } in of_thread.iter().filter(|it| it.wait.is_none()) {
                let stack = &frames[stack as usize][..];
                let cpu_ns = cpu_ns[&(thread, at_ns)];
                let shared = before.iter().zip(stack).take_while(|(one, other)| one == other).count();
                let ready_ns = weight.wall_ns - if self.has_samples_with_pauses { 0 } else { gc_ns };
                let queued_ns = ready_ns.saturating_sub(cpu_ns);
                let frames = stack[shared..].to_vec();
                samples.push(StackSample { at_ns, cpu_ns, queued_ns, shared: shared as u32, frames, is_cut: false });
                before = stack;
            }
            if !samples.is_empty() {
                let thread = self.thread_id(copy, of_thread[0].thread);
                self.notes.push(&Note::Samples(Samples { thread, samples }));
            }
        }
        Ok(())
    }

    /// Under a focus on a counted method, the timeline also lacks the traced calls that it made.
    fn note_counted_frames(&mut self, copy: &mut Copying) -> Result {
        let selection = copy.selection;
        let trace = selection.trace();
        let stacks = selection.sampled_stacks()?;
        let mut counted_from_ns = vec![u64::MAX; selection.methods().len()];
        let mut is_earlier = |method: MethodIndex, at_ns: u64| {
            let from_ns = &mut counted_from_ns[method.get()];
            std::mem::replace(from_ns, at_ns.min(*from_ns)) > at_ns
        };
        for counting in &trace.notes().countings {
            if let Some(method) = trace.method_index(counting.method) {
                is_earlier(selection.translate(method), counting.at_ns);
            }
        }
        for sample in stacks.samples() {
            let frames = stacks.stack(sample).frames().iter().filter(|frame| frame.kind == FrameKind::Counted);
            for frame in frames.filter(|frame| is_earlier(frame.method, sample.at_ns)) {
                let method = self.method_id(copy, frame.method);
                self.notes.push(&Note::Counting(Counting { method, at_ns: sample.at_ns, is_counted: true }));
            }
        }
        Ok(())
    }

    /// `stack_ids` has the output's id for each of the selection's stacks that it has.
    fn note_aligned_waits(&mut self, copy: &mut Copying, thread: ThreadId, stack_ids: &mut [Option<u32>]) -> Result {
        let selection = copy.selection;
        let stacks = selection.sampled_stacks()?;
        let mut aligned = Vec::new();
        selection.sampled_waits(thread, 0..u64::MAX, |wait| aligned.push(wait))?;
        for wait in selection.trace().annotations::<Wait>(thread) {
            let wait = wait?.data;
            let Some(span) = clip(selection, wait.span) else { continue };
            let sample =
                aligned.binary_search_by_key(&span.start_ns, |sample| sample.at_ns).ok().map(|at| &aligned[at]);
            if sample.is_none() && !selection.filters().focus.is_empty()
                || !selection.has_label_at(thread, span.middle_ns())
            {
                continue;
            }
            let method = sample.and_then(|sample| stacks.stack(sample).traced().next_back());
            let method = method.map(|method| self.method_id(copy, method));
            let is_off_timeline =
                |sample: &&Sample| stacks.stack(sample).frames().iter().any(|frame| frame.kind != FrameKind::Traced);
            let stack = sample.filter(is_off_timeline).map(|sample| {
                *stack_ids[sample.stack as usize].get_or_insert_with(|| {
                    let frames = self.frame_ids(copy, stacks.stack(sample)).into_iter().rev().collect();
                    self.wait_stacks += 1;
                    self.notes.push(&Note::WaitStack(Stack { id: self.wait_stacks, frames, is_cut: false }));
                    self.wait_stacks
                })
            });
            let thread = self.thread_id(copy, thread);
            self.annotate(Wait { thread, kind: wait.kind, span, method, stack, awaits: awaited(selection, &wait) })?;
        }
        Ok(())
    }
}
