//! Captures the values of the calls that `--watch` matches, and reports those that meet a trigger's condition.

use std::sync::Arc;

use callreel_model::MethodId;
use callreel_model::note::Capture;
use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Scope};

use super::conditions;
use super::sites::{Root, Site, SiteWatch};
use super::values_of_call::{Arguments, Ending};
use crate::calls::CallProbes;
use crate::jvm::Objects;
use crate::scopes::{OpenRule, Scopes, WatchedCall};
use crate::values::paths::is_class_named;
use crate::values::{Json, MOST_REFERENCES, is_reference};

/// Those that the call may meet, as far as its arguments tell.
#[inline]
pub fn rules_at_entry(site: &Site, watch: &SiteWatch, arguments: &Arguments<'_>) -> Vec<OpenRule> {
    let mut open = Vec::new();
    if is_resumption(site, watch, arguments) {
        return open;
    }
    for (position, rule) in watch.rules.iter().enumerate() {
        let mut held = 0;
        let mut test = |comparison: usize| {
            let holds = conditions::test_at_entry(site, watch, rule, comparison, arguments);
            held |= u32::from(holds == Some(true)) << comparison;
            holds
        };
        let verdict = rule.rule.condition.as_ref().map_or(Some(true), |condition| condition.evaluate(&mut test));
        if verdict != Some(false) {
            open.push(OpenRule { position, held, is_met: verdict.is_some() });
        }
    }
    open
}

/// Kotlin goes on with a suspended call by calling its method again, with zeros for arguments.
fn is_resumption(site: &Site, watch: &SiteWatch, arguments: &Arguments<'_>) -> bool {
    let label = || arguments.object(site, site.parameters.len().checked_sub(1)?)?.integer_at("label");
    watch.takes_continuation && label().is_some_and(|label| label < 0)
}

/// The recorder is told of a call that has arguments. Without `has_room`, the thread has too many open.
pub fn begin(
    site: &Site,
    watch: &SiteWatch,
    mut rules: Vec<OpenRule>,
    arguments: &Arguments<'_>,
    recorder: &mut ThreadRecorder,
    has_room: bool,
) -> Option<WatchedCall> {
    let watching = &watch.watching;
    let captures = |open: &OpenRule| watch.rules[open.position].rule.trigger.is_none();
    let is_wanted = rules.iter().any(|open| captures(open) && open.is_met);
    let is_admitted = is_wanted && has_room && watching.captures.allows();
    if is_wanted && !is_admitted {
        watching.skip();
        rules.retain(|open| !captures(open));
    }
    if rules.is_empty() || !has_room {
        return None;
    }
    let has_objects = site.parameters.iter().any(|(type_code, _)| is_reference(*type_code));
    let copies_objects = || has_objects && (is_admitted || watching.early_copies.allows());
    let json = rules.iter().any(captures).then(|| arguments_json(site, watch, arguments, copies_objects()));
    if let Some(json) = &json {
        let is_written = is_admitted && !watching.hands_over_calls;
        recorder.attach(Attachment::Begin(is_written.then(|| Scope::Capture(capture(site, json.clone())))));
    }
    Some(WatchedCall {
        rules,
        arguments: json,
        is_admitted,
        start_ns: if watching.hands_over_calls { recorder.latest_ns() } else { 0 },
    })
}

fn capture(site: &Site, arguments: Arc<str>) -> Capture {
    let line = site.watch.as_ref().and_then(|watch| watch.line);
    Capture { line, ..Capture::new(MethodId(site.method.into()), arguments) }
}

fn arguments_json(site: &Site, watch: &SiteWatch, arguments: &Arguments<'_>, copies_objects: bool) -> Arc<str> {
    if copies_objects || arguments.more_primitives.is_some() {
        arguments.objects.jni.expect_references(MOST_REFERENCES);
    }
    let mut json = Json::default();
    json.raw("[");
    for (position, ((_, is_secret), (type_code, _))) in watch.names.iter().zip(&site.parameters).enumerate() {
        json.raw(&watch.openings[position]);
        if *is_secret {
            json.redacted();
        } else {
            let is_copied = copies_objects || !is_reference(*type_code);
            json.value(is_copied.then(|| arguments.get(site, position)).flatten(), watch.watching.depth);
        }
        json.raw("}");
    }
    json.raw("]");
    json.finish().into()
}

/// `seen` has the thread's id, and is `None` for a call whose end no hook has seen.
pub fn end(
    probes: &CallProbes,
    site: &Site,
    mut call: WatchedCall,
    seen: Option<(u64, &Ending<'_>)>,
    recorder: &mut ThreadRecorder,
    scopes: &Scopes,
) -> Option<()> {
    let watch = site.watch.as_ref()?;
    let watching = &watch.watching;
    let ending = seen.map(|(_, ending)| ending);
    call.rules.retain(|open| ending.is_some_and(|ending| is_met(site, watch, *open, ending)));
    let mut triggers = call.rules.iter().map(|open| watch.rules[open.position].rule.trigger);
    if let Some(arguments) = call.arguments {
        let is_wanted = triggers.clone().any(|trigger| trigger.is_none());
        let is_admitted = call.is_admitted || is_wanted && watching.captures.allows();
        if is_wanted && !is_admitted {
            watching.skip();
        }
        let capture = is_admitted.then(|| with_outcome(capture(site, arguments), site, watch, ending));
        if watching.hands_over_calls {
            recorder.attach(Attachment::End(None));
            let (capture, (tid, ending)) = capture.zip(seen)?;
            let times = [call.start_ns, recorder.latest_ns()];
            watching.hand_over(for_command_line(
                watch,
                capture,
                times,
                thread_name(probes, ending.objects, tid)?,
                scopes,
            ));
        } else {
            let capture = capture.map(|capture| Capture { skipped_before: watching.take_skipped(), ..capture });
            recorder.attach(Attachment::End(capture.map(Scope::Capture)));
        }
    }
    recorder.meet_rule(site.method, triggers.find_map(|trigger| trigger)?);
    Some(())
}

fn is_met(site: &Site, watch: &SiteWatch, open: OpenRule, ending: &Ending<'_>) -> bool {
    let rule = &watch.rules[open.position];
    if let Some(wanted) = &rule.rule.throws {
        let is_wanted = |class: &String| is_class_named(class, wanted);
        return ending.exception().is_some_and(|exception| exception.class.types.iter().any(is_wanted));
    }
    let mut test = |position: usize| match rule.roots[position] {
        Root::Result => Some(conditions::test_result(site, watch, rule, position, ending)),
        _ => Some(open.held >> position & 1 == 1),
    };
    open.is_met || rule.rule.condition.as_ref().is_some_and(|condition| condition.evaluate(&mut test) == Some(true))
}

fn with_outcome(mut capture: Capture, site: &Site, watch: &SiteWatch, ending: Option<&Ending<'_>>) -> Capture {
    let Some(ending) = ending else { return Capture { partial: true, ..capture } };
    if ending.object.is_some() {
        ending.objects.jni.expect_references(MOST_REFERENCES);
    }
    capture.exception = ending.exception().map(|exception| Json::of_exception(&exception));
    capture.result = ending.result(site).filter(|_| watch.line.is_none()).map(|result| {
        let mut json = Json::default();
        if watch.is_result_secret {
            json.redacted()
        } else {
            json.value(Some(result), watch.watching.depth)
        }
        // It waits for the writer, so it must not keep the spare room.
        json.finish().as_str().to_owned()
    });
    capture
}

fn thread_name(probes: &CallProbes, Objects { jvmti, jni }: Objects<'_>, tid: u64) -> Option<String> {
    let fields = probes.agent.thread_fields.get()?;
    Some(fields.current_object(jvmti, jni, tid).map_or_else(|| format!("#{tid}"), |thread| fields.name(jni, thread)))
}

fn for_command_line(
    watch: &SiteWatch,
    capture: Capture,
    [start_ns, end_ns]: [u64; 2],
    thread: String,
    scopes: &Scopes,
) -> callreel_control::WatchedCall {
    let method = watch.method.clone();
    callreel_control::WatchedCall {
        thread,
        class: method.class,
        name: method.name,
        signature: method.signature,
        start_ns,
        wall_ns: end_ns.saturating_sub(start_ns),
        labels: scopes.labels().map(|(kind, text, _)| (kind, text.to_string())).collect(),
        arguments: capture.arguments.to_string(),
        result: capture.result,
        exception: capture.exception,
        line: capture.line,
        skipped_before: 0,
    }
}
