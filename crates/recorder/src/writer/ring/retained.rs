//! The notes that a ring does not drop with the events of their time. Each kind that could pile up has a limit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use callreel_art::note::NoteWriter;
use callreel_model::note::Note;

/// Of each kind in a [`Latest`].
const MOST_KEPT: usize = 4_096;

#[derive(Default)]
pub struct RetainedNotes {
    /// Those that any later event may need, and that are bounded by the program's code.
    others: NoteWriter,
    other_packets: Vec<u8>,
    sampling: Option<Note>,
    gc_pauses: Latest<Note>,
    recording_pauses: Latest<Note>,
    /// As packets, since they are large. The live ones are by address.
    live_code: BTreeMap<u64, Arc<[u8]>>,
    discarded_code: Latest<[Arc<[u8]>; 2]>,
}

/// Each item comes with the time at which it ended.
struct Latest<T> {
    items: VecDeque<(u64, T)>,
    dropped_until_ns: Option<u64>,
}

impl RetainedNotes {
    pub fn add(&mut self, note: Note) {
        match note {
            Note::Sampling(_) => self.sampling = Some(note),
            Note::GcPause(span) => self.gc_pauses.push(span.start_ns + span.duration_ns, note),
            Note::Paused(span) => self.recording_pauses.push(span.start_ns + span.duration_ns, note),
            Note::Code(ref code) => drop(self.live_code.insert(code.address, packets(&note))),
            Note::CodeUnloaded(unloaded) => {
                if let Some(code) = self.live_code.remove(&unloaded.address) {
                    self.discarded_code.push(unloaded.at_ns, [code, packets(&note)]);
                }
            }
            _ => self.others.push(&note),
        }
    }

    /// For a trace that begins at `from_ns`.
    pub fn pieces(&mut self, from_ns: u64) -> Vec<Arc<[u8]>> {
        self.others.flush(&mut self.other_packets);
        let mut notes = NoteWriter::default();
        let mut bytes = self.other_packets.clone();
        let pauses = self.gc_pauses.items.iter().chain(&self.recording_pauses.items);
        pauses.filter(|(end_ns, _)| *end_ns >= from_ns).for_each(|(_, note)| notes.push(note));
        let warnings = [
            self.gc_pauses.warning(from_ns, "pauses of the garbage collector"),
            self.recording_pauses.warning(from_ns, "pauses of the recording"),
            self.discarded_code.warning(from_ns, "versions of code that the JIT has discarded"),
        ];
        warnings.iter().flatten().chain(&self.sampling).for_each(|note| notes.push(note));
        notes.flush(&mut bytes);
        let code = self.discarded_code.items.iter().flat_map(|(_, code)| code).chain(self.live_code.values());
        code.cloned().chain([bytes.into()]).collect()
    }
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), dropped_until_ns: None }
    }
}

impl<T> Latest<T> {
    fn push(&mut self, end_ns: u64, item: T) {
        if self.items.len() == MOST_KEPT {
            self.dropped_until_ns = self.dropped_until_ns.max(self.items.pop_front().map(|(end_ns, _)| end_ns));
        }
        self.items.push_back((end_ns, item));
    }

    /// If a trace that begins at `from_ns` lacks some.
    fn warning(&self, from_ns: u64, what: &str) -> Option<Note> {
        let seconds = self.dropped_until_ns.filter(|until_ns| *until_ns >= from_ns)? as f64 / 1e9;
        Some(Note::Warning(format!(
            "A ring keeps only the latest {MOST_KEPT} {what}, so those until {seconds:.3} s are missing."
        )))
    }
}

fn packets(note: &Note) -> Arc<[u8]> {
    let mut writer = NoteWriter::default();
    let mut bytes = Vec::new();
    writer.push(note);
    writer.flush(&mut bytes);
    bytes.into()
}
