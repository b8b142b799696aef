//! The beginning and the end of a hooked call.

use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Scope};

use super::sites::{self};
use super::values_of_call::{Arguments, Ending};
use super::{http, jdbc, tasks, test, watch};
use crate::calls::CallProbes;
use crate::hand_offs::{self, Key};
use crate::jvm::CurrentThread;
use crate::labels::libraries::{HttpStep, JdbcStep, Role};
use crate::scopes::{Open, Purpose, Scopes};

/// Only a watched method's recursion goes deeper.
const MOST_OPEN: usize = 256;

/// Returns the token for its end, if that is of interest.
#[inline]
pub fn begin(probes: &CallProbes, thread: CurrentThread, number: u32, arguments: &Arguments<'_>) -> Option<u64> {
    let site = sites::get(number).filter(|site| site.is_current())?;
    if let (Some(Role::Task(step)), None) = (site.role, &site.watch) {
        return tasks::begin(step, probes, thread, arguments);
    }
    let rules = site.watch.as_ref().map(|watch| watch::rules_at_entry(site, watch, arguments)).unwrap_or_default();
    if site.role == Some(Role::Jdbc(JdbcStep::Close)) {
        jdbc::close(site, arguments);
    }
    let role = site.role.filter(|role| *role != Role::Jdbc(JdbcStep::Close));
    if rules.is_empty() && role.is_none() {
        return None;
    }
    let only_amends = rules.is_empty()
        && matches!(role, Some(Role::Http(step)) if !matches!(step, HttpStep::Serve | HttpStep::Complete));
    let jni = arguments.objects.jni;
    let tid = thread.tid();
    let joining = (!only_amends).then_some(site.method);
    probes.threads.with_scopes(probes, jni, thread, joining, |recorder, scopes| {
        // No hook sees an exception that leaves a constructor through its super call.
        if scopes.open.len() >= MOST_OPEN && scopes.open.last().is_some_and(is_constructor) {
            close_innermost(probes, recorder, scopes, None);
        }
        let token = scopes.last_token + 1;
        let before = scopes.open.len();
        let labelled = match role {
            Some(Role::Http(step)) => http::begin(step, site, arguments, recorder, scopes),
            Some(Role::Jdbc(step)) => jdbc::begin(step, site, arguments, recorder, scopes),
            Some(Role::Test(framework)) => test::begin(framework, site, arguments, recorder, scopes),
            Some(Role::Task(_)) | None => None,
        };
        scopes.open.extend(labelled.map(|(purpose, is_attached)| Open { token, site: number, is_attached, purpose }));
        if let Some(watch) = site.watch.as_ref().filter(|_| !rules.is_empty()) {
            let call = watch::begin(site, watch, rules, arguments, recorder, scopes.open.len() < MOST_OPEN);
            scopes.open.extend(call.map(|call| Open {
                token,
                site: number,
                is_attached: call.arguments.is_some(),
                purpose: Purpose::Watch(call),
            }));
        }
        scopes.last_token = token;
        if scopes.open.len() > before && site.watch.as_ref().is_some_and(|watch| watch.line.is_some()) {
            let ending = Ending { objects: arguments.objects, threw: false, bits: 0, object: None };
            close_innermost(probes, recorder, scopes, Some((tid, &ending)));
        }
        (scopes.open.len() > before).then_some(token)
    })?
}

pub fn end(probes: &CallProbes, thread: CurrentThread, token: u64, ending: &Ending<'_>) {
    let tid = thread.tid();
    probes.threads.with_scopes(probes, ending.objects.jni, thread, None, |recorder, scopes| {
        while let Some(innermost) = scopes.open.last().map(|open| open.token).filter(|innermost| *innermost >= token) {
            close_innermost(probes, recorder, scopes, (innermost == token).then_some((tid, ending)));
        }
    });
}

fn is_constructor(open: &Open) -> bool {
    matches!(open.purpose, Purpose::Watch(_))
        && sites::get(open.site).and_then(|site| site.watch.as_ref()).is_some_and(|watch| watch.method.name == "<init>")
}

/// `seen` has the thread's id, and is `None` for a call whose end no hook has seen.
fn close_innermost(
    probes: &CallProbes,
    recorder: &mut ThreadRecorder,
    scopes: &mut Scopes,
    seen: Option<(u64, &Ending<'_>)>,
) -> Option<()> {
    let Open { site, is_attached, purpose, .. } = scopes.open.pop()?;
    if let Purpose::Task(task) = &purpose {
        matches!(task.key, Key::Stage(_)).then(|| hand_offs::take(task.key));
        return is_attached.then(|| recorder.attach(Attachment::Finish));
    }
    let site = sites::get(site)?;
    let ending = seen.map(|(_, ending)| ending);
    let label = match purpose {
        Purpose::Request(request) => Some(http::end(request, scopes)),
        Purpose::Test(test) => Some(test.end()),
        Purpose::Task(_) => None,
        Purpose::Getter(step) => return http::see_result(step, site, ending?, recorder, scopes),
        Purpose::Jdbc(call) => jdbc::end(call, site, ending),
        Purpose::Watch(call) => return watch::end(probes, site, call, seen, recorder, scopes),
    };
    let label = label.map(|mut label| {
        label.threw = ending.is_none_or(|ending| ending.threw);
        label.partial = ending.is_none();
        Scope::Label(label)
    });
    is_attached.then(|| recorder.attach(Attachment::End(label)))
}
