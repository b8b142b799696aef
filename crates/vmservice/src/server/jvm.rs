//! What the service asks of a JVM that is running. Errors are sentences for the user.

use callreel_analysis::Selection;
use callreel_control::{ClassDetails, HeapRow, LoadedClass, Memory, RecordOptions};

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
