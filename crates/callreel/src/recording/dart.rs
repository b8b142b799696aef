//! `record --dart`: the samples and allocations of a running Dart VM.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use callreel_analysis::units::{counted, size};
use callreel_control::{RecordOptions, Runtime};
use callreel_model::note::Mode;
use callreel_vmservice::client::{Address, ClientError, Options, Summary, User, Vm};

use super::ending::{self, Ending};
use super::summary::detail;
use super::{Handover, RecordArgs};
use crate::output::shell::{shown, suggestion};
use crate::output::text::Plain;
use crate::output::warn;

/// With no ending yet, it is still connecting.
struct Terminal(Option<Ending>);

impl User for Terminal {
    fn wants_the_end(&self) -> bool {
        self.0.as_ref().is_some_and(Ending::has_come)
    }

    fn tell(&self, sentence: &str) {
        warn(sentence);
    }
}

pub fn record(uri: &str, output: &Path, flags: RecordArgs, length: Option<Duration>) -> anyhow::Result<()> {
    let address = uri.parse::<Address>()?;
    let options = options(flags)?;
    let mut handover = Handover::prepare(output)?;
    handover.claim()?;
    let file = handover.output(false)?.file;
    // So that Ctrl-C cannot leave the VM's flags changed.
    ending::hold_signals();
    let vm = Vm::connect(&address, options.clone(), &Terminal(None)).map_err(escaped)?;
    handover.commit()?;
    let ending = Ending::after(length);
    let pid = vm.pid();
    warn(&format!("recording Dart VM {pid} to {} {}", shown(output), ending.describe()));
    let summary = vm.record(file, &Terminal(Some(ending))).map_err(escaped)?;
    print(&summary, output, &options);
    Ok(())
}

/// The message may quote the VM.
fn escaped(error: ClientError) -> anyhow::Error {
    anyhow!("{}", Plain(&error.to_string()))
}

fn options(flags: RecordArgs) -> anyhow::Result<Options> {
    let interval = flags.given_interval();
    let options: RecordOptions = flags.options_with_default(Mode::Sample)?;
    let is_sampled = matches!(options.mode, Mode::Sample | Mode::None);
    ensure!(is_sampled, "a Dart VM gives samples, not calls, so --dart goes only with --mode sample or none");
    ensure!(options.mode == Mode::Sample || !options.alloc.is_empty(), "--mode none needs --alloc to record anything");
    if let Some(flag) = options.refused_by(Runtime::Dart) {
        bail!("--{flag} is for JVMs, and does not go with --dart");
    }
    let RecordOptions { mode, include, exclude, alloc, max_bytes, buffer, ring, .. } = options;
    let alloc = alloc.iter().map(|class| class.parse()).collect::<Result<_, _>>().context("bad --alloc")?;
    Ok(Options { keeps_samples: mode == Mode::Sample, interval, include, exclude, alloc, max_bytes, buffer, ring })
}

fn print(summary: &Summary, output: &Path, options: &Options) {
    let amounts = [
        options.keeps_samples.then(|| counted(summary.sampling.samples, "sample")),
        (!options.alloc.is_empty()).then(|| counted(summary.allocations, "allocation")),
    ];
    let amounts = amounts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    warn(&format!("{}: {amounts} of {}, {}", shown(output), counted(summary.isolates, "isolate"), size(summary.bytes)));
    summary.losses.iter().for_each(|loss| detail(&format!("Incomplete: {loss}")));
    summary.warnings.iter().for_each(|warning| detail(warning));
    if let cut @ 1.. = summary.sampling.cut {
        detail(&format!("The VM cut {}; start it with --max-profile-depth=255 to get more.", counted(cut, "stack")));
    }
    if output.is_file() {
        let view = if options.keeps_samples { "" } else { "--view allocations" };
        warn(&format!("next: {}", suggestion("report", output, view)));
    }
}
