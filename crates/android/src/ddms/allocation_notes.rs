//! Between DDMS's allocation records and the allocation notes of a recording.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use callreel_analysis::{AllocationEntry, Selection};
use callreel_art::note::NoteWriter;
use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{AllocatedClass, Allocation, Loss, LossCause, Mode, Note, Settings, Stack, Timing};
use callreel_model::{Clocks, Method, MethodId, ThreadId};
use callreel_source::{SourceError, Trace};
use indexmap::IndexSet;

use super::chunk::Hello;
use super::records::{Frame, MAX_DEPTH, MAX_RECORDS, Record};

/// Where ART cuts a stack unless it is told otherwise.
const USUAL_DEPTH: usize = 16;
/// How many records Dalvik keeps unless it is told otherwise.
const DALVIK_RECORDS: usize = 512;
const NO_TIMES: &str = "DDMS gives allocations no times, so they all stand at the trace's start, and it gives their \
                        frames no signatures, so overloads are merged.";
const OF_JVM: &str = "The app is a JVM, which does not report every array and every object of the JDK's classes, so \
                      their counts may be low. `callreel serve` says why.";

/// The objects that were made from `since_ns` on, newest first, as far as one reply holds them. The recording must not
/// have sampled them.
pub fn latest_records(selection: &Selection, since_ns: u64) -> Result<Vec<Record>, SourceError> {
    let log = selection.allocation_log()?;
    let is_unwanted = |entry: &AllocationEntry| entry.thread.is_none() || entry.at_ns < since_ns;
    let wanted = log.entries().filter(|entry| !entry.as_ref().is_ok_and(is_unwanted));
    let mut entries = wanted.collect::<Result<Vec<_>, _>>()?;
    // Of one thread's objects with the same time, the later must come first too.
    entries.reverse();
    entries.sort_by_key(|entry| Reverse(entry.at_ns));
    let frame = |index: &_| {
        let Method { class, name, source, .. } = &**selection.method(*index);
        Frame { class: class.as_str().into(), method: name.as_str().into(), file: source.as_str().into() }
    };
    let classes: Vec<Arc<str>> = log.classes().iter().map(|name| name.as_str().into()).collect();
    let mut stacks: Vec<Option<Arc<[Frame]>>> = vec![None; log.stacks().len()];
    let records = entries.iter().take(MAX_RECORDS).map(|entry| Record {
        class: classes[entry.class].clone(),
        bytes: entry.bytes.min(i32::MAX as u64) as u32,
        thread: entry.thread.unwrap_or_default().0 as u16,
        stack: entry.stack.map_or_else(Arc::default, |stack| {
            stacks[stack].get_or_insert_with(|| log.stacks()[stack].frames.iter().map(frame).collect()).clone()
        }),
    });
    Ok(records.collect())
}

/// A recording of the records whose class `is_wanted`. `calls` is a trace of the same time, with which it can then be
/// merged, and which may name its threads.
pub fn allocation_trace(
    records: &[Record],
    is_wanted: impl Fn(&str) -> bool,
    app: &Hello,
    calls: Option<&Trace>,
) -> Vec<u8> {
    let clocks = calls.map_or(Clocks::Wall, |calls| calls.facts().clocks);
    let mut out = Vec::new();
    let mut notes = NoteWriter::default();
    packets::header(&mut out, clocks, 0);
    let properties = vec![("vm".to_owned(), app.vm.clone()), ("app".to_owned(), app.app.clone())];
    notes.push(&Note::Settings(Settings {
        mode: Mode::None,
        timing: Timing::Exact,
        properties,
        ..Settings::default()
    }));
    notes.push(&Note::Warning(NO_TIMES.to_owned()));
    if records.len() == MAX_RECORDS || records.len() == DALVIK_RECORDS && app.vm.starts_with("Dalvik v1") {
        let message =
            format!("The app keeps only its latest {} allocations, so earlier ones are missing.", records.len());
        notes.push(&Note::Loss(Loss { cause: LossCause::Other, at_ns: 0, message }));
    }
    let is_jvm = app.vm.starts_with(Hello::JVM);
    if is_jvm {
        notes.push(&Note::Warning(OF_JVM.to_owned()));
    }
    let deepest = records.iter().map(|record| record.stack.len()).max();
    let cut_depth = if deepest == Some(USUAL_DEPTH) && !is_jvm { USUAL_DEPTH } else { MAX_DEPTH };

    let mut classes = IndexSet::new();
    let mut stacks = IndexSet::new();
    let mut frames = IndexSet::new();
    let mut threads = BTreeSet::new();
    for record in records.iter().rev().filter(|record| is_wanted(&record.class)) {
        let (class, is_new) = classes.insert_full(&record.class);
        if is_new {
            notes.push(&Note::AllocatedClass(AllocatedClass { id: class as u32, name: record.class.to_string() }));
        }
        let (stack, is_new) = stacks.insert_full(&record.stack);
        if is_new {
            let ids = record.stack.iter().map(|frame| MethodId(frames.insert_full(frame).0 as u64 + 1)).collect();
            notes.push(&Note::Stack(Stack { id: stack as u32, frames: ids, is_cut: record.stack.len() == cut_depth }));
        }
        threads.insert(record.thread);
        let thread = Some(ThreadId(record.thread.into()));
        let bytes = record.bytes.into();
        let class = class as u32;
        let stack = Some(stack as u32);
        notes.push(&Note::from(Allocation { thread, at_ns: 0, class, stack, count: 1, bytes, exact: true }));
    }
    for (id, Frame { class, method, file }) in (1..).zip(frames) {
        let class = class.to_string();
        let name = method.to_string();
        let source = file.to_string();
        packets::method(&mut out, MethodId(id), &Method { class, name, signature: String::new(), source });
    }
    for id in threads {
        // A record has the low half of the kernel's id, and so have the events of most runtimes.
        let known = calls.and_then(|calls| calls.threads().iter().find(|thread| thread.id.0 as u16 == id));
        packets::thread(&mut out, ThreadId(id.into()), &known.map_or(format!("thread {id}"), |it| it.name.clone()));
    }
    notes.flush(&mut out);
    packets::summary(&mut out, &Summary { clocks, vm: app.vm.clone(), pid: app.pid, ..Summary::default() });
    out
}

#[cfg(test)]
mod tests {
    use callreel_source::OpenOptions;

    use super::*;

    /// Whether the file is complete, whether its stack is cut, and its number of warnings.
    fn marks(vm: &str, records: usize, depth: usize) -> (bool, bool, usize) {
        let frame = Frame { class: "a.B".into(), method: "run".into(), file: "B.kt".into() };
        let record = Record { class: "a.B".into(), bytes: 8, thread: 1, stack: vec![frame; depth].into() };
        let app = Hello { vm: vm.to_owned(), ..Hello::default() };
        let file = allocation_trace(&vec![record; records], |_| true, &app, None);
        let trace = Trace::from_reader("records", &file[..], OpenOptions::default()).unwrap();
        (trace.facts().is_complete(), trace.notes().stacks[0].is_cut, trace.notes().warnings.len())
    }

    #[test]
    fn what_each_runtime_leaves_out_is_marked() {
        assert_eq!(marks("Dalvik v2.1.0", 512, 15), (true, false, 1));
        assert_eq!(marks("Dalvik v2.1.0", MAX_RECORDS, 16), (false, true, 1));
        assert_eq!(marks("Dalvik v1.6.0", 512, 1), (false, false, 1));
        assert_eq!(marks("JVM 21.0.10", 1, 16), (true, false, 2));
        assert_eq!(marks("JVM 21.0.10", 1, 255), (true, true, 2));
    }
}
