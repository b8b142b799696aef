//! The calls of Kotlin `suspend` functions that were suspended, each joined from its stretches on any threads.

mod stretches;

use callreel_model::note::{AnnotationKind, Span};
use callreel_model::{CallId, Exit, MethodIndex, ThreadIndex, Times};
use callreel_source::{SourceError, Trace};
use foldhash::HashMap;

use stretches::Role;
pub use stretches::Stretch;

#[derive(Debug)]
pub struct SuspendedCall {
    /// In order. The first is the call as the timeline has it.
    pub stretches: Vec<Stretch>,
    /// Its CPU time goes on from that of the first stretch.
    pub exit: Exit,
    /// The call that awaited it.
    caller: Option<usize>,
}

/// The time after one of a call's stretches.
pub struct Gap<'a> {
    pub span: Span,
    /// It fills the start of the gap.
    pub callee: Option<&'a SuspendedCall>,
    /// The rest.
    pub own_ns: u64,
}

#[derive(Default)]
pub struct SuspendedCalls {
    calls: Vec<SuspendedCall>,
    by_first_stretch: HashMap<(ThreadIndex, CallId), usize>,
}

/// Each method that stands for later stretches, with the method whose they are. Both are the trace's.
pub(crate) fn resumed_methods(trace: &Trace) -> Vec<(MethodIndex, MethodIndex)> {
    let all = || trace.methods().zip((0..).map(MethodIndex));
    let resumed: Vec<_> = all().filter_map(|(method, index)| Some((method.before_resuming()?, index))).collect();
    let by_names: HashMap<_, _> =
        resumed.iter().map(|(it, index)| ((&it.class, &it.name, &it.signature), *index)).collect();
    all().filter_map(|(it, index)| Some((*by_names.get(&(&it.class, &it.name, &it.signature))?, index))).collect()
}

impl SuspendedCall {
    pub fn first(&self) -> &Stretch {
        &self.stretches[0]
    }

    pub fn took(&self) -> Times {
        self.exit.at.since(self.first().call.entered)
    }
}

impl SuspendedCalls {
    /// Takes a pass over the threads that have suspensions.
    pub(crate) fn of(trace: &Trace) -> Result<Self, SourceError> {
        if !trace.has_annotations(AnnotationKind::Suspension) || !trace.facts().clocks.has_wall() {
            return Ok(Self::default());
        }
        let role = |passes_on| if passes_on { Role::PassesOn } else { Role::Plain };
        let mut roles: Vec<_> = trace.methods().map(|method| role(method.may_pass_on_suspension())).collect();
        for (later, first) in resumed_methods(trace) {
            roles[later.get()] = Role::Resumed(first);
            roles[first.get()] = Role::PassesOn;
        }
        let mut found = Vec::new();
        for thread in
            trace.annotated_threads(AnnotationKind::Suspension).flatten().filter_map(|id| trace.thread_index(id))
        {
            stretches::find(trace, &roles, thread, &mut found)?;
        }
        let mut all = Self::join(&found, &roles);
        all.find_ends(trace);
        Ok(all)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &SuspendedCall> {
        self.calls.iter()
    }

    /// By the thread and the id of its first stretch.
    pub fn get(&self, thread: ThreadIndex, id: CallId) -> Option<&SuspendedCall> {
        self.by_first_stretch.get(&(thread, id)).map(|position| &self.calls[*position])
    }

    /// One for each stretch that ended in a suspension.
    pub fn gaps<'a>(&'a self, call: &'a SuspendedCall) -> impl Iterator<Item = Gap<'a>> {
        let ends = call.stretches[1..].iter().map(|next| next.call.entered.wall_ns).chain([call.exit.at.wall_ns]);
        call.stretches.iter().zip(ends).filter(|(stretch, _)| stretch.suspends).map(|(stretch, end_ns)| {
            let span = Span::between(stretch.exit.at.wall_ns, end_ns);
            // A coroutine that it merely started may outlast the gap.
            let callee = stretch.callee.map(|callee| &self.calls[callee]).filter(|it| it.exit.at.wall_ns <= end_ns);
            let own_ns = span.end_ns().saturating_sub(callee.map_or(0, |it| it.exit.at.wall_ns).max(span.start_ns));
            Gap { span, callee, own_ns }
        })
    }

    /// Whether it was awaited, directly or not, by another call of its method.
    pub(crate) fn is_recursive(&self, call: &SuspendedCall) -> bool {
        let caller = |call: &SuspendedCall| call.caller.map(|caller| &self.calls[caller]);
        std::iter::successors(caller(call), |it| caller(it))
            .any(|it| it.first().call.method == call.first().call.method)
    }

    /// A call whose first stretch the timeline lacks is left out.
    fn join(found: &[Stretch], roles: &[Role]) -> Self {
        let mut order: Vec<_> = (0..found.len()).collect();
        // A caller is found after its callees.
        order.sort_by_key(|position| (found[*position].call.entered.wall_ns, std::cmp::Reverse(*position)));
        let mut all = Self::default();
        let mut open = HashMap::default();
        let mut call_of = vec![None; found.len()];
        for position in order {
            let stretch = found[position];
            let (method, call) = match roles[stretch.call.method.get()] {
                Role::Resumed(first) => (first, open.remove(&(first, stretch.continuation))),
                Role::Plain | Role::PassesOn => {
                    all.by_first_stretch.insert((stretch.thread, stretch.call.id), all.calls.len());
                    all.calls.push(SuspendedCall { stretches: Vec::new(), exit: stretch.exit, caller: None });
                    (stretch.call.method, Some(all.calls.len() - 1))
                }
            };
            let Some(call) = call else { continue };
            all.calls[call].stretches.push(stretch);
            call_of[position] = Some(call);
            if stretch.suspends && stretch.continuation.is_some() {
                open.insert((method, stretch.continuation), call);
            }
        }
        for caller in 0..all.calls.len() {
            for number in 0..all.calls[caller].stretches.len() {
                let callee = &mut all.calls[caller].stretches[number].callee;
                *callee = callee.and_then(|stretch| call_of[stretch]).filter(|callee| *callee > caller);
                if let Some(callee) = *callee {
                    all.calls[callee].caller = Some(caller);
                }
            }
        }
        all
    }

    /// A call without a state ends with its callee, or else when its caller goes on.
    fn find_ends(&mut self, trace: &Trace) {
        let notes = trace.notes();
        let mut counted = HashMap::<_, Vec<_>>::default();
        for counting in notes.countings.iter().filter(|counting| counting.is_counted) {
            counted.entry(trace.method_index(counting.method)).or_default().push(counting.at_ns);
        }
        let end_ns = trace.facts().duration_ns;
        // Callees come after their callers.
        for position in (0..self.calls.len()).rev() {
            let call = &self.calls[position];
            let (first, last) = (call.first(), &call.stretches[call.stretches.len() - 1]);
            let since_ns = last.exit.at.wall_ns;
            let unseen = || {
                let counted = counted.get(&Some(first.call.method)).into_iter().flatten().copied();
                let stops = counted.chain(notes.paused.iter().map(|pause| pause.start_ns));
                let wall_ns = stops.filter(|ns| *ns >= first.call.entered.wall_ns).fold(end_ns, u64::min);
                Exit { at: Times { wall_ns, cpu_ns: 0 }, unwind: false, partial: true }
            };
            let exit = match (last.suspends, last.continuation) {
                (false, _) => last.exit,
                (true, Some(_)) => unseen(),
                (true, None) => last
                    .callee
                    .map(|callee| self.calls[callee].exit)
                    .or(self.resumption_of_caller(position))
                    .unwrap_or_else(unseen),
            };
            let cpu_ns = call
                .stretches
                .iter()
                .map(|it| it.exit.at.since(it.call.entered).cpu_ns)
                .fold(first.call.entered.cpu_ns, u64::wrapping_add);
            let at = Times { wall_ns: exit.at.wall_ns.max(since_ns), cpu_ns };
            self.calls[position].exit = Exit { at, partial: exit.partial || first.exit.partial, ..exit };
        }
    }

    fn resumption_of_caller(&self, mut position: usize) -> Option<Exit> {
        loop {
            let caller = self.calls[position].caller?;
            let stretches = &self.calls[caller].stretches;
            if stretches[0].continuation.is_some() {
                let next = stretches.iter().skip_while(|stretch| stretch.callee != Some(position)).nth(1)?;
                return Some(Exit { at: next.call.entered, ..Exit::default() });
            }
            position = caller;
        }
    }
}
