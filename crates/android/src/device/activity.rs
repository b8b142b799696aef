//! Finds the activity with which to start an app, and sees that it can be profiled.
//!
//! From Android 10 `am start` does not refuse an app that cannot be. It starts it without a profiler, or in versions 10
//! to 12 throws on a thread of the system server where nothing catches. So the package manager is asked first.

use super::shell::{Device, TOYBOX_LEVEL};
use super::{DeviceError, Result};

const MAIN: &str = "android.intent.action.MAIN";
const LAUNCHER: &str = "android.intent.category.LAUNCHER";
const FLAG_DEBUGGABLE: u32 = 1 << 1;
const PRIVATE_FLAG_PROFILEABLE_BY_SHELL: u32 = 1 << 23;
const PROFILEABLE_LEVEL: u32 = 29;

/// What is not known of it is `None`.
#[derive(Default)]
struct Activity {
    component: String,
    process: Option<String>,
    /// Its application's `flags` and `privateFlags`.
    flags: Option<(u32, u32)>,
}

impl Device {
    /// The words of `am start` that name this activity, or else the launcher's.
    pub(super) fn intent(&self, class: Option<&str>) -> Result<Vec<String>> {
        let (activity, filter) = match class {
            Some(class) => (self.named_activity(class)?, &[][..]),
            None => (self.launcher_activity()?, &["-a", MAIN, "-c", LAUNCHER][..]),
        };
        let process = activity.process.as_deref().unwrap_or(self.package());
        if process != self.process {
            return Err(DeviceError::OtherProcess(activity.component.clone(), process.to_owned()));
        }
        let is_profileable = |(flags, private): (u32, u32)| {
            flags & FLAG_DEBUGGABLE != 0
                || self.api_level >= PROFILEABLE_LEVEL && private & PRIVATE_FLAG_PROFILEABLE_BY_SHELL != 0
        };
        // A debug build of Android lets every app be profiled.
        if !activity.flags.is_none_or(is_profileable) && self.property("ro.debuggable")? != "1" {
            return Err(DeviceError::NotDebuggable(self.process.clone()));
        }
        Ok(filter.iter().copied().chain(["-n", &activity.component]).map(str::to_owned).collect())
    }

    /// If there is no such activity, `am start` will say so.
    fn named_activity(&self, class: &str) -> Result<Activity> {
        let component = if class.contains('/') { class.to_owned() } else { format!("{}/{class}", self.package()) };
        let found = if self.api_level >= TOYBOX_LEVEL { self.query(&["-n", &component])?.pop() } else { None };
        Ok(Activity { component, ..found.unwrap_or_default() })
    }

    fn launcher_activity(&self) -> Result<Activity> {
        let package = self.package();
        let mut found = match self.api_level >= TOYBOX_LEVEL {
            true => self.query(&["-a", MAIN, "-c", LAUNCHER, package])?,
            false => launchers_in_dump(&self.adb.shell(&["dumpsys", "package", package])?, package),
        };
        if found.len() > 1 {
            let components = found.into_iter().map(|activity| activity.component).collect();
            return Err(DeviceError::SeveralActivities(package.to_owned(), components));
        }
        found.pop().ok_or_else(|| DeviceError::NoActivity(package.to_owned()))
    }

    fn query(&self, intent: &[&str]) -> Result<Vec<Activity>> {
        let listing = self.adb.shell(&[&["cmd", "package", "query-activities"], intent].concat())?;
        Ok(listing.split("ActivityInfo:\n").skip(1).filter_map(activity_in).collect())
    }
}

/// An activity's keys come first, and then its application's, some with the same names.
fn activity_in(dump: &str) -> Option<Activity> {
    let (own, application) = dump.split_once("ApplicationInfo:").unwrap_or((dump, ""));
    let value = |key: &str| own.lines().find_map(|line| line.trim().strip_prefix(key));
    let hex = |key: &str| {
        application.split_whitespace().find_map(|word| u32::from_str_radix(word.strip_prefix(key)?, 16).ok())
    };
    let package = value("packageName=")?;
    Some(Activity {
        component: format!("{package}/{}", value("name=")?),
        process: Some(value("processName=").unwrap_or(package).to_owned()),
        flags: hex("flags=0x").zip(hex("privateFlags=0x")),
    })
}

/// In the table of activities, each filter's categories follow the line that names its component. A filter is listed
/// once for each of its actions.
fn launchers_in_dump(dump: &str, package: &str) -> Vec<Activity> {
    let table = dump.lines().skip_while(|line| !line.starts_with("Activity Resolver Table")).skip(1);
    let is_component = |word: &&str| word.split_once('/').is_some_and(|(owner, _)| owner == package);
    let mut latest = None;
    let mut launchers = Vec::new();
    for line in table.take_while(|line| line.is_empty() || line.starts_with(' ')) {
        if line.contains("Category:") && line.contains(LAUNCHER) {
            launchers.extend(latest.filter(|component| !launchers.contains(component)));
        }
        latest = line.split_whitespace().find(is_component).or(latest);
    }
    launchers.into_iter().map(|component| Activity { component: component.to_owned(), ..Activity::default() }).collect()
}
