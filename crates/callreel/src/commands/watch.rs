//! `callreel watch`: prints a running JVM's calls as they end, with their arguments and results.

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use callreel_control::{
    Client, ClientError, Effect, Output, RecordOptions, Status, Watch, parse_duration, parse_watch_depth,
};
use callreel_model::note::Mode;

use crate::output::calls::{CallRow, skipped};
use crate::output::{self, json, warn};
use crate::recording::ending::{Ending, is_interrupted};
use crate::recording::{connect_or_attach, warn_of_debugger};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel watch 4182 'com.acme.Api::order'
  callreel watch 4182 'com.acme.Api::order if arg0 == 42 and card.holder != \"Ann\"' --count 1
  callreel watch 4182 'Order.java:42 if total > 100'")]
pub struct Args {
    /// The JVM's process id, as `callreel ps` lists it
    pid: u32,
    /// The calls to print: 'PATTERN' or 'PATTERN if CONDITION'. A line such as Order.java:42 prints its variables
    rule: Watch,
    /// Stop after this many calls
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Stop after this time, as in 10s [default: at Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    length: Option<Duration>,
    /// How many levels of fields to follow
    #[arg(long, visible_alias = "depth", value_name = "N", value_parser = parse_watch_depth, default_value_t = RecordOptions::default().watch_depth)]
    watch_depth: u32,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pid = args.pid;
    // Counting needs the least beside the hooks, and nothing is kept of it.
    let options = RecordOptions {
        mode: Mode::Count,
        include: Vec::from_iter(args.rule.target.pattern().cloned()),
        exclude: args.rule.target.line().map(|_| "**".parse()).into_iter().collect::<Result<_, _>>()?,
        watch: vec![args.rule.clone()],
        watch_depth: args.watch_depth,
        hands_over_calls: true,
        ..RecordOptions::default()
    };
    let client = connect_or_attach(pid)?;
    warn_of_debugger(pid, &options);
    let name = format!("`callreel watch` in process {}", std::process::id());
    let output = Output { file: File::create("/dev/null")?, saving: None, name };
    let ours = match client.start(options, output, true)? {
        Effect::Done(status) => status,
        Effect::Unchanged { status, .. } => {
            bail!("JVM {pid} is being recorded already, to {}. `callreel ctl {pid} stop` ends that", status.output)
        }
    };
    let followed = follow(&client, &ours, &args);
    let is_ours = client.status().is_ok_and(|status| status.number == ours.number);
    let summary = is_ours.then(|| client.stop()).transpose();
    match followed {
        Err(error) if matches!(error.downcast_ref(), Some(ClientError::Gone(_))) => warn("the JVM has exited"),
        followed => followed?,
    }
    if let Ok(Some(Effect::Done(summary))) = summary {
        summary.losses.iter().for_each(|loss| warn(loss));
        if let Some(unmatched) = summary.patterns.iter().find(|it| it.option == "watch" && it.classes == 0) {
            let near = if unmatched.near.is_empty() {
                String::new()
            } else {
                format!(". Near names: {}", unmatched.near.join(", "))
            };
            let noun = if args.rule.target.line().is_some() { "code" } else { "method" };
            bail!("{} matched no {noun} of JVM {pid}{near}", unmatched.pattern);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn follow(client: &Client, ours: &Status, args: &Args) -> anyhow::Result<()> {
    let ending = Ending::after(args.length);
    let mut out = output::stdout();
    let mut printed = 0;
    let mut is_announced = false;
    loop {
        let is_over = ending.has_come();
        if client.status()?.number != ours.number {
            warn("someone else has stopped the recording");
            return Ok(());
        }
        let taken = client.insist(client.take_calls()?)?;
        if !std::mem::replace(&mut is_announced, true) {
            warn(&format!("watching {} in JVM {} {}", args.rule, args.pid, ending.describe()));
            if taken.methods == 0 {
                warn("no method that is loaded matches so far");
            }
        }
        for call in taken.calls {
            printed += 1;
            let row = CallRow::of_jvm(printed, call);
            if args.json {
                json::value(&mut out, &row)?;
                writeln!(out)?;
            } else {
                (printed == 1).then(|| CallRow::write_titles(&mut out)).transpose()?;
                row.write(&mut out)?;
            }
            if Some(printed) == args.count {
                return Ok(out.flush()?);
            }
        }
        out.flush()?;
        if taken.skipped > 0 {
            warn(&skipped(taken.skipped));
        }
        if !taken.condition_errors.is_empty() {
            bail!("{}", taken.condition_errors.join("; "));
        } else if is_over && (!taken.has_more || is_interrupted()) {
            return Ok(());
        } else if !taken.has_more {
            ending.wait(POLL_INTERVAL);
        }
    }
}
