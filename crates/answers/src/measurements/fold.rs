//! One worker's part of the measurements.
//!
//! A call that crosses the end of a run is cut there, and each piece adds its own time. Only the last counts as a call.
//! Stalls and samples are rare, so one comparison for each event finds both. Sums wrap, since a file may hold any times.

use std::sync::Arc;

use callreel_analysis::{CountedEdge, EdgeTable, Fold, Pair, Selection};
use callreel_model::{Call, CallSink, Clocks, Exit, Method, MethodIndex, ThreadIndex, Times};
use foldhash::{HashMap, HashSet};

use super::{Edge, EdgeSums, Extras, Measurements, MethodSums, Paths};

use crate::sampled::Sampled;
use crate::stalls::{Stall, Stalls, ThreadStalls};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Plain,
    Query,
    Initialiser,
}

/// What all workers share.
pub(super) struct Plan<'a> {
    clocks: Clocks,
    rename: &'a [MethodIndex],
    roles: Vec<Role>,
    pub stalls: Stalls<'a>,
    step_ns: Option<u64>,
}

impl<'a> Plan<'a> {
    pub fn new(
        clocks: Clocks,
        methods: &[Arc<Method>],
        rename: &'a [MethodIndex],
        stalls: Stalls<'a>,
        step_ns: Option<u64>,
        is_query: &dyn Fn(&Method) -> bool,
    ) -> Self {
        let role = |method: &Arc<Method>| match &method.name[..] {
            "<clinit>" => Role::Initialiser,
            _ if is_query(method) => Role::Query,
            _ => Role::Plain,
        };
        Self { clocks, rename, roles: methods.iter().map(role).collect(), stalls, step_ns }
    }
}

/// All that a call touches of its method, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Slot {
    sums: MethodSums,
    all_calls: u64,
    open: u32,
    role: Role,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    method: u32,
    /// In the tree of paths. The root's number stands for one that has not been looked up.
    node: u32,
    start_ns: u64,
    callees_ns: u64,
    stalled_ns: u64,
    /// The running sums as they were at the start.
    calls_before: u64,
    queries_before: u64,
    method_ns_before: u64,
    method_calls_before: u64,
}

const PENDING_CALLS: usize = 256;

pub(super) struct MeasuringFold<'a> {
    plan: &'a Plan<'a>,
    slots: Vec<Slot>,
    self_cpu_ns: Vec<u64>,
    edges: EdgeTable<EdgeSums>,
    /// The edges outgrow the cache. Added in a loop of their own, their misses overlap.
    pending: Vec<(Pair, EdgeSums)>,
    extras: HashMap<usize, Extras>,
    paths: Paths,
    threads: HashSet<ThreadIndex>,
    thread: ThreadIndex,
    stack: Vec<Frame>,
    stalls: ThreadStalls<'a>,
    latest: Times,
    /// False while the stack is being restored.
    counts_cpu: bool,
    /// A gap that ends after this may hold a stall or a sample.
    quiet_until_ns: u64,
    calls: u64,
    queries: u64,
    /// By role.
    open: [u32; 3],
    /// The value of `calls` just after the latest unwind, and the depth that it left.
    unwound_to: Option<(u64, usize)>,
}

impl<'a> MeasuringFold<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let slots: Vec<_> = plan.roles.iter().map(|&role| Slot { role, ..Slot::default() }).collect();
        let self_cpu_ns = vec![0; if plan.clocks == Clocks::Dual { slots.len() } else { 0 }];

        Self {
            plan,
            slots,
            self_cpu_ns,
            edges: Default::default(),
            pending: Vec::with_capacity(PENDING_CALLS),
            extras: Default::default(),
            paths: Paths::new(),
            threads: Default::default(),
            thread: Default::default(),
            stack: Default::default(),
            stalls: Default::default(),
            latest: Default::default(),
            counts_cpu: Default::default(),
            quiet_until_ns: Default::default(),
            calls: Default::default(),
            queries: Default::default(),
            open: Default::default(),
            unwound_to: Default::default(),
        }
    }

    /// Gives the time since the latest event to the innermost call.
    #[inline(always)]
    fn advance(&mut self, at: Times) -> u64 {
        let now = at.main_ns(self.plan.clocks);
        if now > self.quiet_until_ns {
            self.look_into_gap(now);
        }
        if let (true, Some(innermost)) = (self.counts_cpu, self.stack.last()) {
            let sum = &mut self.self_cpu_ns[innermost.method as usize];
            *sum = sum.wrapping_add(at.since(self.latest).cpu_ns);
        }
        self.latest = at;
        now
    }

    #[cold]
    fn look_into_gap(&mut self, now: u64) {
        let from = self.latest.main_ns(self.plan.clocks).min(now);
        if !self.stack.is_empty() {
            let mut stalled = self.stalls.between(from, now);
            let idle_ns = stalled.take(Stall::Idle, u64::MAX);
            if idle_ns > 0 {
                self.stack.iter_mut().for_each(|frame| frame.start_ns = frame.start_ns.wrapping_add(idle_ns));
            }
            let gap = now - from - idle_ns;
            if let Some(innermost) = self.stack.last_mut().filter(|_| stalled.total_ns() > 0) {
                innermost.stalled_ns += stalled.total_ns();
                self.extras.entry(innermost.method as usize).or_default().stalled.absorb(&stalled);
            }
            if let Some(step) = self.plan.step_ns.filter(|step| gap > 0 && from / step < now / step) {
                let running = u128::from(gap - stalled.total_ns()) * u128::from(gap.max(step)) / u128::from(gap);
                let node = self.current_node();
                self.paths.add(node, running as u64);
            }
        }
        self.look_ahead(now);
    }

    fn look_ahead(&mut self, now: u64) {
        self.stalls.skip_to(now);
        let before_sample = self.plan.step_ns.map_or(u64::MAX, |step| (now - now % step).saturating_add(step - 1));
        self.quiet_until_ns = self.stalls.next_start().min(before_sample);
    }

    fn current_node(&mut self) -> u32 {
        let known = self.stack.iter().rposition(|frame| frame.node != Paths::ROOT);
        let mut node = known.map_or(Paths::ROOT, |depth| self.stack[depth].node);
        for frame in &mut self.stack[known.map_or(0, |depth| depth + 1)..] {
            node = self.paths.child(node, frame.method);
            frame.node = node;
        }
        node
    }

    /// Ends the innermost call, or with `calls` zero its piece in this run. Returns its own running time.
    #[inline(always)]
    fn close(&mut self, now: u64, calls: u64) -> u64 {
        let Some(frame) = self.stack.pop() else { return 0 };
        let took = now.wrapping_sub(frame.start_ns);
        let slot = &mut self.slots[frame.method as usize];
        let own = took.wrapping_sub(frame.callees_ns);
        self.calls += calls;
        slot.open -= 1;
        if slot.role != Role::Plain {
            callreel_model::hint::cold_path();
            self.open[slot.role as usize] -= 1;
            match (slot.role, self.open[slot.role as usize]) {
                (Role::Query, 0) => self.queries += calls,
                (_, 0) => {
                    let sum = &mut self.extras.entry(frame.method as usize).or_default().initialiser_ns;
                    *sum = sum.wrapping_add(took);
                }
                _ => {}
            }
        }
        let all_calls = self.calls - frame.calls_before;
        let nested = u64::from(slot.open > 0).wrapping_neg();
        let deeper_ns = slot.sums.total_ns.wrapping_sub(frame.method_ns_before) & nested;
        let deeper_calls = (slot.all_calls - frame.method_calls_before) & nested;
        // These replace what calls of the same method inside this one have added.
        slot.sums.total_ns = frame.method_ns_before.wrapping_add(took);
        slot.all_calls = frame.method_calls_before + all_calls;
        slot.sums.calls += calls;
        slot.sums.self_ns = slot.sums.self_ns.wrapping_add(own);
        slot.sums.total_squares += ((took & !nested) as i64 as f64).powi(2);
        slot.sums.self_squares += (own as i64 as f64).powi(2);

        let caller = match self.stack.last_mut() {
            Some(caller) => {
                caller.callees_ns = caller.callees_ns.wrapping_add(took);
                Some(MethodIndex(caller.method))
            }
            None => {
                self.threads.insert(self.thread);
                None
            }
        };
        let queries = (self.queries - frame.queries_before) & !nested;
        let sums =
            EdgeSums { calls, total_ns: took.wrapping_sub(deeper_ns), all_calls: all_calls - deeper_calls, queries };
        self.pending.push(((caller, MethodIndex(frame.method)), sums));
        if self.pending.len() == PENDING_CALLS {
            self.flush_edges();
        }
        own.saturating_sub(frame.stalled_ns)
    }

    #[inline(never)]
    fn flush_edges(&mut self) {
        self.pending.drain(..).for_each(|(pair, sums)| self.edges.at(pair).absorb(&sums));
    }

    #[cold]
    fn note_unwind(&mut self, method: MethodIndex, own_ns: u64) {
        let depth = self.stack.len();
        let is_passed_on = self.unwound_to.replace((self.calls, depth)) == Some((self.calls - 1, depth + 1));
        let extras = self.extras.entry(self.plan.rename[method.get()].get()).or_default();
        extras.absorb(&Extras { unwinds: 1, throws: (!is_passed_on).into(), unwound_ns: own_ns, ..Extras::default() });
    }

    /// Adds the calls of a trace that only counts.
    pub fn count(&mut self, edge: &CountedEdge) {
        let rename = |method: MethodIndex| self.plan.rename[method.get()];
        let callee = rename(edge.callee);
        let sums = EdgeSums { calls: edge.calls, ..EdgeSums::default() };
        self.edges.at((edge.caller.map(rename), callee)).absorb(&sums);
        self.slots[callee.get()].sums.absorb(&MethodSums { calls: edge.calls, ..MethodSums::default() });
        if edge.unwinds > 0 || edge.partial > 0 {
            self.extras.entry(callee.get()).or_default().absorb(&Extras {
                unwinds: edge.unwinds,
                partial: edge.partial,
                ..Extras::default()
            });
        }
    }

    pub fn absorb(&mut self, mut other: Self) {
        other.flush_edges();
        self.slots.iter_mut().zip(&other.slots).for_each(|(slot, more)| slot.sums.absorb(&more.sums));
        self.self_cpu_ns.iter_mut().zip(other.self_cpu_ns).for_each(|(sum, more)| *sum = sum.wrapping_add(more));
        self.edges.absorb(other.edges, EdgeSums::absorb);
        other.extras.into_iter().for_each(|(method, extras)| self.extras.entry(method).or_default().absorb(&extras));
        self.paths.absorb(other.paths);
        self.threads.extend(other.threads);
    }

    pub fn into_measurements(self, selection: &Selection) -> Measurements {
        let edge = |((caller, callee), sums): (Pair, _)| Edge {
            caller: caller.map(MethodIndex::get),
            callee: callee.get(),
            sums,
            sampled: Sampled::default(),
        };
        let edges = self.edges.into_sorted().map(edge).collect();
        let timeline: Vec<_> = self.slots.iter().map(|slot| slot.sums).collect();
        Measurements {
            methods: timeline.clone(),
            timeline,
            off_timeline: HashMap::default(),
            untraced: Default::default(),
            sample_variance: 0.0,
            self_cpu_ns: (self.plan.clocks == Clocks::Dual).then_some(self.self_cpu_ns),
            extras: self.extras,
            edges,
            paths: self.paths,
            threads: self.threads.iter().map(|thread| selection.thread(*thread).id).collect(),
        }
    }
}

impl CallSink for MeasuringFold<'_> {
    #[inline(always)]
    fn enter(&mut self, call: &Call) {
        let start_ns = self.advance(call.entered);
        let method = self.plan.rename[call.method.get()].0;
        let slot = &mut self.slots[method as usize];
        slot.open += 1;
        if slot.role != Role::Plain {
            self.open[slot.role as usize] += 1;
        }
        self.stack.push(Frame {
            method,
            start_ns,
            calls_before: self.calls,
            queries_before: self.queries,
            method_ns_before: slot.sums.total_ns,
            method_calls_before: slot.all_calls,
            ..Frame::default()
        });
    }

    #[inline(always)]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let now = self.advance(exit.at);
        let own_ns = self.close(now, 1);
        if exit.unwind {
            self.note_unwind(call.method, own_ns);
        }
        if exit.partial {
            callreel_model::hint::cold_path();
            self.extras.entry(self.plan.rename[call.method.get()].get()).or_default().partial += 1;
        }
    }
}

impl Fold for MeasuringFold<'_> {
    /// It finds that time among the stalls.
    const SKIPS_IDLE_TIME: bool = false;

    fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
        self.stalls = self.plan.stalls.of(thread);
        self.quiet_until_ns = u64::MAX;
        self.counts_cpu = false;
        self.unwound_to = None;
    }

    fn resume(&mut self, at: Times) {
        let now = at.main_ns(self.plan.clocks);
        self.stack.iter_mut().for_each(|frame| frame.start_ns = now);
        self.latest = at;
        self.counts_cpu = self.plan.clocks == Clocks::Dual;
        self.look_ahead(now);
    }

    fn suspend(&mut self, at: Times) {
        self.advance(at);
    }

    fn leave(&mut self, _: &Call) {
        self.close(self.latest.main_ns(self.plan.clocks), 0);
    }
}

impl MethodSums {
    fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.total_ns = self.total_ns.wrapping_add(other.total_ns);
        self.self_ns = self.self_ns.wrapping_add(other.self_ns);
        self.total_squares += other.total_squares;
        self.self_squares += other.self_squares;
    }
}

impl EdgeSums {
    #[inline(always)]
    fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.total_ns = self.total_ns.wrapping_add(other.total_ns);
        self.all_calls += other.all_calls;
        self.queries += other.queries;
    }
}

impl Extras {
    fn absorb(&mut self, other: &Self) {
        self.stalled.absorb(&other.stalled);
        self.unwinds = self.unwinds.saturating_add(other.unwinds);
        self.partial = self.partial.saturating_add(other.partial);
        self.throws += other.throws;
        self.unwound_ns = self.unwound_ns.wrapping_add(other.unwound_ns);
        self.initialiser_ns = self.initialiser_ns.wrapping_add(other.initialiser_ns);
    }
}
