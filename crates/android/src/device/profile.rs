//! One recording by the activity manager, from its start until its file is here.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use callreel_source::{OpenOptions, Trace};
use tempfile::TempDir;

use super::shell::Device;
use super::{DeviceError, Result};

/// The app reads this as its profiler starts.
const BUFFER_PROPERTY: &str = "debug.traceview-buffer-size-mb";
/// The one folder in which both the shell and the system server may write.
const FOLDER: &str = "/data/local/tmp";
const POLL: Duration = Duration::from_millis(100);
/// For how long a process that was stopped may still be listed.
const DYING_TIME: Duration = Duration::from_secs(3);
const LAUNCH_PATIENCE: Duration = Duration::from_secs(30);
/// An app stops its profiler on its main thread, which may be busy, and only then writes.
const WRITING_PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it stops the profiler and restores the device's settings. It also removes the file, unless that may hold
/// a trace which is nowhere else.
pub struct Profile<'a> {
    device: &'a Device,
    remote: String,
    pids: Vec<u32>,
    is_running: bool,
    has_only_copy: bool,
    buffer_before: Option<String>,
}

/// A copy of the device's file, in a temporary folder.
pub struct Pulled {
    pub path: PathBuf,
    /// If not, the app died or gave up before it had written everything.
    pub is_whole: bool,
    _folder: TempDir,
}

impl<'a> Profile<'a> {
    pub fn new(device: &'a Device, buffer_mib: Option<u32>) -> Result<Self> {
        let now_us = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let remote = format!("{FOLDER}/callreel-{now_us}-{}.trace", std::process::id());
        let mut profile =
            Self { device, remote, pids: Vec::new(), is_running: false, has_only_copy: false, buffer_before: None };
        if let Some(buffer_mib) = buffer_mib {
            profile.buffer_before = Some(device.property(BUFFER_PROPERTY)?);
            device.set_property(BUFFER_PROPERTY, &buffer_mib.to_string())?;
        }
        Ok(profile)
    }

    /// For the app that runs as `pids`.
    pub fn attach(&mut self, options: &[String], pids: Vec<u32>) -> Result {
        self.pids = pids;
        self.start(
            &[&["profile", "start"], &words(options)[..], &[&self.device.process, &self.remote.clone()]].concat(),
        )
    }

    /// Stops the app if it runs, and starts it under the profiler.
    pub fn launch(&mut self, options: &[String], activity: Option<&str>) -> Result {
        let intent = self.device.intent(activity)?;
        let remote = self.remote.clone();
        let earlier = self.device.pids()?;
        self.start(&[&["start", "-S", "--start-profiler", &remote], &words(options)[..], &words(&intent)].concat())?;
        let started = Instant::now();
        loop {
            self.pids = self.device.pids()?;
            self.pids.retain(|pid| !earlier.contains(pid) || started.elapsed() > DYING_TIME);
            // An app may also have come, written and gone between two looks.
            if !self.pids.is_empty() || started.elapsed() > DYING_TIME && self.device.file_bytes(&remote)? > 0 {
                return Ok(());
            } else if started.elapsed() > LAUNCH_PATIENCE {
                self.has_only_copy = false;
                return Err(DeviceError::Died(self.device.process.clone(), "as it started"));
            }
            std::thread::sleep(POLL);
        }
    }

    fn start(&mut self, arguments: &[&str]) -> Result {
        let started = self.device.am(arguments);
        // If adb failed, the command may have been carried out all the same.
        self.is_running = matches!(started, Ok(()) | Err(DeviceError::Adb(..) | DeviceError::Hangs(..)));
        self.has_only_copy = started.is_ok();
        started
    }

    pub fn remote_path(&self) -> &str {
        &self.remote
    }

    /// A process that the system starts in place of a dead one is not being profiled.
    pub fn is_alive(&self) -> Result<bool> {
        Ok(self.device.pids()?.iter().any(|pid| self.pids.contains(pid)))
    }

    /// Stops the profiler, and waits until the file is whole or will grow no more. `None` if it stays empty.
    pub fn finish(&mut self) -> Result<Option<Pulled>> {
        self.stop()?;
        let folder = TempDir::new()?;
        let path = std::path::absolute(folder.path().join("device.trace"))?;
        let mut bytes = 0;
        let mut pulled_bytes = 0;
        let mut grew = Instant::now();
        loop {
            // In this order, a dead app's size is its last.
            let is_over = !self.is_alive()? || grew.elapsed() > WRITING_PATIENCE;
            let before = std::mem::replace(&mut bytes, self.device.file_bytes(&self.remote)?);
            if bytes != before {
                grew = Instant::now();
            } else if bytes != pulled_bytes {
                // The size only says when to look. Whether the trace is whole, its own end says.
                self.device.adb.pull(&self.remote, &path)?;
                pulled_bytes = bytes;
                if Trace::open(&path, OpenOptions::default(), &()).is_ok_and(|trace| trace.facts().cut.is_none()) {
                    return Ok(Some(Pulled { path, is_whole: true, _folder: folder }));
                }
            } else if is_over {
                self.has_only_copy = bytes > 0;
                return Ok((bytes > 0).then_some(Pulled { path, is_whole: false, _folder: folder }));
            }
            std::thread::sleep(POLL);
        }
    }

    /// For when the trace is safe on this machine.
    pub fn remove_file(mut self) {
        self.has_only_copy = false;
    }

    fn stop(&mut self) -> Result {
        // Even for a dead app, since the activity manager remembers whom it profiles.
        match self.device.am(&["profile", "stop", &self.device.process]) {
            Ok(()) | Err(DeviceError::Died(..)) => {
                self.is_running = false;
                Ok(())
            }
            failed => failed,
        }
    }
}

impl Drop for Profile<'_> {
    /// These fail only if the device has gone, which the caller has reported.
    fn drop(&mut self) {
        if self.is_running {
            let _ = self.stop();
        }
        if !self.has_only_copy {
            let _ = self.device.remove(&self.remote);
        }
        if let Some(before) = &self.buffer_before {
            let _ = self.device.set_property(BUFFER_PROPERTY, before);
        }
    }
}

fn words(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}
