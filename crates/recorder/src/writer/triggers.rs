//! Decides for which calls the ring is saved: those that have ended and meet a rule, and those that seem to hang.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use callreel_model::note::{Span, Trigger};
use callreel_model::{MethodId, ThreadId};

use super::timeline::Timeline;
use crate::job::Triggered;
use crate::shared::Shared;

#[derive(Default)]
pub struct Triggers {
    saved: u32,
    /// When a file was last saved for a call that still ran. It shows every call that was overdue by then.
    saved_running_at_ns: Option<u64>,
    /// The thread and the start of the call of the latest file, if it still ran.
    unfinished: Option<(ThreadId, u64)>,
}

impl Triggers {
    pub fn of_ended(shared: &Shared, call: &Triggered, span: Span) -> Option<Trigger> {
        let mut own_rules = shared.plan.rules_in(shared.learning.rules(call.method));
        let rule = match call.rule {
            Some(number) => shared.plan.rules().get(number),
            None => own_rules.find(|rule| rule.condition.is_met(span.duration_ns, call.threw)),
        };
        let method = MethodId(call.method.into());
        Some(Trigger {
            rule: rule?.text.clone(),
            thread: call.thread,
            method,
            span,
            threw: call.threw,
            is_running: false,
        })
    }

    /// The oldest open call that is past its limit by `patience_ns`, and that no file shows as such.
    pub fn of_running(
        &self,
        shared: &Shared,
        threads: &BTreeMap<ThreadId, Timeline>,
        at_ns: u64,
        patience_ns: u64,
    ) -> Option<Trigger> {
        if shared.plan.rules().is_empty() || !shared.options.clocks.has_wall() {
            return None;
        }
        let calls = threads.iter().flat_map(|(thread, timeline)| timeline.running_calls().map(|call| (*thread, call)));
        let overdue = calls.filter_map(|(thread, (method, entered))| {
            let rule_met_at = |ns: u64| {
                let mut rules = shared.plan.rules_in(shared.learning.rules(method));
                rules.find(|rule| rule.condition.is_met(ns.saturating_sub(entered.wall_ns), false))
            };
            let rule = rule_met_at(at_ns.saturating_sub(patience_ns))?;
            let span = Span::between(entered.wall_ns, at_ns);
            let method = MethodId(method.into());
            let is_new = self.saved_running_at_ns.and_then(rule_met_at).is_none();
            is_new.then(|| Trigger { rule: rule.text.clone(), thread, method, span, threw: false, is_running: true })
        });
        overdue.min_by_key(|trigger| trigger.span.start_ns)
    }

    /// Whether its file replaces the latest one. `None` if no more may be saved.
    pub fn admit(&mut self, shared: &Shared, trigger: &Trigger) -> Option<bool> {
        let most = shared.plan.triggers.as_ref()?.most;
        let call = (trigger.thread, trigger.span.start_ns);
        let replaces_last = self.unfinished == Some(call);
        if !replaces_last && self.saved == most {
            return None;
        }
        self.saved += u32::from(!replaces_last);
        self.unfinished = trigger.is_running.then_some(call);
        if trigger.is_running {
            self.saved_running_at_ns = Some(trigger.span.end_ns());
        }
        shared.are_triggers_spent.store(self.saved == most && !trigger.is_running, Relaxed);
        Some(replaces_last)
    }
}
