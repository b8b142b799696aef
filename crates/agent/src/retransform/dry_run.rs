//! Lists what a recording would instrument, and changes nothing.
//!
//! Only a retransformation shows a loaded class's bytes. So each class gets one that the JVM is sure to refuse, before
//! it pauses the program or discards compiled code.

use std::cell::RefCell;

use callreel_control::{PlannedMethod, RecordOptions};
use callreel_rewrite::Class;

use crate::agent::Agent;
use crate::allocations::Allocations;
use crate::classes::{Choice, Classes};
use crate::jvm::Jni;
use crate::probe;
use crate::retransform::workarounds;
use crate::retransform::{self, Turn};
use crate::selection::ClassName;

struct Survey {
    classes: Classes,
    allocations: Allocations,
    rows: Vec<PlannedMethod>,
    inspected: usize,
}

thread_local! {
    static SURVEY: RefCell<Option<Survey>> = const { RefCell::new(None) };
}

pub fn run(agent: &Agent, jni: Jni<'_>, options: &RecordOptions) -> Result<Vec<PlannedMethod>, String> {
    let (jvmti, classes) = (agent.jvmti, Classes::new(options, agent.jvmti.java_version()));
    let (allocations, _turn) = (Allocations::new(options), Turn::take(jvmti));
    allocations.add_loaded_cloners(jvmti, jni);
    let mut wanted = retransform::classes(jvmti, jni);
    wanted.retain(|class| has_call_probes(&classes, class.class_name()) || allocations.probes(&class.name));
    SURVEY.set(Some(Survey { classes, allocations, rows: Vec::new(), inspected: 0 }));
    for class in wanted {
        let before = with_survey(|survey| survey.inspected);
        let retransform = |()| jvmti.retransform(&[class.class]).map_err(|error| error.to_string());
        let outcome = class.link(jvmti, jni).and_then(retransform);
        if let (Err(error), true) = (outcome, with_survey(|survey| survey.inspected) == before) {
            with_survey(|survey| {
                survey.rows.push(PlannedMethod { class: class.name, method: None, skipped: Some(error) })
            });
        }
    }
    let mut rows = SURVEY.take().map(|survey| survey.rows).unwrap_or_default();
    rows.sort_unstable();
    rows.dedup();
    Ok(rows)
}

pub fn is_under_way() -> bool {
    with_survey(|_| ()).is_some()
}

/// Returns bytes that other agents can read and the JVM will refuse.
pub fn inspect(name: ClassName<'_>, bytes: &[u8]) -> Vec<u8> {
    with_survey(|survey| {
        let rows = match Class::parse(bytes) {
            Ok(class) => survey.methods(name, &class),
            Err(error) => vec![(None, Some(format!("it cannot be parsed: {error}")))],
        };
        survey.inspected += 1;
        survey.rows.extend(rows.into_iter().map(|(method, skipped)| PlannedMethod {
            class: name.name.to_owned(),
            method,
            skipped,
        }));
    });
    workarounds::unacceptable(bytes)
}

impl Survey {
    /// The last two columns of the class's rows.
    fn methods(&self, name: ClassName<'_>, class: &Class<'_>) -> Vec<(Option<String>, Option<String>)> {
        let choice = has_call_probes(&self.classes, name).then(|| self.classes.choose(name, class));
        let Choice { chosen, mut skipped } = choice.unwrap_or_default();
        let probes = |index| chosen.iter().any(|chosen| chosen.index == index).then_some((probe::CALLS, 1));
        let mut probed = Vec::new();
        for instrumented in std::iter::once(class.instrument(probes)).chain(self.allocations.rehearse(name.name, class))
        {
            skipped.extend(instrumented.skipped.into_iter().map(|(index, why)| (Some(index), why.to_string())));
            let rewritten = instrumented.bytes.as_deref().and_then(|bytes| Class::parse(bytes).ok());
            probed.extend(rewritten.iter().flat_map(|rewritten| class.methods_changed_in(rewritten)));
        }
        let method = |index: usize| class.methods()[index].name() + &class.methods()[index].descriptor();
        let rows = probed
            .into_iter()
            .map(|index| (Some(index), None))
            .chain(skipped.into_iter().map(|(index, why)| (index, Some(why))));
        rows.map(|(index, reason)| (index.map(method), reason)).collect()
    }
}

fn has_call_probes(classes: &Classes, class: ClassName<'_>) -> bool {
    classes.probes_calls() && classes.selection.includes(class)
}

fn with_survey<T>(work: impl FnOnce(&mut Survey) -> T) -> Option<T> {
    SURVEY.with_borrow_mut(|survey| survey.as_mut().map(work))
}
