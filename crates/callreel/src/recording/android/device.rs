//! `record --android`: an app on a device.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use callreel_android::ddms::Client;
use callreel_android::device::{Device, DeviceError, Plan, Profile, Wishes};
use callreel_control::RecordOptions;

use super::ddms;
use super::job::Job;
use crate::output::shell::shown;
use crate::output::warn;
use crate::recording::ending::{self, Ending};

/// Each look at the app starts a process on the device, which must not disturb what is measured.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The device, as `adb devices` names it [default: ANDROID_SERIAL, or else the only one]
    #[arg(long)]
    serial: Option<String>,
    /// Stop the app if it runs, and record it from its start
    #[arg(long)]
    cold: bool,
    /// Start the app with this activity, as in .MainActivity [implies --cold; default: the launcher's]
    #[arg(long, value_name = "CLASS")]
    activity: Option<String>,
    /// Fail unless the app can write its trace as it goes [default: it does if it can and there is no --buffer]
    #[arg(long, conflicts_with = "buffer")]
    streaming: bool,
}

impl DeviceArgs {
    /// clap lets `requires` pass when a flag that excludes the required one is given.
    pub fn check(&self, has_device: bool) -> anyhow::Result<()> {
        let is_given = self.serial.is_some() || self.cold || self.activity.is_some() || self.streaming;
        ensure!(has_device || !is_given, "--serial, --cold, --activity and --streaming go only with --android");
        Ok(())
    }
}

pub fn record_device(
    app: &str,
    flags: DeviceArgs,
    path: &Path,
    options: &RecordOptions,
    length: Option<Duration>,
) -> anyhow::Result<()> {
    let job = Job::new("--android", path, options, length)?;
    let device = Device::new(app, flags.serial)?;
    let pids = device.pids()?;
    if pids.is_empty() {
        device.check_installed()?;
    }
    let is_cold = flags.cold || flags.activity.is_some() || pids.is_empty();
    let wishes = Wishes {
        interval_us: job.trace.and_then(|settings| settings.interval_us),
        clocks: options.clocks,
        buffer_bytes: options.buffer.map(|bytes| bytes as u32),
        must_stream: flags.streaming,
        tracks_allocations: job.wants_allocations(),
        counts_allocations: options.count_allocs,
        is_cold,
    };
    let plan = wishes.plan(device.api_level)?;
    // From here on the device has things to undo.
    ending::hold_signals();
    match plan {
        Plan::Ddms => over_ddms(&device, &pids, job),
        Plan::File { options, buffer_mib } => {
            let mut profile = Profile::new(&device, buffer_mib)?;
            match is_cold {
                true => profile.launch(&options, flags.activity.as_deref())?,
                false => profile.attach(&options, pids)?,
            }
            follow(&device, profile, job, if is_cold { " from its start" } else { "" })
        }
    }
}

fn over_ddms(device: &Device, pids: &[u32], job: Job) -> anyhow::Result<()> {
    let app = &device.process;
    let &[pid] = pids else { bail!("{app} runs for several of the device's users; close all but one") };
    let forward = device.adb.forward_to(pid)?;
    let client = Client::connect((Ipv4Addr::LOCALHOST, forward.port)).map_err(|error| {
        anyhow!(
            "these flags need DDMS on this device, and {app} {error}. Either it is not debuggable, and then install a \
             debug build; or another tool holds its one connection, and then close Android Studio"
        )
    })?;
    ddms::record(client, job)
}

fn follow(device: &Device, mut profile: Profile<'_>, job: Job, since: &str) -> anyhow::Result<()> {
    let app = &device.process;
    let remote = profile.remote_path().to_owned();
    let ending = Ending::after(job.length);
    let serial = device.adb.serial();
    let level = device.api_level;
    warn(&format!(
        "recording {app}{since} on {serial} (API level {level}) to {} {}",
        shown(&job.path),
        ending.describe()
    ));
    let mut record = || {
        while !ending.wait(LOOK_INTERVAL) && profile.is_alive()? {}
        let has_died = !profile.is_alive()?;
        let pulled = profile.finish()?;
        let is_whole = pulled.as_ref().is_some_and(|pulled| pulled.is_whole);
        Ok::<_, DeviceError>((has_died || !is_whole && !profile.is_alive()?, pulled))
    };
    let (has_died, pulled) = record().map_err(|error| {
        anyhow!(
            "{error}. The profiler may still be running: `am profile stop` in `adb shell` ends it, and \
             its trace is {remote}"
        )
    })?;
    let Some(pulled) = pulled else {
        bail!(match has_died {
            true =>
                DeviceError::Died(app.clone(), "before it wrote its trace. With --streaming, a trace outlives the app"),
            false => DeviceError::NoTrace(app.clone()),
        });
    };
    let delivered = File::open(&pulled.path).map_err(Into::into).and_then(|file| job.deliver(file, app));
    delivered.map_err(|error| anyhow!("{error:#}. The device still has the trace, as {remote}"))?;
    if !pulled.is_whole && !has_died {
        bail!(
            "{app} has not finished its trace, so only a part is saved. If it goes on, `adb pull {remote}` gets \
             the rest"
        );
    }
    profile.remove_file();
    ensure!(!has_died, DeviceError::Died(app.clone(), "while it was being recorded, and the trace ends there"));
    Ok(())
}
