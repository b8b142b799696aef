//! The hooked calls that are open on one thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use callreel_model::note::{Label, LabelKind, TaskKind};
use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Inherited, Scope};

use crate::hand_offs::{HandOff, Key};
use crate::labels::libraries::{HttpStep, JdbcStep};
use crate::labels::sql::Dialect;
use crate::labels::statements::Statement;

/// A thread that has waited so often since its request ended is taken for a background thread.
const MOST_LATE_WAITS: u8 = 3;

static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Scopes {
    /// Outermost first. A call that has a label and is watched has two.
    pub open: Vec<Open>,
    /// It only grows, so that a call from before a pause cannot end another.
    pub last_token: u64,
    /// The identity, the text and the number of the thread's latest request, which its error page shares.
    pub last_request: Option<(i32, Arc<str>, u64)>,
    /// It is a pool's worker, and has no task.
    pub is_between_tasks: bool,
}

pub struct Open {
    pub token: u64,
    pub site: u32,
    /// Whether the recorder knows of it.
    pub is_attached: bool,
    pub purpose: Purpose,
}

pub enum Purpose {
    Request(OpenRequest),
    /// Its result is a part of the request.
    Getter(HttpStep),
    Jdbc(JdbcCall),
    Watch(WatchedCall),
    Test(OpenLabel),
    Task(OpenTask),
}

/// That of a request or a test.
pub struct OpenLabel {
    pub label: Label,
    /// Made for its first task.
    inherited: Option<Arc<Inherited>>,
}

pub struct OpenTask {
    pub key: Key,
    pub kind: TaskKind,
    pub inherited: Option<Arc<Inherited>>,
    pub late_steps: u8,
    late_waits: u8,
}

pub struct OpenRequest {
    pub open: OpenLabel,
    pub identity: i32,
    pub method: Option<String>,
    /// Free of the program's data.
    pub path: Option<String>,
    pub is_text_final: bool,
}

/// The outermost of the calls by which pools and proxies pass one step on to the driver.
pub struct JdbcCall {
    pub step: JdbcStep,
    /// With whether it is cut.
    pub sql: Option<(String, bool)>,
    pub dialect: Dialect,
    pub statement: Option<Arc<Statement>>,
    /// Only for an execution.
    pub label: Option<Label>,
    pub lacks_text: bool,
}

pub struct WatchedCall {
    /// The rules that it may still meet.
    pub rules: Vec<OpenRule>,
    /// As JSON, if it is or may be captured.
    pub arguments: Option<Arc<str>>,
    /// The limit on captures has counted it.
    pub is_admitted: bool,
    pub start_ns: u64,
}

#[derive(Clone, Copy)]
pub struct OpenRule {
    pub position: usize,
    /// A bit for each comparison that held at entry.
    pub held: u32,
    /// Its condition holds whatever the result is.
    pub is_met: bool,
}

/// For a new request or test.
pub fn next_number() -> u64 {
    LAST_NUMBER.fetch_add(1, Relaxed) + 1
}

pub fn last_number() -> u64 {
    LAST_NUMBER.load(Relaxed)
}

impl OpenLabel {
    pub fn new(label: Label) -> Self {
        Self { label, inherited: None }
    }

    /// Gives its text to the tasks that it has handed over so far, and to all later ones.
    pub fn settle_text(&self) {
        if let Some(inherited) = &self.inherited {
            inherited.final_text.get_or_init(|| self.label.text.clone());
        }
    }

    pub fn end(self) -> Label {
        self.settle_text();
        self.inherited.inspect(|inherited| inherited.is_over.store(true, Relaxed));
        self.label
    }
}

impl OpenTask {
    pub fn is_late(&self) -> bool {
        self.inherited.as_ref().is_none_or(|inherited| inherited.is_over.load(Relaxed))
    }
}

impl Purpose {
    fn label(&self) -> Option<&Label> {
        match self {
            Self::Request(OpenRequest { open, .. }) | Self::Test(open) => Some(&open.label),
            Self::Jdbc(call) => call.label.as_ref(),
            _ => None,
        }
    }

    pub fn task(&self) -> Option<&OpenTask> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }
}

impl Scopes {
    /// Where those begin whose labels hold. A task has nothing to do with what its thread was doing before.
    fn first_in_force(&self) -> usize {
        let hides =
            |open: &Open| open.purpose.task().is_some() || open.purpose.label().is_some_and(|it| it.hides_outer);
        self.open.iter().rposition(hides).unwrap_or(0)
    }

    /// Each one's kind, text and number, outermost first.
    pub fn labels(&self) -> impl Iterator<Item = (LabelKind, &Arc<str>, u64)> {
        let in_force = &self.open[self.first_in_force()..];
        let innermost = in_force.first().and_then(|open| open.purpose.task()?.inherited.as_deref());
        let inherited = innermost.and_then(|it| it.outer.as_deref()).into_iter().chain(innermost);
        let own = in_force.iter().filter_map(|open| open.purpose.label());
        inherited.map(|it| (it.kind, it.text(), it.number)).chain(own.map(|it| (it.kind, &it.text, it.number)))
    }

    /// What a task inherits if it is handed over now, and the task that does so if it has no label of its own.
    pub fn legacy(&mut self) -> (Option<Arc<Inherited>>, Option<&OpenTask>) {
        let first = self.first_in_force();
        let mut legacy = (None, None);
        for open in &mut self.open[first..] {
            match &mut open.purpose {
                Purpose::Task(task) => legacy = (task.inherited.clone(), Some(&*task)),
                Purpose::Request(OpenRequest { open, .. }) | Purpose::Test(open) => {
                    let Label { kind, number, ref text, .. } = open.label;
                    let outer = legacy.0.filter(|outer: &Arc<Inherited>| outer.outer.is_none());
                    let new = || Inherited {
                        kind,
                        number,
                        first_text: text.clone(),
                        final_text: OnceLock::new(),
                        outer,
                        is_over: AtomicBool::new(false),
                    };
                    legacy = (Some(open.inherited.get_or_insert_with(|| Arc::new(new())).clone()), None);
                }
                _ => {}
            }
        }
        legacy
    }

    /// Returns its token. A task that runs where it was handed over, under the same labels, is merely a call.
    pub fn begin_task(&mut self, key: Key, hand_off: HandOff, recorder: &mut ThreadRecorder) -> u64 {
        let HandOff { task, inherited, late_steps, is_followed } = hand_off;
        let number = self.labels().map(|(.., number)| number).filter(|number| *number != 0).last().unwrap_or(0);
        let is_attached = number != task.number || is_followed && task.origin != recorder.thread();
        if is_attached {
            let hides_outer = self.labels().next().is_some();
            recorder.attach(Attachment::Begin(Some(Scope::Task { task, inherited: inherited.clone(), hides_outer })));
        }
        self.last_token += 1;
        let purpose = Purpose::Task(OpenTask { key, kind: task.kind, inherited, late_steps, late_waits: 0 });
        self.open.push(Open { token: self.last_token, site: 0, is_attached, purpose });
        self.last_token
    }

    /// The task that is all that is open, if it may turn out to be a loop that serves others.
    pub fn lone_task(&self) -> Option<&OpenTask> {
        let [only] = &self.open[..] else { return None };
        only.purpose
            .task()
            .filter(|task| task.kind == TaskKind::Thread || task.kind == TaskKind::Pool && task.is_late())
    }

    /// Such a loop belongs to no request, so nothing is written of it.
    pub fn disown_lone_task(&mut self, recorder: &mut ThreadRecorder) {
        if self.lone_task().is_some() && self.open.pop().is_some_and(|open| open.is_attached) {
            recorder.attach(Attachment::End(None));
        }
    }

    /// Counts a wait that is neither for a lock nor for I/O, and says whether the thread is a background thread.
    pub fn rests_too_often(&mut self) -> bool {
        let [Open { purpose: Purpose::Task(task), .. }] = &mut self.open[..] else { return false };
        let is_late = task.kind == TaskKind::Thread && task.inherited.is_some() && task.is_late();
        task.late_waits = task.late_waits.saturating_add(is_late.into());
        task.late_waits > MOST_LATE_WAITS
    }

    /// Ends the innermost scope if it is that task.
    pub fn end_task(&mut self, is_it: impl Fn(Key) -> bool, recorder: &mut ThreadRecorder) {
        let ended = self.open.pop_if(|open| open.purpose.task().is_some_and(|task| is_it(task.key)));
        if ended.is_some_and(|open| open.is_attached) {
            recorder.attach(Attachment::Finish);
        }
    }

    /// The innermost in force that `pick` takes, with the number of attached ones around it.
    pub fn find<T>(&mut self, pick: impl Fn(&mut Purpose) -> Option<&mut T>) -> Option<(usize, &mut T)> {
        let first = self.first_in_force();
        let position = first + self.open[first..].iter_mut().rposition(|open| pick(&mut open.purpose).is_some())?;
        let depth = self.open[..position].iter().filter(|open| open.is_attached).count();
        Some((depth, pick(&mut self.open[position].purpose)?))
    }
}
