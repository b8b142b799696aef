//! One recording's rules that need a call's values, and what has come of them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callreel_control::{Comparison, Condition, RecordOptions, TriggerKind, Watched, WatchedCall, WatchedCalls};

use callreel_recorder::raw::lock;

use crate::limiter::Limiter;
use crate::values::paths::Classes;

const CAPTURES_PER_SECOND: u32 = 1_000;
/// So many may come at once after a quiet time. It also bounds those that wait for `callreel watch`.
const BURST: usize = 10_000;

pub struct Watching {
    pub rules: Vec<Arc<Rule>>,
    pub depth: u32,
    pub hands_over_calls: bool,
    pub captures: Limiter,
    /// For copies of arguments that are dropped unless the result meets a condition.
    pub early_copies: Limiter,
    pub classes: Classes,
    /// How many methods have got hooks for it.
    pub methods: AtomicU64,
    skipped_since_capture: AtomicU64,
    skipped: AtomicU64,
    waiting: Mutex<Vec<WatchedCall>>,
}

pub struct Rule {
    /// As it was given, with its flag.
    text: String,
    pub target: Watched,
    /// For a line: whether some class has code there, and else the nearest lines that have.
    pub has_code: AtomicBool,
    pub near_lines: Mutex<BTreeSet<u32>>,
    pub condition: Option<Condition>,
    /// The call must throw an exception of this class.
    pub throws: Option<String>,
    /// The number of the trigger, or none for a capture.
    pub trigger: Option<usize>,
    /// A bit for each comparison that has had a value to compare, and for each that has had none.
    compared: AtomicU32,
    failed: AtomicU32,
    errors: Mutex<Vec<(usize, String)>>,
}

impl Watching {
    pub fn new(options: &RecordOptions) -> Self {
        let flag = if options.hands_over_calls { "" } else { "--watch " };
        let captures =
            options.watch.iter().map(|it| Rule::new(format!("{flag}'{it}'"), it.target.clone(), it.condition.clone()));
        let triggers = options.when.iter().enumerate().filter_map(|(number, trigger)| {
            let rule = Rule {
                trigger: Some(number),
                ..Rule::new(format!("--when '{trigger}'"), Watched::Calls(trigger.pattern.clone()), None)
            };
            match &trigger.kind {
                TriggerKind::If(condition) => Some(Rule { condition: Some(condition.clone()), ..rule }),
                TriggerKind::Throws(Some(class)) => Some(Rule { throws: Some(class.clone()), ..rule }),
                TriggerKind::Throws(None) | TriggerKind::Slower(_) => None,
            }
        });
        let gap = Duration::from_secs(1) / CAPTURES_PER_SECOND;
        Self {
            rules: captures.chain(triggers).map(Arc::new).collect(),
            depth: options.watch_depth,
            hands_over_calls: options.hands_over_calls,
            captures: Limiter::new(gap, BURST as u64),
            early_copies: Limiter::new(gap / 5, BURST as u64),
            classes: Classes::default(),
            methods: AtomicU64::new(0),
            skipped_since_capture: AtomicU64::new(0),
            skipped: AtomicU64::new(0),
            waiting: Mutex::default(),
        }
    }

    pub fn skip(&self) {
        self.skipped_since_capture.fetch_add(1, Relaxed);
        self.skipped.fetch_add(1, Relaxed);
    }

    pub fn take_skipped(&self) -> u64 {
        if self.skipped_since_capture.load(Relaxed) == 0 { 0 } else { self.skipped_since_capture.swap(0, Relaxed) }
    }

    pub fn hand_over(&self, call: WatchedCall) {
        let mut waiting = lock(&self.waiting);
        if waiting.len() < BURST {
            waiting.push(WatchedCall { skipped_before: self.take_skipped(), ..call });
        } else {
            self.skip();
        }
    }

    /// As many as fit one reply.
    pub fn take_calls(&self) -> WatchedCalls {
        const MOST_IN_REPLY: usize = 200;
        let mut waiting = lock(&self.waiting);
        let count = waiting.len().min(MOST_IN_REPLY);
        let calls = waiting.drain(..count).collect();
        let skipped = if waiting.is_empty() { self.take_skipped() } else { 0 };
        WatchedCalls {
            calls,
            has_more: !waiting.is_empty(),
            methods: self.methods.load(Relaxed),
            condition_errors: self.condition_errors(),
            skipped,
        }
    }

    /// A path that fits only some of the matching calls is no error.
    pub fn condition_errors(&self) -> Vec<String> {
        let of_rule = |rule: &Arc<Rule>| {
            let errors = lock(&rule.errors).clone().into_iter();
            let lasting = errors.filter(|(position, _)| rule.compared.load(Relaxed) >> position & 1 == 0);
            lasting.map(|(_, error)| format!("{}: {error}", rule.text)).collect::<Vec<_>>()
        };
        self.rules.iter().flat_map(of_rule).collect()
    }

    /// Lets go of the program's data, since sites keep this for good. Returns a sentence if captures were skipped.
    pub fn finish(&self) -> Option<String> {
        *lock(&self.waiting) = Vec::new();
        self.classes.forget();
        let skipped = Some(self.skipped.load(Relaxed)).filter(|skipped| *skipped > 0)?;
        Some(format!(
            "{skipped} calls that --watch matched have no values: it captures 10,000 at once, and then 1,000 a second. \
             Add a condition to narrow it."
        ))
    }
}

impl Rule {
    fn new(text: String, target: Watched, condition: Option<Condition>) -> Self {
        Self {
            text,
            target,
            has_code: AtomicBool::new(false),
            near_lines: Mutex::default(),
            condition,
            throws: None,
            trigger: None,
            compared: AtomicU32::new(0),
            failed: AtomicU32::new(0),
            errors: Mutex::default(),
        }
    }

    pub fn comparisons(&self) -> &[Comparison] {
        self.condition.as_ref().map_or(&[], Condition::comparisons)
    }

    #[inline]
    pub fn note_compared(&self, position: usize) {
        if self.compared.load(Relaxed) >> position & 1 == 0 {
            self.compared.fetch_or(1 << position, Relaxed);
        }
    }

    /// Only the first error of each comparison is worded.
    pub fn note_error(&self, position: usize, error: impl FnOnce() -> String) {
        let is_new = |failed: u32| failed >> position & 1 == 0;
        if is_new(self.failed.load(Relaxed)) && is_new(self.failed.fetch_or(1 << position, Relaxed)) {
            let error = error();
            lock(&self.errors).push((position, error));
        }
    }
}
