//! Divides each stack's calls and time among the labels under which they occurred.
//!
//! A traced call's part is exact. The stacks that only samples show beneath it are divided in the same proportion.

use std::sync::Arc;

use callreel_analysis::{Event, Joiner, MethodTable, PathTree, Selection};
use callreel_model::ThreadIndex;
use callreel_model::note::{AnnotationKind, LabelKind};
use callreel_model::{MethodIndex, Times};
use callreel_source::Progress;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::stacks::Stack;
use crate::error::Result;

/// Beyond these, calls go without their labels.
const MOST_PATHS: usize = 2_000_000;
const MOST_CONTEXTS: usize = 100_000;
const ROOT: usize = 0;

/// The labels that hold for a call, outermost first.
pub(super) type Context = Vec<(LabelKind, Arc<str>)>;

#[derive(Clone, Copy, Default)]
pub(super) struct Part {
    pub calls: u64,
    pub exclusive: Times,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Thread(Option<String>),
    Call(MethodIndex),
}

pub(super) struct Labelled {
    by_thread: bool,
    methods: MethodTable,
    contexts: IndexSet<Context>,
    /// Each path's parts, by context.
    paths: PathTree<(usize, Step), Vec<(usize, Part)>>,
    parts: HashMap<(usize, usize), usize>,
}

struct OpenCall {
    path: Option<usize>,
    context: Option<usize>,
    callees: Times,
}

impl Labelled {
    pub fn new(by_thread: bool) -> Self {
        let paths = PathTree::with_root(Vec::new(), MOST_PATHS);
        Self { by_thread, methods: MethodTable::default(), contexts: IndexSet::new(), paths, parts: HashMap::default() }
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result {
        if !selection.trace().has_annotations(AnnotationKind::Label) || selection.filters().compensate {
            return Ok(());
        }
        let methods: Vec<_> = selection.methods().iter().map(|method| self.methods.intern(method)).collect();
        let mut walk = selection.walk();
        let mut current: Option<(ThreadIndex, Joiner, Option<usize>)> = None;
        let mut open = Vec::<OpenCall>::new();
        let mut context = (Context::new(), None);
        progress.begin("labelling", selection.work());
        while let Some(batch) = walk.next_batch()? {
            let thread = selection.thread(batch.thread);
            let (_, joiner, root) = match current.take().filter(|(index, ..)| *index == batch.thread) {
                Some(same) => current.insert(same),
                None => {
                    let root = self.paths.child_within_limit(
                        (ROOT, Step::Thread(self.by_thread.then(|| thread.name.clone()))),
                        Vec::new,
                    );
                    current.insert((batch.thread, Joiner::new(selection, thread.id, 0)?, root))
                }
            };
            for event in batch.events {
                match event {
                    Event::Enter(call) => {
                        joiner.enter(call)?;
                        let labels = || joiner.labels().map(|label| (label.kind, &label.text));
                        if !labels().eq(context.0.iter().map(|(kind, text)| (*kind, text))) {
                            let labels: Context = labels().map(|(kind, text)| (kind, text.clone())).collect();
                            context = (labels.clone(), self.context(labels));
                        }
                        let caller = open.last().map_or(*root, |caller| caller.path);
                        let step = Step::Call(methods[call.method.get()]);
                        let path = caller.and_then(|caller| self.paths.child_within_limit((caller, step), Vec::new));
                        open.push(OpenCall { path, context: context.1, callees: Times::default() });
                    }
                    Event::Exit(call, exit) => {
                        let took = exit.at.since(call.entered);
                        if let Some(OpenCall { path: Some(path), context: Some(context), callees }) = open.pop() {
                            self.add_call(path, context, took.since(callees));
                        }
                        if let Some(caller) = open.last_mut() {
                            caller.callees = caller.callees.plus(took);
                        }
                    }
                }
            }
            progress.advance(batch.work);
        }
        Ok(())
    }

    fn context(&mut self, labels: Context) -> Option<usize> {
        let has_room = !labels.is_empty() && self.contexts.len() < MOST_CONTEXTS;
        self.contexts.get_index_of(&labels).or_else(|| has_room.then(|| self.contexts.insert_full(labels).0))
    }

    fn add_call(&mut self, path: usize, context: usize, exclusive: Times) {
        let parts = &mut self.paths[path];
        let position = *self.parts.entry((path, context)).or_insert_with(|| {
            parts.push((context, Part::default()));
            parts.len() - 1
        });
        let (_, part) = &mut parts[position];
        *part = Part { calls: part.calls + 1, exclusive: part.exclusive.plus(exclusive) };
    }

    /// For each stack, its parts that have labels. The rest of its figures has none.
    pub fn divide(&self, stacks: &[Stack], methods: &MethodTable) -> Vec<Vec<(&Context, Part)>> {
        // For each stack: its own path, and the nearest stack at or above it that has one.
        let mut places = Vec::<(Option<usize>, Option<usize>)>::new();
        let mut hosted = vec![Times::default(); stacks.len()];
        for (position, stack) in stacks.iter().enumerate() {
            let root = || (self.paths.find(&(ROOT, Step::Thread(stack.thread.map(str::to_owned)))), None);
            let (caller, callers_host) = stack.caller.map_or_else(root, |caller| places[caller]);
            let path = caller.zip(self.methods.find(&methods[stack.method]));
            let path = path.and_then(|(caller, method)| self.paths.find(&(caller, Step::Call(method))));
            let host = path.filter(|_| stack.calls > 0).map(|_| position).or(callers_host);
            places.push((path.filter(|_| stack.calls > 0), host));
            if let Some(host) = host {
                hosted[host] = hosted[host].plus(stack.exclusive);
            }
        }
        let parts_of = |(position, stack): (usize, &Stack)| {
            let Some((host, path)) = places[position].1.and_then(|host| Some((host, places[host].0?))) else {
                return Vec::new();
            };
            let parts = &self.paths[path];
            let labelled = parts.iter().map(|(_, part)| part.exclusive).fold(Times::default(), Times::plus);
            let share = |part: &Part, ns: fn(Times) -> u64| {
                let whole = ns(hosted[host]).max(ns(labelled)).max(1);
                (u128::from(ns(stack.exclusive)) * u128::from(ns(part.exclusive)) / u128::from(whole)) as u64
            };
            let divided = |(context, part): &(usize, Part)| {
                let exclusive = Times { wall_ns: share(part, |it| it.wall_ns), cpu_ns: share(part, |it| it.cpu_ns) };
                (&self.contexts[*context], Part { calls: if host == position { part.calls } else { 0 }, exclusive })
            };
            parts.iter().map(divided).collect()
        };
        stacks.iter().enumerate().map(parts_of).collect()
    }
}
