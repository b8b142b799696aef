//! A live recording as the Dart service's JVM.

use std::fs;

use callreel_analysis::Selection;
use callreel_control::{ClassDetails, HeapRow, LoadedClass, Memory, RecordOptions};
use callreel_vmservice::server::Jvm;

use super::sentence;
use crate::recording::live::LiveRecording;

impl Jvm for LiveRecording {
    fn options(&self) -> &RecordOptions {
        self.options()
    }

    fn has_ended(&self) -> bool {
        self.has_ended()
    }

    fn trace(&self) -> Result<Selection, String> {
        self.read().map_err(sentence)
    }

    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, String> {
        self.client().classes().map_err(sentence)
    }

    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, String> {
        self.client().class(class_id).map_err(sentence)
    }

    fn memory(&self) -> Result<Memory, String> {
        self.client().memory().map_err(sentence)
    }

    fn resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.client().pid())).ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"))?;
        Some(kilobytes.parse::<u64>().ok()? << 10)
    }

    fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, String> {
        self.client().heap(collects_first).map_err(sentence)
    }

    fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), String> {
        self.client().trace_allocations(class, is_on).map_err(sentence)
    }
}
