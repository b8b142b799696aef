//! The timeline's picture, as little-endian doubles, which the page uses without parsing.
//!
//! A list is its length and then its items. The picture is a list of GC pauses (start, end), and for each track: whether
//! it is a draft, its rows, and lists of calls (start, end, method, row × 4 + unwind × 2 + partial), waits (start, end,
//! kind) and exceptions (time).

use std::ops::RangeInclusive;

use callreel_analysis::Selection;
use callreel_model::ThreadIndex;
use callreel_model::note::{Span, Wait};
use callreel_source::{Annotations, SourceError};

use super::Document;
use crate::question::{Question, Refusal, numbers};
use crate::timeline::{MAX_SHIFT, Slice, Track};

/// Several times what the largest screen shows.
const MOST_CELLS_ACROSS: u64 = 16_384;
const MOST_CELLS: u64 = 64_000_000;

pub fn picture(document: &Document, selection: &Selection, question: Question) -> Result<Vec<u8>, Refusal> {
    let range = question.required("start")?..=question.required("end")?;
    let tracks = tracks(question, &range, selection.trace().threads().len())?;
    let strips = document.timeline.picture(selection, &tracks, range.clone())?;
    let is_on_axis = selection.trace().facts().clocks.has_wall() && selection.trace().facts().has_times;
    let finest = tracks.iter().map(|track| track.shift).min().unwrap_or(MAX_SHIFT);

    let mut out = Doubles::default();
    let pauses = if is_on_axis { &document.gc_pauses[..] } else { &[] };
    out.list(&visible_pauses(pauses, &range, finest), |pause| ends(*pause));
    for (track, strip) in tracks.iter().zip(strips) {
        out.extend([u64::from(strip.is_draft), strip.rows.into()]);
        out.list(&strip.slices, |&Slice { start, end, method, depth, unwind, partial, .. }| {
            [start, end, method.0.into(), u64::from(depth) * 4 + u64::from(unwind) * 2 + u64::from(partial)]
        });
        let waits = is_on_axis.then(|| visible_waits(selection.recorded_waits(track.thread), &range, track.shift));
        out.list(&waits.transpose()?.unwrap_or_default(), |wait| {
            [wait.span.start_ns, wait.span.end_ns(), wait.kind as u64]
        });
        out.list(&strip.throws, |at| [*at]);
    }
    Ok(out.0)
}

/// Each `track` is THREAD.SHIFT.FIRST_ROW.ROWS.STRIDE.
fn tracks(question: Question, range: &RangeInclusive<u64>, threads: usize) -> Result<Vec<Track>, Refusal> {
    let length = range.end().checked_sub(*range.start()).ok_or_else(|| Refusal::bad("start is after end"))?;
    let mut tracks = Vec::new();
    let mut cells = 0;
    for text in question.all::<String>("track")? {
        let [thread, shift @ 0..=MAX_SHIFT, first_row, rows @ (1..), stride @ (1..)] = numbers("track", &text)?[..]
        else {
            return Err(Refusal::bad("a track is THREAD.SHIFT.FIRST_ROW.ROWS.STRIDE"));
        };
        cells += (length >> shift).min(MOST_CELLS) * u64::from(rows);
        if thread as usize >= threads {
            return Err(Refusal::bad(format!("there is no thread {thread}")));
        } else if length >> shift > MOST_CELLS_ACROSS || cells > MOST_CELLS {
            return Err(Refusal::bad("this picture is larger than any screen"));
        }
        tracks.push(Track { thread: ThreadIndex(thread), shift, first_row, rows, stride });
    }
    Ok(tracks)
}

pub fn ends(span: Span) -> [u64; 2] {
    [span.start_ns, span.start_ns.saturating_add(span.duration_ns)]
}

/// Of the spans that end in one cell only the first is drawn. This is where the next cell starts.
fn next_cell_ns(span: Span, shift: u32) -> u64 {
    (span.end_ns() | ((1 << shift) - 1)).saturating_add(1)
}

fn visible_pauses(mut pauses: &[Span], range: &RangeInclusive<u64>, shift: u32) -> Vec<Span> {
    let mut shown = Vec::new();
    loop {
        let from_ns = shown.last().map_or(*range.start(), |last| next_cell_ns(*last, shift));
        pauses = &pauses[pauses.partition_point(|pause| pause.end_ns() < from_ns)..];
        match pauses.split_off_first().filter(|pause| pause.start_ns <= *range.end()) {
            Some(pause) => shown.push(*pause),
            None => return shown,
        }
    }
}

fn visible_waits(
    mut waits: Annotations<Wait>,
    range: &RangeInclusive<u64>,
    shift: u32,
) -> Result<Vec<Wait>, SourceError> {
    let mut shown = Vec::new();
    waits.skip_to(*range.start())?;
    while let Some(wait) = waits.next().transpose()?.filter(|wait| wait.span.start_ns <= *range.end()) {
        shown.push(wait.data);
        waits.skip_to(next_cell_ns(wait.span, shift))?;
    }
    Ok(shown)
}

#[derive(Default)]
struct Doubles(Vec<u8>);

impl Doubles {
    fn extend<const N: usize>(&mut self, values: [u64; N]) {
        self.0.extend_from_slice(values.map(|value| (value as f64).to_le_bytes()).as_flattened());
    }

    fn list<T, const N: usize>(&mut self, items: &[T], values: impl Fn(&T) -> [u64; N]) {
        self.extend([items.len() as u64]);
        items.iter().for_each(|item| self.extend(values(item)));
    }
}
