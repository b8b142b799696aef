//! Reads the annotations of one kind and one thread in order, a packet at a time.

use std::cmp::Reverse;

use callreel_art::note::read_annotations;
use callreel_model::ThreadId;
use callreel_model::note::{Annotation, AnnotationData, AnnotationKind, Payload, Span};

use crate::annotation_index::Chunk;
use crate::{Moment, Problem, SourceError, Trace};

/// An annotation, and its place in its thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed<T> {
    pub data: T,
    pub span: Span,
    pub moment: Moment,
}

/// Yields them by their starts. After an error it is at its end.
pub struct Annotations<'a, T> {
    trace: &'a Trace,
    chunks: &'a [Chunk],
    /// The earliest last.
    loaded: Vec<Placed<T>>,
}

impl Trace {
    fn chunks(&self, kind: AnnotationKind) -> &[Chunk] {
        let all = &self.annotations.chunks;
        &all[all.partition_point(|chunk| chunk.kind < kind)..all.partition_point(|chunk| chunk.kind <= kind)]
    }

    /// From when a ring has that thread's calls. Zero if it has dropped none.
    fn start_of_ring(&self, thread: Option<ThreadId>) -> u64 {
        let first_ns =
            thread.and_then(|id| self.thread_index(id)).map(|index| self.threads()[index.get()].first.wall_ns);
        self.notes().ring_start_ns.unwrap_or(0).min(first_ns.unwrap_or(u64::MAX))
    }

    pub fn annotation_count(&self, kind: AnnotationKind) -> u64 {
        self.chunks(kind).iter().map(|chunk| u64::from(chunk.count)).sum()
    }

    pub fn has_annotations(&self, kind: AnnotationKind) -> bool {
        !self.chunks(kind).is_empty()
    }

    /// When the last of them ends.
    pub fn annotations_end_ns(&self, kind: AnnotationKind) -> Option<u64> {
        self.chunks(kind).iter().map(|chunk| chunk.end_ns).max()
    }

    /// In order. They may have no events, and `None` stands for the totals over all threads.
    pub fn annotated_threads(&self, kind: AnnotationKind) -> impl Iterator<Item = Option<ThreadId>> {
        self.chunks(kind).chunk_by(|one, other| one.thread == other.thread).map(|chunks| chunks[0].thread)
    }

    pub fn annotations<T: Payload>(&self, thread: impl Into<Option<ThreadId>>) -> Annotations<'_, T> {
        let thread = thread.into();
        let of_kind = self.chunks(T::KIND);
        let start = of_kind.partition_point(|chunk| chunk.thread < thread);
        let end = of_kind.partition_point(|chunk| chunk.thread <= thread);
        Annotations { trace: self, chunks: &of_kind[start..end], loaded: Vec::new() }
    }

    /// Thread by thread.
    pub fn all_annotations<T: Payload>(&self) -> impl Iterator<Item = Result<T, SourceError>> {
        let all = self.annotated_threads(T::KIND).flat_map(|thread| self.annotations::<T>(thread));
        all.map(|placed| Ok(placed?.data))
    }
}

impl<T: Payload> Annotations<'_, T> {
    pub fn peek(&mut self) -> Result<Option<&Placed<T>>, SourceError> {
        while self.loaded.is_empty() && !self.chunks.is_empty() {
            if let Err(problem) = self.load() {
                self.chunks = &[];
                self.loaded.clear();
                return Err(problem.of(self.trace.name()));
            }
        }
        Ok(self.loaded.last())
    }

    /// Passes those that end before `ns`, up to the first that does not. Packets of only such are never read.
    pub fn skip_to(&mut self, ns: u64) -> Result<(), SourceError> {
        loop {
            while self.loaded.pop_if(|placed| placed.span.end_ns() < ns).is_some() {}
            if !self.loaded.is_empty() {
                return Ok(());
            }
            self.chunks = &self.chunks[self.chunks.partition_point(|chunk| chunk.end_ns < ns)..];
            if self.peek()?.is_none() {
                return Ok(());
            }
        }
    }

    /// Chunks whose times overlap are loaded together.
    fn load(&mut self) -> Result<(), Problem> {
        let overlaps = |pair: &&[Chunk]| pair[1].first_start_ns < pair[0].last_start_ns;
        let (now, later) = self.chunks.split_at(1 + self.chunks.windows(2).take_while(overlaps).count());
        self.chunks = later;
        let mut buffer = Vec::new();
        for chunk in now {
            let store = if chunk.is_spooled { &self.trace.annotations.spool } else { &self.trace.input };
            let line = store.bytes(chunk.offset, chunk.bytes.into(), &mut buffer)?;
            let start_ns = self.trace.start_of_ring(chunk.thread);
            let take = |Annotation { after_events, mut data }| {
                // The call around it is only as long as what the ring has kept.
                if let AnnotationData::Wait(wait) = &mut data {
                    let end_ns = wait.span.end_ns();
                    wait.span = Span::between(wait.span.start_ns.max(start_ns).min(end_ns), end_ns);
                }
                let span = data.span();
                let events = chunk.events_before.zip(after_events).map(|(before, more)| before.saturating_add(more));
                let moment = events.map_or(Moment::Wall(span.middle_ns()), Moment::AfterEvents);
                if data.thread() == chunk.thread {
                    self.loaded.extend(T::of(data).map(|data| Placed { data, span, moment }));
                }
            };
            read_annotations(line, take).map_err(|_| Problem::Changed)?;
        }
        self.loaded.reverse();
        self.loaded.sort_by_key(|placed| Reverse(placed.span.start_ns));
        Ok(())
    }
}

impl<T: Payload> Iterator for Annotations<'_, T> {
    type Item = Result<Placed<T>, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.peek() {
            Ok(_) => self.loaded.pop().map(Ok),
            Err(error) => Some(Err(error)),
        }
    }
}
