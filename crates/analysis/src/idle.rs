//! The time in which threads waited for their next job, which sums leave out.
//!
//! A recorder marks most such waits. The others, and all those of a sampled trace, are found here.

use callreel_model::note::{AnnotationKind, Awaited, Label, LabelKind, Settings, Span, Wait, WaitKind};
use callreel_model::waiting::{FrameRole, awaits_job, wait_in};
use callreel_model::{Call, CallSink, Exit, Method, MethodId, MethodIndex, ThreadId, ThreadIndex};
use callreel_source::{Annotations, Placed, Replay, SourceError, StackCursor, Trace};
use foldhash::HashMap;

/// With fewer, a `run` that sleeps is taken for a task and not for a background loop.
const LEAST_NAPS: u64 = 3;

#[derive(Default)]
pub(crate) struct Idle(HashMap<ThreadId, ThreadIdle>);

#[derive(Default)]
struct ThreadIdle {
    /// Inside its calls.
    ns: u64,
    /// A `main` or a `run` that does little but wait.
    resting: Option<MethodId>,
    /// The start of the one long wait of a `main`, in whichever method.
    long_wait_ns: Option<u64>,
    /// In a sampled trace.
    spans: Vec<Span>,
}

/// One thread's waits in order. One awaits [`Awaited::Job`] exactly if it is idle.
pub struct Waits<'a> {
    thread: ThreadId,
    noted: Annotations<'a, Wait>,
    /// `None` if no wait is to count as idle.
    idle: Option<&'a Idle>,
    sampled: &'a [Span],
}

impl Idle {
    pub fn of(trace: &Trace) -> Result<Self, SourceError> {
        let is_told_apart =
            trace.notes().settings.as_ref().is_some_and(|it| it.property(Settings::IDLE_TIME).is_some());
        if !is_told_apart || !trace.facts().clocks.has_wall() {
            Ok(Self::default())
        } else if trace.facts().is_sampled() {
            Self::of_samples(trace)
        } else {
            let threads = trace.annotated_threads(AnnotationKind::Wait).flatten();
            threads.map(|thread| Ok((thread, of_waits(trace, thread)?))).collect::<Result<_, _>>().map(Self)
        }
    }

    fn of_samples(trace: &Trace) -> Result<Self, SourceError> {
        let methods: Vec<_> = trace.methods().map(|method| SampledMethod::new(method)).collect();
        let mut found = Vec::new();
        for thread in (0..trace.threads().len() as u32).map(ThreadIndex) {
            let mut stacks =
                Stacks { methods: &methods, open: Vec::new(), since_ns: 0, spans: Default::default(), works: false };
            let mut replay = Replay::default();
            for block in trace.blocks(thread) {
                replay.seek(trace, block);
                replay.play(trace, block, &mut stacks)?;
            }
            found.push(stacks);
        }
        let workers = found.iter().filter(|stacks| stacks.works).count();
        let finish = |(thread, stacks): (&callreel_source::Thread, Stacks)| {
            let [mut spans, resting] = stacks.spans;
            if workers > usize::from(stacks.works) && is_most_of(trace, total_ns(&resting)) {
                spans.extend(resting);
                spans.sort_unstable_by_key(|span| span.start_ns);
            }
            (thread.id, ThreadIdle { ns: total_ns(&spans), spans, ..ThreadIdle::default() })
        };
        Ok(Self(trace.threads().iter().zip(found).map(finish).collect()))
    }

    /// That inside its calls.
    pub fn ns(&self, thread: ThreadId) -> u64 {
        self.0.get(&thread).map_or(0, |idle| idle.ns)
    }

    pub fn holds(&self, wait: &Wait) -> bool {
        self.0.get(&wait.thread).is_some_and(|idle| {
            wait.awaits == Awaited::Job
                || idle.long_wait_ns == Some(wait.span.start_ns)
                || may_be_rest(wait) && idle.resting.is_some() && idle.resting == wait.method
        })
    }
}

fn total_ns(spans: &[Span]) -> u64 {
    spans.iter().map(|span| span.duration_ns).fold(0, u64::saturating_add)
}

fn is_most_of(trace: &Trace, ns: u64) -> bool {
    ns >= trace.facts().span_ns() / 2
}

fn may_be_rest(wait: &Wait) -> bool {
    wait.awaits == Awaited::Unknown && wait.stack.is_none() && is_restful(wait.kind)
}

fn is_restful(kind: WaitKind) -> bool {
    matches!(kind, WaitKind::Sleep | WaitKind::Wait | WaitKind::Park)
}

fn is_thread_body(method: &Method) -> bool {
    matches!(&method.name[..], "main" | "run")
}

fn of_waits(trace: &Trace, thread: ThreadId) -> Result<ThreadIdle, SourceError> {
    let mut ns = 0_u64;
    // By method: its first and its last wait, their number and their time.
    let mut rests = HashMap::<MethodId, ([Placed<Wait>; 2], u64, u64)>::default();
    let mut longest_wait = None::<Placed<Wait>>;
    let method = |id| trace.method_index(id).map(|method| trace.method(method));
    for wait in trace.annotations::<Wait>(thread) {
        let wait = wait?;
        let Some(id) = wait.data.method else { continue };
        if wait.data.awaits == Awaited::Job {
            ns = ns.saturating_add(wait.span.duration_ns);
        } else if may_be_rest(&wait.data) && method(id).is_some_and(is_thread_body) {
            let ([_, last], count, total_ns) = rests.entry(id).or_insert_with(|| ([wait.clone(), wait.clone()], 0, 0));
            *count += 1;
            *total_ns = total_ns.saturating_add(wait.span.duration_ns);
            *last = wait;
        } else if wait.data.awaits == Awaited::Unknown
            && longest_wait.as_ref().is_none_or(|longest| longest.span.duration_ns < wait.span.duration_ns)
        {
            longest_wait = Some(wait);
        }
    }
    if let Some(wait) = longest_wait
        && is_wait_of_main(trace, &wait)?
    {
        let ns = ns.saturating_add(wait.span.duration_ns);
        return Ok(ThreadIdle { ns, long_wait_ns: Some(wait.span.start_ns), ..ThreadIdle::default() });
    }
    let longest = rests.into_iter().max_by_key(|(id, (.., total_ns))| (*total_ns, *id));
    let longest = longest.filter(|(_, (.., total_ns))| trace.threads().len() > 1 && is_most_of(trace, *total_ns));
    let Some((id, ([first, last], count, total_ns))) = longest else {
        return Ok(ThreadIdle { ns, ..Default::default() });
    };
    let mut cursor = StackCursor::new(trace, thread);
    let call = cursor.at(first.moment)?.last().copied();
    let is_one_call = cursor.at(last.moment)?.last().map(|it| it.entered) == call.map(|it| it.entered);
    let is_loop = is_one_call && (count >= LEAST_NAPS || call.is_some_and(|call| call.partial));
    let resting = (is_loop || method(id).is_some_and(|method| method.name == "main")).then_some(id);
    Ok(ThreadIdle { ns: ns.saturating_add(resting.map_or(0, |_| total_ns)), resting, ..ThreadIdle::default() })
}

/// Whether a `main` waits there for the program's end. Beside threads that serve requests, it may do so by reading.
fn is_wait_of_main(trace: &Trace, wait: &Placed<Wait>) -> Result<bool, SourceError> {
    let thread = wait.data.thread;
    let mut others = trace.annotated_threads(AnnotationKind::Label).filter(|other| *other != Some(thread));
    let serves = |other| trace.annotations::<Label>(other).flatten().any(|label| label.data.kind == LabelKind::Http);
    let is_long = wait.span.duration_ns >= trace.facts().span_ns() / 10 && trace.threads().len() > 1;
    let mut cursor = StackCursor::new(trace, thread);
    Ok(is_long
        && cursor.at(wait.moment)?.first().is_some_and(|call| trace.method(call.method).name == "main")
        && (is_restful(wait.data.kind) && is_most_of(trace, wait.span.duration_ns) || others.any(serves)))
}

#[derive(Clone, Copy)]
struct SampledMethod {
    role: FrameRole,
    wait: Option<WaitKind>,
    is_thread_body: bool,
}

impl SampledMethod {
    fn new(method: &Method) -> Self {
        let Method { class, name, .. } = method;
        Self { role: FrameRole::of(class, name), wait: wait_in(class, name), is_thread_body: is_thread_body(method) }
    }
}

/// Follows one sampled thread's stacks.
struct Stacks<'a> {
    methods: &'a [SampledMethod],
    open: Vec<SampledMethod>,
    since_ns: u64,
    /// Those in which it awaits a job, and those in which its body itself waits.
    spans: [Vec<Span>; 2],
    /// It was seen in the program's code at another time.
    works: bool,
}

impl Stacks<'_> {
    fn advance(&mut self, now_ns: u64) {
        let span = Span::between(std::mem::replace(&mut self.since_ns, now_ns), now_ns);
        let Some(innermost) = self.open.last().filter(|_| span.duration_ns > 0) else { return };
        let mut programs = self.open.iter().filter(|method| method.role == FrameRole::Program);
        let roles = || self.open.iter().rev().map(|method| method.role).collect::<Vec<_>>();
        match (innermost.wait, programs.next(), programs.next()) {
            (Some(_), ..) if awaits_job(&roles(), true) => self.spans[0].push(span),
            (Some(kind), Some(body), None) if body.is_thread_body && is_restful(kind) => self.spans[1].push(span),
            (_, program, _) => self.works |= program.is_some(),
        }
    }
}

impl CallSink for Stacks<'_> {
    fn enter(&mut self, call: &Call) {
        self.advance(call.entered.wall_ns);
        self.open.push(self.methods[call.method.get()]);
    }

    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, exit: Exit) {
        self.advance(exit.at.wall_ns);
        self.open.pop();
    }
}

impl<'a> Waits<'a> {
    pub(crate) fn new(trace: &'a Trace, thread: ThreadId, idle: Option<&'a Idle>) -> Self {
        let sampled = idle.and_then(|idle| idle.0.get(&thread)).map_or(&[][..], |idle| &idle.spans);
        Self { thread, noted: trace.annotations(thread), idle, sampled }
    }

    /// Passes those that end before `ns`, and takes the next.
    pub fn next_ending_from(&mut self, ns: u64) -> Result<Option<Wait>, SourceError> {
        self.sampled = &self.sampled[self.sampled.partition_point(|span| span.end_ns() < ns)..];
        if let Some(&span) = self.sampled.split_off_first() {
            let kind = WaitKind::Other;
            return Ok(Some(Wait { thread: self.thread, kind, span, method: None, stack: None, awaits: Awaited::Job }));
        }
        self.noted.skip_to(ns)?;
        Ok(self.noted.next().transpose()?.map(|Placed { data: wait, .. }| match wait.awaits {
            _ if self.idle.is_some_and(|idle| idle.holds(&wait)) => Wait { awaits: Awaited::Job, ..wait },
            Awaited::Job => Wait { awaits: Awaited::Unknown, ..wait },
            _ => wait,
        }))
    }
}

/// Passes one whole thread's calls on as if each had begun later by the idle time inside it.
pub(crate) struct WithoutIdle<'a, S> {
    pub sink: &'a mut S,
    waits: Waits<'a>,
    next: Option<Span>,
    /// The idle time before `next`, and that before each open call.
    passed_ns: u64,
    open: Vec<u64>,
    pub failure: Option<SourceError>,
}

impl<'a, S> WithoutIdle<'a, S> {
    pub fn new(sink: &'a mut S, waits: Waits<'a>) -> Self {
        Self { sink, waits, next: Some(Span::default()), passed_ns: 0, open: Vec::new(), failure: None }
    }

    /// All the idle time before a moment, which must not go back.
    #[inline]
    fn before(&mut self, now_ns: u64) -> u64 {
        while let Some(span) = self.next.filter(|span| span.end_ns() <= now_ns) {
            self.passed_ns = self.passed_ns.wrapping_add(span.duration_ns);
            self.next = self.next_idle().unwrap_or_else(|error| {
                self.failure = Some(error);
                None
            });
        }
        self.passed_ns.wrapping_add(self.next.map_or(0, |span| now_ns.saturating_sub(span.start_ns)))
    }

    fn next_idle(&mut self) -> Result<Option<Span>, SourceError> {
        loop {
            match self.waits.next_ending_from(0)? {
                Some(wait) if wait.awaits != Awaited::Job => {}
                wait => return Ok(wait.map(|wait| wait.span)),
            }
        }
    }
}

impl<S: CallSink> CallSink for WithoutIdle<'_, S> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let before_ns = self.before(call.entered.wall_ns);
        self.open.push(before_ns);
        self.sink.enter(call);
    }

    #[inline]
    fn exit(&mut self, call: &Call, caller: Option<MethodIndex>, exit: Exit) {
        let idle_ns = self.before(exit.at.wall_ns).wrapping_sub(self.open.pop().unwrap_or(0));
        let mut call = *call;
        call.entered.wall_ns = call.entered.wall_ns.saturating_add(idle_ns).min(exit.at.wall_ns);
        self.sink.exit(&call, caller, exit);
    }
}
