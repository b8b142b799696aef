//! The notes in a recording. The first byte picks the kind, the second where a packet ends, and the rest is the payload.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use callreel_art::note::{FORMAT_VERSION, NoteError, NoteReader, NoteWriter};
use callreel_model::MethodId;
use callreel_model::note::Note;

const FIRST_NOTE_ID: u64 = 0x7F00_0000;

pub fn check(bytes: &[u8]) {
    let [kind, split, payload @ ..] = bytes else { return };
    let id = MethodId(FIRST_NOTE_ID + u64::from(kind % 32));
    let _ = NoteReader::default().read(id, &[b"callreel.Note\t", payload].concat(), drop);

    // Base64 is applied here, since a fuzzer cannot see through it.
    let whole = read(id, &[payload]);
    let (head, tail) = payload.split_at(payload.len().min(usize::from(*split)));
    assert_eq!(read(id, &[head, tail]), whole, "where a packet ends changes nothing");
    if let Ok(notes) = whole {
        assert_eq!(written_and_read(&notes), notes);
    }
}

fn read(id: MethodId, payloads: &[&[u8]]) -> Result<Vec<Note>, NoteError> {
    let mut reader = NoteReader::default();
    let mut notes = Vec::new();
    for payload in payloads {
        let line = format!("callreel.Note\tkind\t()V\t{FORMAT_VERSION}:{}\n", BASE64.encode(payload));
        reader.read(id, line.as_bytes(), |note| notes.push(note))?;
    }
    Ok(notes)
}

fn written_and_read(notes: &[Note]) -> Vec<Note> {
    let mut writer = NoteWriter::default();
    let mut packets = Vec::new();
    notes.iter().for_each(|note| writer.push(note));
    writer.flush(&mut packets);
    let mut reader = NoteReader::default();
    let mut rest = &packets[..];
    let mut found = Vec::new();
    while let Some(([_kind, id @ .., low, high], after)) = rest.split_first_chunk::<11>() {
        let line;
        (line, rest) = after.split_at(u16::from_le_bytes([*low, *high]).into());
        reader.read(MethodId(u64::from_le_bytes(*id)), line, |note| found.push(note)).expect("our own notes are read");
    }
    found
}
