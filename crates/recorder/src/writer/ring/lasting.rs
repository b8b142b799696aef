//! The notes that a ring does not drop with the events of their time. Each kind that could pile up has a limit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use callreel_art::note::NoteWriter;
use callreel_model::note::{Note, Span};

/// Of pauses, and of versions of code that the JIT has discarded.
const MOST_KEPT: usize = 4_096;

#[derive(Default)]
pub struct Lasting {
    /// Those that any later event may need, and that are bounded by the program's code.
    others: NoteWriter,
    other_packets: Vec<u8>,
    pauses: VecDeque<(Span, Note)>,
    /// As packets, since they are large. The live ones are by address.
    live_code: BTreeMap<u64, Arc<[u8]>>,
    discarded_code: VecDeque<[Arc<[u8]>; 2]>,
}

impl Lasting {
    pub fn add(&mut self, note: Note) {
        match note {
            Note::GcPause(span) | Note::Paused(span) => keep(&mut self.pauses, (span, note)),
            Note::Code(ref code) => drop(self.live_code.insert(code.address, packets(&note))),
            Note::CodeUnloaded(unloaded) => {
                if let Some(code) = self.live_code.remove(&unloaded.address) {
                    keep(&mut self.discarded_code, [code, packets(&note)]);
                }
            }
            _ => self.others.push(&note),
        }
    }

    /// For a trace that begins at `from_ns`.
    pub fn pieces(&mut self, from_ns: u64) -> Vec<Arc<[u8]>> {
        self.others.flush(&mut self.other_packets);
        let (mut pauses, mut bytes) = (NoteWriter::default(), self.other_packets.clone());
        let recent = self.pauses.iter().filter(|(span, _)| span.start_ns + span.duration_ns >= from_ns);
        recent.for_each(|(_, note)| pauses.push(note));
        pauses.flush(&mut bytes);
        let code = self.discarded_code.iter().flatten().chain(self.live_code.values());
        code.cloned().chain([bytes.into()]).collect()
    }
}

fn keep<T>(kept: &mut VecDeque<T>, item: T) {
    if kept.len() == MOST_KEPT {
        kept.pop_front();
    }
    kept.push_back(item);
}

fn packets(note: &Note) -> Arc<[u8]> {
    let (mut writer, mut bytes) = (NoteWriter::default(), Vec::new());
    writer.push(note);
    writer.flush(&mut bytes);
    bytes.into()
}
