//! Finds single calls: by id, by place, or by name.

use std::fmt;
use std::str::FromStr;

use callreel_analysis::Selection;
use callreel_model::{MethodIndex, ThreadIndex};
use callreel_source::SourceError;

use super::decode::{Decoder, OPEN, Slice};
use super::lens::Lens;
use super::{BlockId, Timeline};

/// Where a call's entry lies, which the zoom index finds without decoding. Places sort by entry within a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallPlace {
    pub block: BlockId,
    pub ordinal: u32,
}

impl fmt::Display for CallPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.block.thread.0, self.block.number, self.ordinal)
    }
}

impl FromStr for CallPlace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('.').map(str::parse::<u32>).collect::<Vec<_>>()[..] {
            [Ok(thread), Ok(number), Ok(ordinal)] => {
                Ok(Self { block: BlockId { thread: ThreadIndex(thread), number: number as usize }, ordinal })
            }
            _ => Err("a call's id is three numbers with dots between"),
        }
    }
}

pub struct FoundCall {
    pub id: CallPlace,
    /// With the selection's method, and its row as its depth.
    pub slice: Slice,
    /// Its length on the second clock, if there is one.
    pub cpu_ns: Option<u64>,
    /// Those that the filters show, outermost first.
    pub callers: Vec<(CallPlace, MethodIndex)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The calls of these methods, by the selection's indices, on all of its threads.
    Methods(&'a [bool]),
    /// The calls in one row of one thread.
    Row(ThreadIndex, u32),
}

impl Timeline {
    /// `None` if there is no such call, or the filters remove it.
    pub fn call(&self, selection: &Selection, id: CallPlace) -> Result<Option<FoundCall>, SourceError> {
        let CallPlace { block, ordinal } = id;
        if block.thread.get() >= self.trace().threads().len() || block.number >= self.trace().blocks(block.thread).len()
        {
            return Ok(None);
        }
        let mut decoder = Decoder::default();
        let calls = self.decode(block, &mut decoder)?;
        let Some(mut slice) = calls.slices.get(ordinal as usize).copied() else { return Ok(None) };
        let mut cpu_ns = calls.cpu_ns.get(ordinal as usize).copied();
        let mut missing = slice.depth;
        let mut own = Vec::new();
        for earlier in calls.slices[..ordinal as usize].iter().rev() {
            if earlier.depth < missing {
                missing = earlier.depth;
                own.push((block, *earlier));
            }
        }
        if slice.end == OPEN {
            let next = BlockId { number: block.number + 1, ..block };
            for end in self.ends_from(next, slice.depth..slice.depth + 1, &mut decoder)? {
                slice.close(&end);
                cpu_ns = cpu_ns.map(|[at_entry, _]| [at_entry, end.cpu_ns]);
            }
        }
        let mut lens = Lens::new(selection, block.thread, &[]);
        let stack = self.open_before(block, missing, &mut decoder)?.into_iter().chain(own.into_iter().rev());
        let shown = stack.filter_map(|(block, caller)| {
            Some((CallPlace { block, ordinal: caller.ordinal }, lens.apply(&caller)?.method))
        });
        let callers = shown.collect();
        let cpu_ns = cpu_ns.map(|[at_entry, at_exit]| at_exit - at_entry);
        Ok(lens.apply(&slice).map(|slice| FoundCall { id, slice, cpu_ns, callers }))
    }

    /// The call of one of the selection's methods that has this start. Of several, it prefers one with this end and row.
    pub fn locate(
        &self,
        selection: &Selection,
        thread: ThreadIndex,
        method: MethodIndex,
        [start, end]: [u64; 2],
        row: Option<u32>,
    ) -> Result<Option<CallPlace>, SourceError> {
        let numbers = self.first_block(thread, |span| *span.end() < start)
            ..self.first_block(thread, |span| *span.start() <= start);
        let mut decoder = Decoder::default();
        let mut candidates = Vec::new();
        for block in numbers.map(|number| BlockId { thread, number }) {
            self.each_shown(selection, block, &mut decoder, |slice| {
                if slice.start == start && slice.method == method {
                    // An end that is not in the block can be the wanted one only if that is not earlier.
                    let may_end_so = slice.end == end || (slice.end == OPEN && end >= *self.span(block).end());
                    let misfit = (!may_end_so, row.is_some_and(|row| row != slice.depth));
                    candidates.push((misfit, CallPlace { block, ordinal: slice.ordinal }));
                }
            })?;
        }
        Ok(candidates.into_iter().min().map(|(_, id)| id))
    }

    /// The nearest wanted call, in order of start and then of id. Without a call, `cursor` lies just outside the calls
    /// that start then.
    pub fn search(
        &self,
        selection: &Selection,
        wanted: Wanted,
        cursor: (u64, Option<CallPlace>),
        direction: Direction,
    ) -> Result<Option<CallPlace>, SourceError> {
        let (threads, methods) = match &wanted {
            Wanted::Methods(wanted) => {
                let methods = self.in_trace(selection, wanted);
                (if methods.is_empty() { &[] } else { selection.threads() }, methods)
            }
            Wanted::Row(thread, _) => (std::slice::from_ref(thread), Vec::new()),
        };
        let filters = selection.filters();
        let rows_are_depths = filters.focus.is_empty() && filters.hide.is_empty() && filters.labels.is_empty();
        let may_hold = |block: BlockId| match wanted {
            Wanted::Methods(_) => self.ready_outline(block).is_none_or(|outline| outline.may_enter(&methods)),
            Wanted::Row(_, row) => !rows_are_depths || self.block(block).floor <= row,
        };
        let is_wanted = |slice: &Slice| match wanted {
            Wanted::Methods(wanted) => wanted[slice.method.get()],
            Wanted::Row(_, row) => slice.depth == row,
        };
        let is_forward = direction == Direction::Forward;
        let precedes = |a: (u64, CallPlace), b: (u64, CallPlace)| if is_forward { a < b } else { a > b };
        let is_past_cursor = |found: (u64, CallPlace)| match cursor {
            (at, Some(id)) => precedes((at, id), found),
            (at, None) => found.0 == at || (found.0 > at) == is_forward,
        };
        let mut decoder = Decoder::default();
        let mut best = None::<(u64, CallPlace)>;
        for &thread in threads {
            let mut numbers = match direction {
                Direction::Forward => {
                    self.first_block(thread, |span| *span.end() < cursor.0)..self.trace().blocks(thread).len()
                }
                Direction::Backward => 0..self.first_block(thread, |span| *span.start() <= cursor.0),
            };
            while let Some(number) = if is_forward { numbers.next() } else { numbers.next_back() } {
                let block = BlockId { thread, number };
                let span = self.span(block);
                let nearest = if is_forward { (*span.start(), 0) } else { (*span.end(), u32::MAX) };
                if best.is_some_and(|best| precedes(best, (nearest.0, CallPlace { block, ordinal: nearest.1 }))) {
                    break;
                } else if may_hold(block) {
                    self.each_shown(selection, block, &mut decoder, |slice| {
                        let found = (slice.start, CallPlace { block, ordinal: slice.ordinal });
                        if is_wanted(&slice) && is_past_cursor(found) && best.is_none_or(|best| precedes(found, best)) {
                            best = Some(found);
                        }
                    })?;
                }
            }
        }
        Ok(best.map(|(_, id)| id))
    }

    /// The innermost call that an exception ended at this time. If the filters hide that, the innermost that was running.
    pub fn unwound_at(
        &self,
        selection: &Selection,
        thread: ThreadIndex,
        at: u64,
    ) -> Result<Option<CallPlace>, SourceError> {
        let mut decoder = Decoder::default();
        let mut best = None;
        let mut weigh = |block, slice: Slice| {
            if slice.start <= at && at <= slice.end {
                best = best.max(Some((
                    slice.unwind && slice.end == at,
                    slice.depth,
                    CallPlace { block, ordinal: slice.ordinal },
                )));
            }
        };
        let first = self.first_block(thread, |span| *span.end() < at);
        let numbers = first..self.first_block(thread, |span| *span.start() <= at);
        let Some(block) = numbers.clone().next().map(|number| BlockId { thread, number }) else { return Ok(None) };
        let earlier = self.open_before(block, self.block(block).depth_before() as u32, &mut decoder)?;
        let mut open: Vec<_> =
            earlier.iter().map(|&(block, slice)| CallPlace { block, ordinal: slice.ordinal }).collect();
        for block in numbers.map(|number| BlockId { thread, number }) {
            self.each_shown(selection, block, &mut decoder, |slice| match slice.end {
                OPEN if slice.start <= at => open.push(CallPlace { block, ordinal: slice.ordinal }),
                _ => weigh(block, slice),
            })?;
        }
        // These end in a later block than they began in, and finding out where takes a decoding each.
        for id in open.into_iter().rev() {
            let Some(FoundCall { slice, .. }) = self.call(selection, id)? else { continue };
            weigh(id.block, slice);
            if slice.end > at || slice.end == at && slice.unwind {
                break;
            }
        }
        Ok(best.map(|(.., id)| id))
    }

    /// The trace's own indices of some of the selection's methods.
    pub(super) fn in_trace(&self, selection: &Selection, wanted: &[bool]) -> Vec<MethodIndex> {
        let all = (0..self.trace().methods().len() as u32).map(MethodIndex);
        all.filter(|method| wanted[selection.translate(*method).get()]).collect()
    }

    pub(super) fn each_shown(
        &self,
        selection: &Selection,
        block: BlockId,
        decoder: &mut Decoder,
        each: impl FnMut(Slice),
    ) -> Result<(), SourceError> {
        let stack = decoder.replay.seek(self.trace(), self.block(block));
        let mut lens = Lens::new(selection, block.thread, stack);
        self.decode(block, decoder)?.slices.iter().filter_map(|slice| lens.apply(slice)).for_each(each);
        Ok(())
    }
}
