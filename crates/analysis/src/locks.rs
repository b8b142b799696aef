//! The locks for which threads waited, who held them and what those were doing, and the threads that are deadlocked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use callreel_model::note::{Contention, Span, Wait, WaitKind};
use callreel_model::{Method, MethodIndex, ThreadId};
use callreel_source::{Moment, SourceError, StackCursor};
use foldhash::HashMap;

use crate::Selection;

const MOST_FRAMES: usize = 8;
/// Threads that back off from a timed try form a circle for a moment too.
const LEAST_DEADLOCK_NS: u64 = 50_000_000;

/// What a thread was doing at some moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Doing {
    /// The innermost of its methods with probes, innermost first.
    pub stack: Vec<Arc<Method>>,
    pub wait: Option<WaitKind>,
}

#[derive(Clone, Debug, Default)]
pub struct LockFigures {
    pub name: Arc<str>,
    pub waits: u64,
    pub wait_ns: u64,
    pub longest_ns: u64,
    /// The method in which threads waited longest for it.
    pub waiter: Option<Arc<Method>>,
    /// Those that held others up longest come first. A wait that was over before anyone looked has none.
    pub holders: Vec<HolderFigures>,
}

/// One thread in one method.
#[derive(Clone, Debug)]
pub struct HolderFigures {
    pub thread: String,
    /// What it did there for most of the time.
    pub doing: Doing,
    pub wait_ns: u64,
}

/// One thread of a deadlock.
#[derive(Clone, Debug)]
pub struct StuckThread {
    pub thread: String,
    pub doing: Doing,
    pub lock: Arc<str>,
    /// The next thread of the circle.
    pub holder: String,
    pub span: Span,
}

/// Locks of different traces are never merged.
#[derive(Default)]
pub struct Locks {
    /// Those with the most time first.
    pub locks: Vec<LockFigures>,
    pub deadlocks: Vec<Vec<StuckThread>>,
}

/// A moment of a thread that stands for some of the time that was waited for a lock.
struct Look {
    at_ns: u64,
    lock: usize,
    ns: u64,
    is_holder: bool,
}

impl Locks {
    pub fn of(selection: &Selection) -> Result<Self, SourceError> {
        let mut locks = Self::default();
        locks.add(selection)?;
        Ok(locks)
    }

    /// Those for which one thread waited in a stretch of time.
    pub fn within(selection: &Selection, thread: ThreadId, stretch: Span) -> Result<Self, SourceError> {
        let waits = selection.kept::<Contention>(thread).from(stretch.start_ns);
        let waits = waits.take_while(|wait| !wait.as_ref().is_ok_and(|it| it.span.start_ns >= stretch.end_ns()));
        let clip = |span: Span| {
            let inside = Span::between(span.start_ns.max(stretch.start_ns), span.end_ns().min(stretch.end_ns()));
            (inside.duration_ns > 0).then_some(inside)
        };
        let mut locks = Self::default();
        locks.add_waits(selection, waits, clip)?;
        Ok(locks)
    }

    pub fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        self.add_waits(selection, selection.all_kept(), |span| selection.clip(span))
    }

    fn add_waits(
        &mut self,
        selection: &Selection,
        waits: impl Iterator<Item = Result<Contention, SourceError>>,
        clip: impl Fn(Span) -> Option<Span>,
    ) -> Result<(), SourceError> {
        let mut positions = HashMap::default();
        let mut looks = BTreeMap::<ThreadId, Vec<Look>>::new();
        let mut unended = Vec::new();
        for contention in waits {
            let contention = contention?;
            let Some(span) = clip(contention.span) else { continue };
            // A wait that began before recording has a plainer name for the same lock.
            let hash = contention.lock.rsplit('@').next().unwrap_or_default().to_owned();
            let lock = *positions.entry(hash).or_insert_with(|| {
                self.locks.push(LockFigures::default());
                self.locks.len() - 1
            });
            self.locks[lock].add(&contention.lock, span.duration_ns);
            let waiter = Look { at_ns: contention.span.middle_ns(), lock, ns: span.duration_ns, is_holder: false };
            looks.entry(contention.thread).or_default().push(waiter);
            for (holder, at_ns, ns) in shares(&contention, span) {
                looks.entry(holder).or_default().push(Look { at_ns, lock, ns, is_holder: true });
            }
            unended.extend(contention.partial.then_some(contention));
        }
        self.add_looks(selection, looks)?;
        self.locks.sort_by(|one, other| (other.wait_ns, &one.name).cmp(&(one.wait_ns, &other.name)));
        for circle in circles(&unended) {
            let stuck = |(wait, next): (&&Contention, &&Contention)| {
                let doing = selection.doings(wait.thread, [wait.span.middle_ns()])?.remove(0);
                let [thread, holder] = [wait, next].map(|it| selection.trace().thread_name(it.thread).into_owned());
                Ok(StuckThread { thread, doing, lock: wait.lock.clone(), holder, span: wait.span })
            };
            self.deadlocks
                .push(circle.iter().zip(circle.iter().cycle().skip(1)).map(stuck).collect::<Result<_, SourceError>>()?);
        }
        Ok(())
    }

    fn add_looks(&mut self, selection: &Selection, looks: BTreeMap<ThreadId, Vec<Look>>) -> Result<(), SourceError> {
        let mut waiters = BTreeMap::<_, u64>::new();
        for (thread, mut looks) in looks {
            let mut held = BTreeMap::<_, u64>::new();
            looks.sort_unstable_by_key(|look| look.at_ns);
            selection.each_doing(thread, looks.iter().map(|look| (look.at_ns, look)), |look, doing| {
                let sum = match look.is_holder {
                    true => held.entry((look.lock, doing)).or_default(),
                    false => waiters.entry((look.lock, doing.stack.into_iter().next())).or_default(),
                };
                *sum = sum.saturating_add(look.ns);
            })?;
            let mut held = Vec::from_iter(held);
            held.sort_by_key(|((lock, doing), ns)| (*lock, doing.stack.first().cloned(), Reverse(*ns)));
            for alike in
                held.chunk_by(|((one, a), _), ((other, b), _)| (one, a.stack.first()) == (other, b.stack.first()))
            {
                let ((lock, doing), _) = alike[0].clone();
                let wait_ns = alike.iter().map(|(_, ns)| *ns).fold(0, u64::saturating_add);
                let thread = selection.trace().thread_name(thread).into_owned();
                self.locks[lock].holders.push(HolderFigures { thread, doing, wait_ns });
            }
        }
        let mut waiters = Vec::from_iter(waiters);
        waiters.sort_by_key(|(_, ns)| *ns);
        for ((lock, method), _) in waiters {
            self.locks[lock].waiter = method;
        }
        self.locks.iter_mut().for_each(|lock| lock.holders.sort_by_key(|holder| Reverse(holder.wait_ns)));
        Ok(())
    }
}

impl LockFigures {
    fn add(&mut self, name: &Arc<str>, ns: u64) {
        if name.len() > self.name.len() {
            self.name = name.clone();
        }
        self.waits += 1;
        self.wait_ns = self.wait_ns.saturating_add(ns);
        self.longest_ns = self.longest_ns.max(ns);
    }
}

/// Each holder, when it was seen, and the part of `span` that is nearer to that sighting than to any other.
fn shares(contention: &Contention, span: Span) -> impl Iterator<Item = (ThreadId, u64, u64)> {
    let seen = &contention.holders;
    let middles = seen.windows(2).map(move |pair| pair[0].1.midpoint(pair[1].1).clamp(span.start_ns, span.end_ns()));
    let starts = [span.start_ns].into_iter().chain(middles.clone());
    let parts = starts.zip(middles.chain([span.end_ns()])).map(|(start_ns, end_ns)| end_ns.saturating_sub(start_ns));
    seen.iter().zip(parts).map(|(&(holder, at_ns), ns)| (holder, at_ns, ns)).filter(|(.., ns)| *ns > 0)
}

/// A thread is stuck behind another if that was last seen to hold its lock while it was itself in a wait that never ended.
fn circles(unended: &[Contention]) -> Vec<Vec<&Contention>> {
    let lasting = || unended.iter().filter(|wait| wait.span.duration_ns >= LEAST_DEADLOCK_NS);
    // After a pause the same threads are stuck again.
    let latest: BTreeMap<_, _> = lasting().map(|wait| (wait.thread, wait)).collect();
    let behind = |wait: &&Contention| {
        let (holder, at_ns) = wait.holders.last()?;
        latest.get(holder).copied().filter(|next| (next.span.start_ns..=next.span.end_ns()).contains(at_ns))
    };
    let circle_from = |first: &Contention| {
        let others = std::iter::successors(behind(&first), behind).take(latest.len());
        let length =
            others.take_while(|wait| wait.thread >= first.thread).position(|wait| wait.thread == first.thread)?;
        Some(std::iter::successors(latest.get(&first.thread).copied(), behind).take(length + 1).collect())
    };
    latest.values().filter_map(|first| circle_from(first)).collect()
}

impl Selection {
    /// What a thread was doing at these times, which are in order. Of the filters only `--hide` applies.
    pub fn doings(&self, thread: ThreadId, times: impl IntoIterator<Item = u64>) -> Result<Vec<Doing>, SourceError> {
        let mut doings = Vec::new();
        self.each_doing(thread, times.into_iter().map(|at_ns| (at_ns, ())), |(), doing| doings.push(doing))?;
        Ok(doings)
    }

    fn each_doing<T>(
        &self,
        thread: ThreadId,
        times: impl Iterator<Item = (u64, T)>,
        mut each: impl FnMut(T, Doing),
    ) -> Result<(), SourceError> {
        let trace = self.trace();
        let wait_stacks: HashMap<_, _> =
            trace.notes().wait_stacks.iter().map(|stack| (stack.id, &stack.frames)).collect();
        let mut cursor = StackCursor::new(trace, thread);
        let mut waits = trace.annotations::<Wait>(thread);
        for (at_ns, item) in times {
            waits.skip_to(at_ns)?;
            let wait = waits.peek()?.map(|placed| placed.data).filter(|wait| wait.span.start_ns <= at_ns);
            let calls = if trace.facts().clocks.has_wall() { cursor.at(Moment::Wall(at_ns))? } else { &[] };
            let innermost = calls.last().map(|call| call.method);
            let real = wait.and_then(|wait| wait_stacks.get(&wait.stack?)).into_iter().flat_map(|frames| *frames);
            let above = real.filter_map(|id| trace.method_index(*id)).take_while(|method| Some(*method) != innermost);
            let counted = above.filter(|method: &MethodIndex| self.counter(self.translate(*method)).is_counted);
            let methods = counted.chain(calls.iter().rev().map(|call| call.method)).filter(|it| !self.is_hidden(*it));
            let stack = methods.take(MOST_FRAMES).map(|method| self.method(self.translate(method)).clone()).collect();
            each(item, Doing { stack, wait: wait.map(|wait| wait.kind) });
        }
        Ok(())
    }
}
