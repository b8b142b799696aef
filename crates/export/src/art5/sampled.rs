//! The samples of `--mode auto`, and its waits with their stacks.
//!
//! What a reader makes of a stack depends on the events and the GC pauses around it. Filters and merges change those,
//! so they get the stacks and the weights as we have read them. A whole copy gets the notes as they are.

use callreel_analysis::{FrameKind, Sample, SampledStack, Selection};
use callreel_model::note::{Counting, Note, Samples, Stack, StackSample, Wait};
use callreel_model::{Clocks, MethodId, MethodIndex};
use foldhash::HashMap;

use super::carried::ThreadIds;
use super::{Art5, Listed, clip};
use crate::error::Result;

impl Art5<'_> {
    fn renumber_all(&mut self, selection: &Selection, listed: &mut Listed, ids: &[MethodId]) -> Vec<MethodId> {
        ids.iter().filter_map(|id| self.renumber(selection, listed, *id)).collect()
    }

    pub(super) fn copy_stacks(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &mut ThreadIds,
        clocks: Clocks,
    ) {
        let notes = selection.trace().notes();
        for Samples { thread, samples } in &notes.samples {
            let thread = self.thread_id(selection, threads, *thread);
            let renumbered = |sample: &StackSample| StackSample {
                frames: self.renumber_all(selection, listed, &sample.frames),
                ..*sample
            };
            let samples = samples.iter().map(renumbered).collect();
            self.notes.push(&Note::Samples(Samples { thread, samples }));
        }
        if !clocks.has_wall() {
            return;
        }
        for stack in &notes.wait_stacks {
            let frames = self.renumber_all(selection, listed, &stack.frames);
            self.notes.push(&Note::WaitStack(Stack { frames, ..*stack }));
        }
        for wait in &notes.waits {
            let thread = self.thread_id(selection, threads, wait.thread);
            let method = wait.method.and_then(|id| self.renumber(selection, listed, id));
            self.notes.push(&Note::Wait(Wait { thread, method, ..*wait }));
        }
    }

    pub(super) fn note_aligned_stacks(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &mut ThreadIds,
        clocks: Clocks,
    ) -> Result {
        let (stacks, filters) = (selection.sampled_stacks()?, selection.filters());
        let ids = |stack: &SampledStack| {
            stack.frames().iter().map(|frame| self.method_id(selection, listed, frame.method)).collect()
        };
        let frames: Vec<Vec<_>> = stacks.stacks().map(ids).collect();
        self.note_counted_frames(selection, listed)?;
        // Otherwise a reader finds the same pauses between the same samples.
        self.has_samples_with_pauses |= self.merges || !filters.focus.is_empty() || !filters.hide.is_empty();
        let noted = selection.trace().notes().samples.iter();
        let cpu_ns: HashMap<_, _> =
            noted.flat_map(|note| note.samples.iter().map(|it| ((note.thread, it.at_ns), it.cpu_ns))).collect();
        for of_thread in stacks.samples().chunk_by(|one, other| one.thread == other.thread) {
            let (mut samples, mut before) = (Vec::new(), &[][..]);
            for &Sample { thread, at_ns, weight, gc_ns, stack, .. } in of_thread.iter().filter(|it| it.wait.is_none()) {
                let (stack, cpu_ns) = (&frames[stack as usize][..], cpu_ns[&(thread, at_ns)]);
                let shared = before.iter().zip(stack).take_while(|(one, other)| one == other).count();
                let ready_ns = weight.wall_ns - if self.has_samples_with_pauses { 0 } else { gc_ns };
                let (queued_ns, frames) = (ready_ns.saturating_sub(cpu_ns), stack[shared..].to_vec());
                samples.push(StackSample { at_ns, cpu_ns, queued_ns, shared: shared as u32, frames, is_cut: false });
                before = stack;
            }
            if !samples.is_empty() {
                let thread = self.thread_id(selection, threads, of_thread[0].thread);
                self.notes.push(&Note::Samples(Samples { thread, samples }));
            }
        }
        if clocks.has_wall() { self.note_aligned_waits(selection, listed, threads, &frames) } else { Ok(()) }
    }

    /// Under a focus on a counted method, the timeline also lacks the traced calls that it made.
    fn note_counted_frames(&mut self, selection: &Selection, listed: &mut Listed) -> Result {
        let (trace, stacks) = (selection.trace(), selection.sampled_stacks()?);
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
                let method = self.method_id(selection, listed, frame.method);
                self.notes.push(&Note::Counting(Counting { method, at_ns: sample.at_ns, is_counted: true }));
            }
        }
        Ok(())
    }

    /// `frames` are those of each of the selection's stacks.
    fn note_aligned_waits(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &mut ThreadIds,
        frames: &[Vec<MethodId>],
    ) -> Result {
        let (stacks, mut stack_ids) = (selection.sampled_stacks()?, vec![None; frames.len()]);
        let waits = stacks.samples().iter().filter(|sample| sample.wait.is_some());
        let aligned: HashMap<_, _> = waits.map(|wait| ((wait.thread, wait.at_ns), wait)).collect();
        for wait in selection.trace().notes().waits.iter().filter(|wait| selection.keeps_thread(wait.thread)) {
            let Some(span) = clip(selection, wait.span) else { continue };
            let sample = aligned.get(&(wait.thread, span.start_ns)).copied();
            if sample.is_none() && !selection.filters().focus.is_empty() {
                continue;
            }
            let method = sample.and_then(|sample| stacks.stack(sample).traced().next_back());
            let method = method.map(|method| self.method_id(selection, listed, method));
            let is_off_timeline =
                |sample: &&Sample| stacks.stack(sample).frames().iter().any(|frame| frame.kind != FrameKind::Traced);
            let stack = sample.filter(is_off_timeline).map(|sample| {
                *stack_ids[sample.stack as usize].get_or_insert_with(|| {
                    let frames = frames[sample.stack as usize].iter().rev().copied().collect();
                    self.wait_stacks += 1;
                    self.notes.push(&Note::WaitStack(Stack { id: self.wait_stacks, frames, is_cut: false }));
                    self.wait_stacks
                })
            });
            let thread = self.thread_id(selection, threads, wait.thread);
            self.notes.push(&Note::Wait(Wait { thread, kind: wait.kind, span, method, stack }));
        }
        Ok(())
    }
}
