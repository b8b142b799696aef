//! What the options ask of the tracer.

use std::time::Duration;

use callreel_control::{Destination, RecordOptions, TriggerKind};
use callreel_model::note::{Mode, Settings};
use callreel_recorder::Options;
use callreel_recorder::raw::{Condition, OnShort, Plan, Retention, Rule, Snapshot, Triggers};

use crate::jvm::{self, Jvmti};
use crate::stderr::warn;

const LONGEST_WAIT_AFTER_ATTACH: Duration = Duration::from_millis(800);

pub fn plan(options: &RecordOptions, save: Box<dyn Fn(Snapshot) + Send + Sync>, on_short: Option<OnShort>) -> Plan {
    let rule = |trigger: &callreel_control::Trigger| Rule {
        text: trigger.to_string(),
        condition: match trigger.kind {
            TriggerKind::Slower(limit) => Condition::Slower(limit),
            TriggerKind::Throws(None) => Condition::Throws,
            TriggerKind::Throws(Some(_)) | TriggerKind::If(_) => Condition::Reported,
        },
    };
    Plan {
        mode: options.mode,
        retention: options.ring.map(Retention::Latest).or(options.buffer.map(Retention::First)).unwrap_or_default(),
        triggers: Some(Triggers { rules: options.when.iter().map(rule).collect(), most: options.keep, save }),
        measures_call_rates: options.max_overhead.is_some() || on_short.is_some(),
        on_short,
        options_text: Some(options.choices()),
        longest_wait: jvm::is_asked_from_outside().then_some(LONGEST_WAIT_AFTER_ATTACH),
    }
}

pub fn tracer_options(jvmti: Jvmti, given: &RecordOptions) -> Options {
    let mut options = Options::default();
    options.timing = given.timing;
    options.clocks = given.clocks;
    options.max_bytes = given.max_bytes;
    options.hardware_counter = given.hardware_counter;
    options.runtime = "jvm".to_owned();
    options.on_loss = |message| warn(message);
    let runtime = [c"java.vm.name", c"java.vm.version"].map(|name| jvmti.property(name).unwrap_or_default()).join(" ");
    // Traces get shared, and the program's arguments may hold secrets.
    let program = jvmti.property(c"sun.java.command").and_then(|command| Some(command.split(' ').next()?.to_owned()));
    options.properties.push(("runtime".to_owned(), runtime));
    options.properties.extend(program.map(|program| ("program".to_owned(), program)));
    if jvm::is_asked_from_outside() {
        options.properties.push((Settings::ATTACHED.to_owned(), "yes".to_owned()));
    } else if let Destination::Session(folder) = &given.output {
        let run = folder.file_name().unwrap_or_default().to_string_lossy();
        options.properties.push((Settings::RUN.to_owned(), run.rsplit('-').next().unwrap_or_default().to_owned()));
        // A JVM that is killed writes no summary, which has it too.
        options.properties.push(("pid".to_owned(), std::process::id().to_string()));
    }
    if given.mode.traces_calls() || given.mode == Mode::Sample {
        options.properties.push((Settings::IDLE_TIME.to_owned(), "told apart".to_owned()));
    }
    if given.holds_values() {
        options
            .properties
            .push((Settings::VALUES.to_owned(), "the program's data, so keep this file private".to_owned()));
    }
    if given.skip_trivial {
        options.properties.push((Settings::TRIVIAL_METHODS.to_owned(), "not traced".to_owned()));
    }
    options
}
