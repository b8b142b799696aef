//! `callreel view`: a trace, a heap dump or a running JVM in the browser.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use callreel_loopback::{Origins, Server};
use callreel_model::note::Mode;
use callreel_viewer::{Document, HeapDocument, Live, Viewer};

use crate::output::progress::ProgressBar;
use crate::output::warn;
use crate::reading::{Overview, ReaderArgs, SideArgs, is_dump, open_heap};
use crate::recording::{LiveArgs, connect_or_attach, flags, warn_of_debugger};

#[derive(clap::Args)]
#[command(mut_group(flags::GROUP, |flags| flags.conflicts_with("file")))]
pub struct Args {
    /// A trace or a heap dump, which may be compressed; - reads a trace from stdin
    #[arg(value_name = "FILE", required_unless_present = "pid")]
    file: Option<PathBuf>,
    /// A later one, to show with what changed since FILE
    new: Option<PathBuf>,
    #[command(flatten)]
    sides: SideArgs,
    /// Attach to this running JVM, and record it from the page
    #[arg(long, conflicts_with = "file")]
    pid: Option<u32>,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    /// Listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    reader: ReaderArgs,
    #[command(flatten, next_help_heading = "What --pid records [default: --mode auto --jit --ring 64M]")]
    recorder: LiveArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let port = args.port.unwrap_or(0);
    let server =
        Server::bind(port, Origins::Own).with_context(|| format!("cannot listen on port {port} of 127.0.0.1"))?;
    let viewer = match (&args.file, args.pid) {
        (Some(file), _) if is_dump(file) => Viewer::of_heap(args.open_dump(file)?),
        (Some(file), _) => Viewer::of(args.open(file)?),
        (None, pid) => {
            let filters = args.reader.filters()?;
            let interval = args.recorder.given_interval();
            let options = args.recorder.live_options(Mode::Auto, filters.clocks)?;
            let client = connect_or_attach(pid.context("give a FILE or --pid")?)?;
            warn_of_debugger(client.pid(), &options);
            Viewer::live(Live::new(client, options, interval, filters))
        }
    };
    writeln!(io::stdout(), "{}", server.url())?;
    warn("the viewer runs until Ctrl-C");
    if !args.no_open {
        open_browser(server.ticket_url());
    }
    server.run(move |request| viewer.answer(request))?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn open_dump(&self, file: &Path) -> anyhow::Result<HeapDocument> {
        let open = |path: &Path, reader: &ReaderArgs| open_heap(path, reader.mapping_for_dump()?);
        let Some(new) = &self.new else { return Ok(HeapDocument::new(open(file, &self.reader)?, None)?) };
        let [old_reader, new_reader] = self.sides.readers(&self.reader, file, new)?;
        let old = open(file, &old_reader)?;
        Ok(HeapDocument::new(open(new, &new_reader)?, Some(old))?)
    }

    fn open(&self, file: &Path) -> anyhow::Result<Arc<Document>> {
        let progress = ProgressBar::default();
        let open = |path: &Path, reader: &ReaderArgs| {
            let selection = reader.open(path, &progress)?;
            progress.suspend(|| Overview::of(&selection).warn_of_faults());
            anyhow::Ok(selection)
        };
        let (old, shown) = match &self.new {
            Some(new) => {
                let [old_reader, new_reader] = self.sides.readers(&self.reader, file, new)?;
                (Some(open(file, &old_reader)?), open(new, &new_reader)?)
            }
            None => (None, open(file, &self.reader)?),
        };
        Ok(Document::open(&shown, old, &progress)?)
    }
}

/// Some openers return only when the browser closes, so this does not wait.
fn open_browser(url: String) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen = env::var("BROWSER").ok().filter(|browser| !browser.trim().is_empty());
    thread::spawn(move || {
        // BROWSER is by custom a list of commands, in which %s stands for the address.
        let opens = |command: &str| {
            let mut words = command.split_whitespace().map(|word| word.replace("%s", &url));
            let mut opener = Command::new(words.next().unwrap_or_default());
            opener.args(words).args((!command.contains("%s")).then_some(&url));
            let quiet = opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            quiet.status().is_ok_and(|status| status.success())
        };
        if !chosen.as_deref().unwrap_or(usual).split(':').any(opens) {
            warn("no browser could be started; open the address above, through `ssh -L` if this machine is remote");
        }
    });
}
