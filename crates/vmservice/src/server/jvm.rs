//! What the service asks of a JVM that is running. Errors are sentences for the user.

use std::fs;

use callreel_analysis::Selection;
use callreel_control::{ClassDetails, HeapRow, LoadedClass, Memory, RecordOptions};
use callreel_live::LiveRecording;

pub trait Jvm: Send {
    /// Those of the recording.
    fn options(&self) -> &RecordOptions;
    /// After this is true, only [`Self::trace`] is called, and once.
    fn has_ended(&self) -> bool;
    /// How often a new recording, with times from zero, has taken the place of the last.
    fn restarts(&self) -> u64 {
        0
    }
    /// The recording, with all that happened before this call.
    fn trace(&self) -> Result<Selection, String>;
    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, String>;
    /// `None` if the class has been unloaded.
    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, String>;
    /// Cheap enough to be asked twice a second.
    fn memory(&self) -> Result<Memory, String>;
    /// Of the whole process, if the system tells.
    fn resident_bytes(&self) -> Option<u64>;
    fn heap(&self, collect_first: bool) -> Result<Vec<HeapRow>, String>;
    /// Returns once it is in effect.
    fn trace_allocations(&self, class: &str, enable: bool) -> Result<(), String>;
}

impl Jvm for LiveRecording {
    fn options(&self) -> &RecordOptions {
        self.options()
    }

    fn has_ended(&self) -> bool {
        self.has_ended()
    }

    fn trace(&self) -> Result<Selection, String> {
        self.read().map_err(|error| error.to_string())
    }

    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, String> {
        self.client().classes().map_err(|error| error.to_string())
    }

    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, String> {
        self.client().class(class_id).map_err(|error| error.to_string())
    }

    fn memory(&self) -> Result<Memory, String> {
        self.client().memory().map_err(|error| error.to_string())
    }

    fn resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.client().pid())).ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"))?;
        Some(kilobytes.parse::<u64>().ok()? << 10)
    }

    fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, String> {
        self.client().heap(collects_first).map_err(|error| error.to_string())
    }

    fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), String> {
        self.client().trace_allocations(class, is_on).map_err(|error| error.to_string())
    }
}
