//! The device's commands, and their output at each API level.

use super::adb::Adb;
use super::{DeviceError, Result};

/// Android 7 brought `cmd` and a `pidof` that works.
pub(super) const TOYBOX_LEVEL: u32 = 24;

/// One app on one device.
pub struct Device {
    pub adb: Adb,
    pub api_level: u32,
    /// A package, or a further process of one, such as `com.acme.shop:sync`.
    pub process: String,
}

impl Device {
    pub fn new(process: &str, serial: Option<String>) -> Result<Self> {
        // Quoting keeps a name from the shell, but not from being taken for an option or a process id.
        if process.is_empty() || process.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return Err(DeviceError::BadName(process.to_owned()));
        }
        let mut device = Self { adb: Adb::connect(serial)?, api_level: 0, process: process.to_owned() };
        let level = device.property("ro.build.version.sdk")?;
        let unreadable = |_| DeviceError::Refused("getprop".to_owned(), format!("{level:?} is not an API level"));
        device.api_level = level.parse().map_err(unreadable)?;
        Ok(device)
    }

    pub(super) fn package(&self) -> &str {
        self.process.split(':').next().unwrap_or_default()
    }

    /// One for each of the device's users who runs the app.
    pub fn pids(&self) -> Result<Vec<u32>> {
        if self.api_level >= TOYBOX_LEVEL {
            let pids = self.adb.shell(&["pidof", &self.process])?;
            return Ok(pids
                .split_whitespace()
                .map(str::parse)
                .collect::<std::result::Result<_, _>>()
                .unwrap_or_default());
        }
        let pid = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_user, pid, .., name] if name == self.process => pid.parse().ok(),
            _ => None,
        };
        Ok(self.adb.shell(&["ps"])?.lines().filter_map(pid).collect())
    }

    pub fn check_installed(&self) -> Result {
        let is_installed =
            self.adb.shell(&["pm", "path", self.package()])?.lines().any(|it| it.starts_with("package:"));
        is_installed.then_some(()).ok_or_else(|| DeviceError::NotInstalled(self.package().to_owned()))
    }

    /// Runs the activity manager, whose exit status does not tell whether it failed.
    pub(super) fn am(&self, arguments: &[&str]) -> Result {
        let words = [&["am"], arguments].concat();
        let output = self.adb.shell(&words)?;
        // These two repeat the app's name, which may hold any word.
        let lines = output.lines().filter(|line| !line.starts_with("Starting: ") && !line.starts_with("Stopping: "));
        let complaints = ["Error:", "Exception: ", "exception: ", "PROFILE FAILED"];
        match lines.map(str::trim).find(|line| complaints.iter().any(|complaint| line.contains(complaint))) {
            None => Ok(()),
            Some(line) if line.contains("not debuggable") => Err(DeviceError::NotDebuggable(self.process.clone())),
            Some(line) if line.contains("Unknown process") => {
                Err(DeviceError::Died(self.process.clone(), "or belongs to another user of the device"))
            }
            Some(line) => Err(DeviceError::Refused(words.join(" "), line.to_owned())),
        }
    }

    pub(super) fn property(&self, name: &str) -> Result<String> {
        self.adb.shell(&["getprop", name])
    }

    pub(super) fn set_property(&self, name: &str, value: &str) -> Result {
        let output = self.adb.shell(&["setprop", name, value])?;
        let is_set = self.property(name)? == value;
        is_set.then_some(()).ok_or_else(|| DeviceError::Refused(format!("setprop {name} {value}"), output))
    }

    /// 0 if there is no such file. The columns of `ls` vary, but the size always precedes the date.
    pub(super) fn file_bytes(&self, path: &str) -> Result<u64> {
        let listing = self.adb.shell(&["ls", "-l", path])?;
        let words: Vec<_> = listing.split_whitespace().collect();
        let is_date = |word: &str| word.split('-').map(|part| part.parse::<u16>().is_ok()).eq([true; 3]);
        Ok(words.windows(2).find(|pair| is_date(pair[1])).and_then(|pair| pair[0].parse().ok()).unwrap_or(0))
    }

    pub(super) fn remove(&self, path: &str) -> Result {
        self.adb.shell(&["rm", "-f", path]).map(drop)
    }
}
