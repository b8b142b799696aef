//! `record --ddms`: a trace and allocation records from an app that speaks DDMS.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use callreel_analysis::{Filters, Selection};
use callreel_android::ddms::{Client, ClientError, Hello, Record, WireError, allocation_trace};
use callreel_control::RecordOptions;
use callreel_export::{Export, Format, Options};
use callreel_source::Trace;

use super::job::Job;
use crate::output::shell::shown;
use crate::output::warn;
use crate::recording::ending::{self, Ending};

const TICK: Duration = Duration::from_millis(20);

/// What has been started in the app. Dropping it stops that, since a real app does not when we disconnect.
struct Session<'a> {
    client: Client,
    job: &'a Job,
    is_tracing: bool,
    /// Unless another tool had switched it on.
    owns_tracking: bool,
}

pub fn record_ddms(
    address: &str,
    path: &Path,
    options: &RecordOptions,
    length: Option<Duration>,
) -> anyhow::Result<()> {
    let has_port = address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    ensure!(has_port, "--ddms needs HOST:PORT, such as 127.0.0.1:8700, and got {address:?}");
    let job = Job::new("--ddms", path, options, length)?;
    let client = Client::connect(address).map_err(|error| match error {
        ClientError::NotDdms(_) => anyhow!("{address} {error}"),
        _ => anyhow!(
            "{address} {error}. Give the port of `adb forward tcp:PORT jdwp:PID` for a debuggable app, or that of \
             `callreel serve --ddms`"
        ),
    })?;
    record(client, job)
}

pub(super) fn record(client: Client, job: Job) -> anyhow::Result<()> {
    let hello = client.app().clone();
    let app = format!("{}, pid {}", hello.app, hello.pid);
    ending::hold_signals();
    let mut session = Session { client, job: &job, is_tracing: false, owns_tracking: false };
    let gathered = session.gather(&app);
    drop(session);
    let (trace, records) = gathered.map_err(|error| match error {
        ClientError::Wire(WireError::Closed) => anyhow!(
            "{app} {error}, and the recording is lost with it. If the app died, `adb logcat -d` tells why; a trace \
             that is streamed with --android outlives the app"
        ),
        _ => anyhow!("{app} {error}"),
    })?;
    let calls = trace.as_deref().map(spool).transpose()?;
    let (file, failure) = match (calls, records.transpose()) {
        (calls, Ok(Some(records))) => match with_allocations(calls.as_ref(), &records, &hello, &job) {
            Ok(file) => (file, None),
            Err(error) => (calls.ok_or_else(|| anyhow!("{error:#}"))?, Some(error)),
        },
        (Some(calls), failed) => (calls, failed.err().map(|error| anyhow!("{app} {error}"))),
        (None, failed) => return Err(failed.err().map_or(anyhow!("nothing was recorded"), |it| anyhow!("{app} {it}"))),
    };
    job.deliver(file, &app)?;
    failure.map_or(Ok(()), |error| Err(error.context("the trace is saved without allocations")))
}

/// The trace, and the records or why there are none. Losing those is no reason to lose the trace.
type Gathered = (Option<Vec<u8>>, Option<Result<Vec<Record>, ClientError>>);

impl Session<'_> {
    fn gather(&mut self, app: &str) -> Result<Gathered, ClientError> {
        let Self { client, job, .. } = self;
        let was_tracking = job.wants_allocations() && client.is_tracking()?;
        if let Some(settings) = job.trace {
            client.start(settings)?;
            self.is_tracing = true;
        }
        if was_tracking {
            warn("allocations are being tracked already, so earlier ones are among them, and tracking stays on");
        } else if job.wants_allocations() {
            client.track(true)?;
            self.owns_tracking = true;
        }
        let ending = Ending::after(job.length);
        warn(&format!("recording {app} to {} {}", shown(&job.path), ending.describe()));
        while !ending.has_come() && !client.has_trace() {
            client.listen(TICK)?;
        }
        if client.has_trace() {
            warn("the app has stopped its profiler itself");
        }
        let records = job.wants_allocations().then(|| client.allocations());
        self.stop_tracking();
        self.is_tracing = false;
        Ok((self.job.trace.map(|settings| self.client.stop(settings)).transpose()?, records))
    }

    fn stop_tracking(&mut self) {
        if std::mem::take(&mut self.owns_tracking)
            && let Err(error) = self.client.track(false)
            && !matches!(error, ClientError::Wire(_))
        {
            warn(&format!("the app may still be tracking allocations: it {error}"));
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.stop_tracking();
        if let Some(settings) = self.job.trace.filter(|_| self.is_tracing) {
            // We are here because of an error, which says more than another would.
            let _ = self.client.stop(settings);
        }
    }
}

/// Version 3 has no room for allocations, so the two are merged into the format of our own recordings.
fn with_allocations(calls: Option<&File>, records: &[Record], app: &Hello, job: &Job) -> anyhow::Result<File> {
    let calls = calls.map(|file| anyhow::Ok(Trace::from_file("the app's trace", file.try_clone()?)?)).transpose()?;
    let allocations = spool(&allocation_trace(records, |class| job.wants_class(class), app, calls.as_ref()))?;
    let Some(calls) = calls else { return Ok(allocations) };
    let mut merged = spool(&[])?;
    let mut export = Export::new(Options::new(Format::Art5), &mut merged, &warn)?;
    for trace in [calls, Trace::from_file("the app's allocations", allocations)?] {
        export.add(&Selection::new(trace, &Filters::default())?, &())?;
    }
    export.finish(&app.app, &[])?;
    Ok(merged)
}

fn spool(bytes: &[u8]) -> anyhow::Result<File> {
    let write = |mut file: File| file.write_all(bytes).and_then(|()| file.rewind()).map(|()| file);
    tempfile::tempfile().and_then(write).context("cannot write a temporary file; set TMPDIR to a folder with room")
}
