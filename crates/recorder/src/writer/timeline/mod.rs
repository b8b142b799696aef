//! The writer's view of one thread: gives each event a time from the stamps around it.

mod inherited;
mod locks;
mod scopes;

use std::sync::atomic::Ordering::Relaxed;

use callreel_model::note::{Annotation, Awaited, Note, Span, Timing, Wait, WaitKind};
use callreel_model::{MethodId, ThreadId, Times};

use super::Taken;
use super::block::{Block, FURTHEST_NS, Feed, Frame, Scratch};
use super::gaps::{Gaps, Pause};
use super::output::Batch;
use crate::buffer::{Stamp, StampKind, Tick};
use crate::clock::Scale;
use crate::job::{LockSighting, Published, Sample};
use crate::learning::LONG_WINDOW_NS;
use crate::os::lock;
use crate::shared::Shared;
use crate::thread::STRIDE;
use crate::ticker::TICK;
use inherited::Inherited;
use locks::LockSightings;
use scopes::Scopes;

const MOST_FRAMES_LEARNT: usize = 8;
/// No more than a window holds, since room is checked between them.
const EXACT_RUN_EVENTS: usize = 256;

/// What all timelines use.
pub struct Tools<'a> {
    pub shared: &'a Shared,
    pub scale: Scale,
    pub gaps: Gaps,
    pub scratch: Box<Scratch>,
}

#[derive(Clone)]
pub struct Timeline {
    stack: Vec<Frame>,
    cursor: Cursor,
    inherited: Inherited,
    scopes: Scopes,
    pub taken: Taken,
}

#[derive(Clone)]
struct Cursor {
    thread: ThreadId,
    /// The time of the last stamp or event.
    now: Times,
    /// A reading of the CPU clock that waits for its stamp.
    cpu_reading: Option<u64>,
    /// The thread's CPU time when it last joined, from which its readings count.
    cpu_base_ns: u64,
    wait: Option<Wait>,
    /// That of the wait which the next stamp begins or ends.
    wait_stack: Option<u32>,
    /// No call has begun or ended since `wait` began.
    is_still: bool,
    locks: LockSightings,
}

impl Timeline {
    pub fn new(thread: ThreadId) -> Self {
        let now = Times::default();
        let cursor = Cursor {
            thread,
            now,
            cpu_reading: None,
            cpu_base_ns: 0,
            wait: None,
            wait_stack: None,
            is_still: false,
            locks: LockSightings::default(),
        };
        Self {
            stack: Vec::new(),
            cursor,
            inherited: Inherited::default(),
            scopes: Scopes::default(),
            taken: Taken::default(),
        }
    }

    pub fn now_ns(&self) -> u64 {
        self.cursor.now.wall_ns
    }

    pub fn sight_lock(&mut self, at_ns: u64, sighting: LockSighting) {
        self.cursor.locks.add(at_ns, sighting);
    }

    /// The method and the start of each open call whose entry was seen, outermost first.
    pub fn running_calls(&self) -> impl Iterator<Item = (u32, Times)> {
        self.stack.iter().filter(|frame| !frame.is_supplied()).map(|frame| (frame.method, frame.entered))
    }

    /// When the outermost open call that may meet a rule began.
    pub fn watched_since(&self, shared: &Shared) -> Option<Times> {
        let is_watched = |frame: &&Frame| !frame.is_supplied() && shared.learning.rules(frame.method) != 0;
        let may_trigger = !shared.plan.rules().is_empty() && !shared.are_triggers_spent.load(Relaxed);
        may_trigger.then(|| self.stack.iter().find(is_watched)).flatten().map(|frame| frame.entered)
    }

    /// The latest threads whose tasks it ran, each with the time of its latest hand-off.
    pub fn origins(&self) -> &[(ThreadId, u64)] {
        self.scopes.origins()
    }

    /// The most that [`Timeline::close`] writes.
    pub fn closing_bytes(&self) -> u64 {
        let is_open = !self.stack.is_empty() || self.cursor.wait.is_some() || !self.scopes.is_empty();
        if is_open { 256 + 2 * self.stack.len() as u64 + self.scopes.closing_bytes() } else { 0 }
    }

    /// Writes the new part of a buffer as one block. Returns false if it stopped short to stay within `room` bytes.
    pub fn take(&mut self, tools: &mut Tools<'_>, batch: &mut Batch, published: &Published, room: u64) -> bool {
        let Tools { shared, scale, gaps, scratch } = tools;
        let (words, stamps) = published.contents();
        let first_key = published.buffer.addresses().start as u32;
        let is_exact = shared.options.timing == Timing::Exact;
        let mut most_bytes = batch.events.len() as u64 + room;
        let block = Block::begin(batch, &mut self.stack, self.cursor.thread, shared.options.clocks);
        let mut feed = Feed::new(block, scratch, words, first_key, self.taken.events.min(words.len()));
        let mut new_stamps = &stamps[..stamps.len() - self.taken.stamps];
        while let Some((stamp, later_stamps)) = new_stamps.split_last().filter(|_| feed.fits(most_bytes)) {
            if is_exact && let run @ 1.. = self.cursor.exact_run(&mut feed, new_stamps, *scale) {
                new_stamps = &new_stamps[..new_stamps.len() - run];
                continue;
            }
            new_stamps = later_stamps;
            if stamp.kind == StampKind::Cpu {
                self.cursor.cpu_reading = Some(self.cursor.cpu_base_ns + stamp.reading);
                continue;
            } else if stamp.kind == StampKind::WaitStack {
                self.cursor.wait_stack = Some(stamp.reading as u32);
                continue;
            }
            self.cursor.window(&mut feed, stamp, shared, *scale, gaps);
            if stamp.kind.is_attachment() {
                let (open_methods, batch) = feed.open_methods_and_batch();
                let before = batch.size();
                if let Some(attachment) = published.buffer.take_attachment(stamp.kind) {
                    self.scopes.take(attachment, self.cursor.thread, self.cursor.now.wall_ns, open_methods, batch);
                }
                most_bytes = most_bytes.saturating_sub(batch.size() - before);
            } else if let Some(wait) = self.cursor.follow_wait(stamp.kind, &feed) {
                // A ring keeps an annotation in its place only together with a block.
                let after_events = Some(feed.block_events()).filter(|events| *events > 0);
                let batch = &mut *feed.block.batch;
                let before = batch.size();
                batch.notes.push(&Note::Annotation(Annotation { after_events, data: wait.into() }));
                if let Some(contention) = self.cursor.locks.take(&wait, false) {
                    batch.notes.push(&contention.into());
                }
                if let Some(stack) = wait.stack {
                    *lock(&shared.call_rates).waited_ns.entry(stack).or_default() += wait.span.duration_ns;
                }
                most_bytes = most_bytes.saturating_sub(batch.size() - before);
            }
        }
        let has_room = new_stamps.is_empty();
        if has_room && !feed.rest().is_empty() {
            self.cursor.unfinished_window(&mut feed, gaps);
        }
        let taken = Taken { events: feed.taken().max(self.taken.events), stamps: stamps.len() };
        self.scopes.end_block(feed.block.batch);
        feed.end();
        self.taken = if published.is_final { Taken::default() } else { taken };
        has_room
    }

    /// Writes samples as one block, none before `from_ns`. Returns false if it stopped short to stay within `room` bytes.
    pub fn sample(
        &mut self,
        tools: &Tools<'_>,
        batch: &mut Batch,
        samples: &[Sample],
        from_ns: u64,
        room: u64,
    ) -> bool {
        let most_bytes = batch.events.len() as u64 + room;
        let now = &mut self.cursor.now;
        let mut block = Block::begin(batch, &mut self.stack, self.cursor.thread, tools.shared.options.clocks);
        let has_room = samples.iter().all(|Sample { at, methods }| {
            *now = Times { wall_ns: at.wall_ns.max(now.wall_ns).max(from_ns), cpu_ns: at.cpu_ns.max(now.cpu_ns) };
            block.change_stack_to(methods, *now);
            block.size_bound() <= most_bytes
        });
        block.end();
        has_room
    }

    /// Ends the open calls at `wall_ns`, or else at the last time that is known of the thread.
    pub fn close(&mut self, tools: &Tools<'_>, batch: &mut Batch, wall_ns: Option<u64>) {
        let wall_ns = wall_ns.unwrap_or(0).max(self.cursor.now.wall_ns);
        self.cursor.cut_wait_short(batch, wall_ns);
        self.scopes.close(self.cursor.thread, wall_ns, batch);
        self.end_calls_above(tools, batch, 0, wall_ns);
        self.inherited = Default::default();
        self.cursor.cpu_reading = Default::default();
        self.cursor.wait_stack = Default::default();
    }
}

impl Cursor {
    /// Writes some of the leading events that have one plain stamp each, and returns how many. Timing must be exact.
    #[inline(never)]
    fn exact_run(&mut self, feed: &mut Feed<'_>, stamps: &[Stamp], scale: Scale) -> usize {
        let most = if self.cpu_reading.is_some() { 0 } else { feed.rest().len().min(EXACT_RUN_EVENTS) };
        let mut passed_ns = [0; EXACT_RUN_EVENTS];
        let mut latest_ns = 0;
        let mut run = 0;
        for (stamp, passed_ns) in stamps.iter().rev().zip(&mut passed_ns[..most]) {
            let own_ns = scale.since_start(stamp.reading).saturating_sub(self.now.wall_ns);
            if stamp.kind != StampKind::Event || own_ns >= FURTHEST_NS {
                break;
            }
            latest_ns = latest_ns.max(own_ns);
            *passed_ns = latest_ns as u32;
            run += 1;
        }
        feed.take_after(self.now, &passed_ns[..run]);
        self.now = after(self.now, (latest_ns, latest_ns));
        self.is_still &= run == 0;
        feed.block.index.stamps += run as u32;
        run
    }

    /// Writes the events up to a stamp.
    #[inline]
    fn window(&mut self, feed: &mut Feed<'_>, stamp: &Stamp, shared: &Shared, scale: Scale, gaps: &mut Gaps) {
        let count = (stamp.events as usize).saturating_sub(feed.taken());
        let from = self.now;
        let wall_ns = scale.since_start(stamp.reading).saturating_sub(from.wall_ns);
        let cpu_ns = self.cpu_reading.take().map_or(wall_ns, |read| read.saturating_sub(from.cpu_ns).min(wall_ns));
        let to = Times { wall_ns: from.wall_ns + wall_ns, cpu_ns: from.cpu_ns + cpu_ns };
        self.now = to;
        self.is_still &= count == 0;
        feed.block.index.stamps += 1;
        let gap_count = count + usize::from(stamp.kind != StampKind::Event);
        if shared.options.timing == Timing::Exact {
            return feed.take(count, || to);
        }
        let is_long = wall_ns > LONG_WINDOW_NS;
        // A single gap is a measurement. A whole stride of tiny ones corrects what was measured before code warmed up.
        let is_lesson = gap_count == 1 || gap_count as u64 > STRIDE && !is_long;
        if let Some(method) = feed.open_methods().last().filter(|_| is_lesson) {
            gaps.learn(*method, wall_ns, gap_count);
        }
        if gap_count > 1 && !is_long {
            return feed.take_evenly(count, from, to, gap_count);
        }

        let early = gap_count.saturating_sub(1);
        if gap_count > 1 {
            let pause = if stamp.tick == Tick::No { Pause::InCallOpenThroughout } else { Pause::InLastGap };
            let usual_ns = gaps.survey(feed.open_methods(), &feed.rest()[..count], gap_count);
            // Whatever came after the tick is certainly in the last gap.
            let most_guessed_ns = if pause == Pause::InLastGap { TICK.as_nanos() as u64 } else { u64::MAX };
            feed.block.index.guessed_ns += wall_ns.saturating_sub(usual_ns).min(most_guessed_ns);
            let mut ends = gaps.ends(usual_ns, wall_ns, pause).zip(gaps.ends(usual_ns, cpu_ns, pause));
            feed.take(early, || after(from, ends.next().unwrap_or_default()));
        }
        if stamp.tick == Tick::Unexplained {
            for method in feed.open_methods().iter().rev().take(MOST_FRAMES_LEARNT) {
                shared.learning.paused_in(&shared.probe_memory, *method, shared.rough_scale.ticks(wall_ns));
            }
        }
        feed.take(count - early, || to);
    }

    /// Writes the events of a thread that went quiet before its next stamp. Its pause comes after them.
    fn unfinished_window(&mut self, feed: &mut Feed<'_>, gaps: &mut Gaps) {
        let from = self.now;
        let events = feed.rest();
        let usual_ns = gaps.survey(feed.open_methods(), events, events.len());
        let mut ends = gaps.ends(usual_ns, usual_ns, Pause::InLastGap);
        feed.take(events.len(), || after(from, ends.next().map_or((0, 0), |end| (end, end))));
        self.now = after(from, (usual_ns, usual_ns));
        self.is_still = false;
    }

    /// Returns the wait that this stamp ends, if any.
    #[inline]
    fn follow_wait(&mut self, stamp: StampKind, feed: &Feed<'_>) -> Option<Wait> {
        match stamp {
            StampKind::WaitBegin(kind, awaits) => {
                self.begin_wait(kind, awaits, feed.open_methods().last().copied());
                None
            }
            StampKind::WaitEnd => {
                let stack = self.wait_stack.take();
                self.wait.take().map(|wait| ended(Wait { stack: wait.stack.or(stack), ..wait }, self.now))
            }
            StampKind::WaitCancel => {
                self.wait = None;
                None
            }
            _ => None,
        }
    }

    /// Ends a wait whose end the thread has not marked.
    fn cut_wait_short(&mut self, batch: &mut Batch, wall_ns: u64) {
        if let Some(wait) = self.wait.take().filter(|_| self.is_still) {
            let wait = ended(wait, Times { wall_ns: wall_ns.max(self.now.wall_ns), ..self.now });
            batch.notes.push(&wait.into());
            if let Some(contention) = self.locks.take(&wait, true) {
                batch.notes.push(&contention.into());
            }
        }
    }

    fn begin_wait(&mut self, kind: WaitKind, awaits: Awaited, method: Option<u32>) {
        let span = Span { start_ns: self.now.wall_ns, duration_ns: 0 };
        self.wait = Some(Wait {
            thread: self.thread,
            kind,
            span,
            method: method.map(|id| MethodId(id.into())),
            stack: self.wait_stack.take(),
            awaits,
        });
        self.is_still = true;
    }
}

#[inline(always)]
fn after(from: Times, (wall_ns, cpu_ns): (u64, u64)) -> Times {
    Times { wall_ns: from.wall_ns + wall_ns, cpu_ns: from.cpu_ns + cpu_ns }
}

fn ended(wait: Wait, at: Times) -> Wait {
    Wait { span: Span { duration_ns: at.wall_ns - wait.span.start_ns, ..wait.span }, ..wait }
}
