//! Lists what a recording would instrument, and changes nothing.
//!
//! Only a retransformation shows a loaded class's bytes. So each class gets one that the JVM is sure to refuse, before
//! it pauses the program or discards compiled code.

use std::cell::RefCell;

use callreel_control::RecordOptions;
use callreel_rewrite::Class;

use crate::agent::Agent;
use crate::classes::{Choice, Classes};
use crate::jvm::{self, Jni};
use crate::selection::ClassName;
use crate::{loaded, probe};

struct Survey {
    classes: Classes,
    rows: Vec<Vec<String>>,
    inspected: usize,
}

thread_local! {
    static SURVEY: RefCell<Option<Survey>> = const { RefCell::new(None) };
}

/// Rows of a class, a method with its descriptor or else "", and why that would be skipped or else "".
pub fn run(agent: &Agent, jni: Jni<'_>, options: &RecordOptions) -> Result<Vec<Vec<String>>, String> {
    let (jvmti, classes) = (agent.jvmti, Classes::new(options, agent.jvmti.java_version()));
    let mut wanted = loaded::classes(jvmti, jni);
    wanted.retain(|class| classes.probes_calls() && classes.selection.includes(class.class_name()));
    jvm::listen_for_classes(jvmti, true).map_err(|error| error.to_string())?;
    SURVEY.set(Some(Survey { classes, rows: Vec::new(), inspected: 0 }));
    for class in wanted {
        let before = with_survey(|survey| survey.inspected);
        let outcome = jvmti.retransform(&[class.class]);
        if let (Err(error), true) = (outcome, with_survey(|survey| survey.inspected) == before) {
            with_survey(|survey| survey.rows.push(vec![class.name, String::new(), error.to_string()]));
        }
    }
    let mut rows = SURVEY.take().map(|survey| survey.rows).unwrap_or_default();
    let _ = jvm::listen_for_classes(jvmti, agent.recording().is_some_and(|recording| recording.changes_classes()));
    rows.sort_unstable();
    rows.dedup();
    Ok(rows)
}

pub fn is_under_way() -> bool {
    with_survey(|_| ()).is_some()
}

/// Returns bytes that other agents can read and the JVM will refuse.
pub fn inspect(name: ClassName<'_>, bytes: &[u8]) -> Option<Vec<u8>> {
    let class = Class::parse(bytes);
    with_survey(|survey| {
        survey.inspected += 1;
        let mut row = |method, reason| survey.rows.push(vec![name.name.to_owned(), method, reason]);
        let class =
            class.as_ref().inspect_err(|error| row(String::new(), format!("it cannot be parsed: {error}"))).ok()?;
        let Choice { mut chosen, mut skipped } = survey.classes.choose(name, class);
        let probes = |index| chosen.iter().any(|chosen| chosen.index == index).then_some((probe::CALLS, 1));
        skipped.extend(class.instrument(probes).skipped.into_iter().map(|(index, why)| (Some(index), why.to_string())));
        chosen.retain(|chosen| skipped.iter().all(|(index, _)| *index != Some(chosen.index)));
        for (index, reason) in chosen.iter().map(|chosen| (Some(chosen.index), String::new())).chain(skipped) {
            row(
                index.map(|index| &class.methods()[index]).map_or(String::new(), |it| it.name() + &it.descriptor()),
                reason,
            );
        }
        Some(class.with_other_access())
    })?
}

fn with_survey<T>(work: impl FnOnce(&mut Survey) -> T) -> Option<T> {
    SURVEY.with_borrow_mut(|survey| survey.as_mut().map(work))
}
