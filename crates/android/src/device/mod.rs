//! Recording on a device, through the user's `adb`.
//!
//! `adb` runs commands, `shell` knows those of the device and their output, `plan` chooses what its API level has,
//! `activity` finds how to start an app, and `profile` follows one recording from its start to its file.

mod activity;
mod adb;
mod plan;
mod profile;
mod shell;

use std::io;
use std::time::Duration;

pub use adb::{Adb, Forward};
pub use plan::{Plan, Wishes};
pub use profile::{Profile, Pulled};
pub use shell::Device;

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("adb was not found. Install Android's SDK Platform-Tools, and put them on PATH or set ANDROID_HOME")]
    NoAdb,
    #[error("cannot run adb: {0}")]
    Run(#[from] io::Error),
    #[error("`adb {0}` did not end within {1:?}. Unlock and reconnect the device, or try `adb kill-server`")]
    Hangs(String, Duration),
    #[error("`adb {0}` failed: {1}. Check the connection with `adb devices`")]
    Adb(String, String),
    #[error("no device is connected. Plug one in with USB debugging switched on, or start an emulator")]
    NoDevice,
    #[error("several devices are connected: {}. Choose one with --serial", .0.join(", "))]
    SeveralDevices(Vec<String>),
    #[error("there is no device {0:?}. Give --serial one of: {known}", known = .1.join(", "))]
    UnknownSerial(String, Vec<String>),
    #[error("device {0} is unauthorised. Unlock it, and accept its question about USB debugging")]
    Unauthorised(String),
    #[error("this user may not open device {0}. Add a udev rule for it or join the group plugdev, and reconnect it")]
    NoPermission(String),
    #[error("device {0} is not ready; adb calls it {1:?}. Wait until it has booted, or reconnect it")]
    NotReady(String, String),
    #[error("{0:?} is not the name of a package. `adb shell pm list packages` lists them")]
    BadName(String),
    #[error("{0:?} is not installed on the device. `adb shell pm list packages` lists what is")]
    NotInstalled(String),
    #[error("{0} has no activity for the launcher. Start it yourself and record again, or name one with --activity")]
    NoActivity(String),
    #[error("{0} has several activities for the launcher: {known}. Choose one with --activity", known = .1.join(", "))]
    SeveralActivities(String, Vec<String>),
    #[error("{0} starts the process {1}. Give that to --android, choose another --activity, or start the app yourself")]
    OtherProcess(String, String),
    #[error(
        "{0} is not debuggable. Install a debug build, or for a recent Android one whose manifest has \
         <profileable android:shell=\"true\"/>"
    )]
    NotDebuggable(String),
    #[error("{0} died {1}. `adb logcat -d` tells why")]
    Died(String, &'static str),
    #[error(
        "{0} wrote no trace. It may be frozen in the background or stopped in a debugger, or its profiler may have \
         been running already; bring it to the front, or use --cold"
    )]
    NoTrace(String),
    #[error("the device refused `{0}`: {1}")]
    Refused(String, String),
    /// The flags ask for more than the device has.
    #[error("{0}")]
    Unsupported(String),
}

type Result<T = ()> = std::result::Result<T, DeviceError>;
