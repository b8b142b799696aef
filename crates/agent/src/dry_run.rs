//! Lists what a recording would instrument, and changes nothing.
//!
//! Only a retransformation shows a loaded class's bytes. So each class gets one that the JVM is sure to refuse, before
//! it pauses the program or discards compiled code.

use std::cell::RefCell;
use std::sync::RwLock;

use callreel_control::{PlannedMethod, RecordOptions};
use callreel_rewrite::Class;

use crate::allocations::{self, Targets};
use crate::calls::{Choice, Classes};
use crate::jvm::{Jni, Jvmti};
use crate::probe;
use crate::probe_rules::ClassName;
use crate::retransform::{self, Turn, workarounds};

struct DryRun {
    /// If calls get probes.
    classes: Option<Classes>,
    targets: Targets,
    rows: Vec<PlannedMethod>,
    inspected: usize,
}

thread_local! {
    static UNDER_WAY: RefCell<Option<DryRun>> = const { RefCell::new(None) };
}

/// Sorted by class and method.
pub fn run(jvmti: Jvmti, jni: Jni<'_>, options: &RecordOptions) -> Vec<PlannedMethod> {
    let _turn = Turn::take(jvmti);
    let classes = options.mode.counts_calls().then(|| Classes::new(options, jvmti.java_version()));
    let mut targets = Targets::new(&options.alloc);
    targets.cloning = allocations::add_loaded_cloners(&RwLock::new(targets.clone()), jvmti, jni);
    let run = DryRun { classes, targets, rows: Vec::new(), inspected: 0 };
    let mut wanted = retransform::classes(jvmti, jni);
    wanted.retain(|class| run.wants(class.class_name()));
    UNDER_WAY.set(Some(run));
    for class in wanted {
        let before = with_run(|run| run.inspected);
        if let Err(error) = class.link(jvmti, jni).and_then(|()| Ok(jvmti.retransform(&[class.class])?))
            && with_run(|run| run.inspected) == before
        {
            with_run(|run| run.add(&class.name, None, Some(error.to_string())));
        }
    }
    let mut rows = UNDER_WAY.take().map(|run| run.rows).unwrap_or_default();
    rows.sort_unstable();
    rows.dedup();
    rows
}

pub fn is_under_way() -> bool {
    with_run(|_| ()).is_some()
}

/// Returns bytes that other agents can read and the JVM will refuse.
pub fn inspect(name: ClassName<'_>, bytes: &[u8]) -> Vec<u8> {
    with_run(|run| {
        run.inspected += 1;
        match Class::parse(bytes) {
            Ok(class) => run.add_methods(name, &class),
            Err(error) => run.add(name.name, None, Some(format!("it cannot be parsed: {error}"))),
        }
    });
    workarounds::unacceptable(bytes)
}

impl DryRun {
    fn wants(&self, class: ClassName<'_>) -> bool {
        self.classes.as_ref().is_some_and(|classes| classes.probe_rules.includes(class))
            || self.targets.probes_for(class.name).is_some()
    }

    fn add_methods(&mut self, name: ClassName<'_>, class: &Class<'_>) {
        let Choice { chosen, mut skipped } = self.classes.as_ref().map(|it| it.choose(name, class)).unwrap_or_default();
        let probes = |index| chosen.iter().any(|chosen| chosen.index == index).then_some((probe::CALLS, 1));
        let plans: Vec<_> = [class.plan_calls(probes)].into_iter().chain(self.targets.plan(name.name, class)).collect();
        let rewritten = class.rewrite(&plans);
        skipped.extend(rewritten.skipped.concat().into_iter().map(|(index, reason)| (Some(index), reason.to_string())));
        let method = |index: usize| class.methods()[index].name() + &class.methods()[index].descriptor();
        for (index, reason) in skipped {
            self.add(name.name, index.map(method), Some(reason));
        }
        if let Some(Ok(rewritten)) = rewritten.bytes.as_deref().map(Class::parse) {
            for index in class.methods_changed_in(&rewritten) {
                self.add(name.name, Some(method(index)), None);
            }
        }
    }

    fn add(&mut self, class: &str, method: Option<String>, skipped: Option<String>) {
        self.rows.push(PlannedMethod { class: class.to_owned(), method, skipped });
    }
}

fn with_run<T>(work: impl FnOnce(&mut DryRun) -> T) -> Option<T> {
    UNDER_WAY.with_borrow_mut(|run| run.as_mut().map(work))
}
