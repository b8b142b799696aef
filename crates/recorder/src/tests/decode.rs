//! A plain reader for the tests, which also checks each block against its note.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use callreel_art::note::{NoteReader, is_note};
use callreel_model::note::{BlockIndex, Note, OpenCall};
use callreel_model::{MethodId, Times};

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: u64,
    pub partial: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    pub cpu_ns: u64,
}

#[derive(Default)]
pub struct Trace {
    pub bytes: u64,
    pub notes: Vec<Note>,
    pub summary: Option<String>,
    pub thread_names: HashMap<u32, String>,
    /// The first events, as `>name`, `<name` and `!name`.
    story: Vec<String>,
    names: HashMap<u64, String>,
    totals: HashMap<u64, Totals>,
    threads: HashMap<u32, (Vec<OpenCall>, Times)>,
}

impl Trace {
    pub fn read(file: &File) -> Self {
        let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
        file.read_exact_at(&mut bytes, 0).unwrap();
        Self::parse(&bytes)
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let mut trace = Self { bytes: bytes.len() as u64, ..Self::default() };
        let is_dual = bytes[4] == 0xF5;
        let is_cpu_only = number(&mut &bytes[22..], 8) == 1;
        let mut rest = &bytes[32..];
        let mut notes = NoteReader::default();
        let mut blocks = std::collections::VecDeque::new();
        while !rest.is_empty() {
            match number(&mut rest, 1) {
                0 => drop(trace.thread_names.insert(number(&mut rest, 4) as u32, text(&mut rest))),
                1 => {
                    let id = MethodId(number(&mut rest, 8));
                    let line = text(&mut rest);
                    if is_note(id, line.as_bytes()) {
                        let found = |note: Note| {
                            blocks.extend(if let Note::Block(index) = &note { Some(index.clone()) } else { None });
                            trace.notes.push(note);
                        };
                        notes.read(id, line.as_bytes(), found).unwrap();
                    } else {
                        trace.names.insert(id.0, line.split('\t').nth(1).unwrap().to_owned());
                    }
                }
                2 => {
                    let index = blocks.pop_front().unwrap();
                    let header = (number(&mut rest, 4), number(&mut rest, 3));
                    assert_eq!(header, (index.thread.0.into(), index.events.into()));
                    let size = number(&mut rest, 4) as usize;
                    trace.block(&index, rest.split_off(..size).unwrap(), is_dual, is_cpu_only);
                }
                _ => trace.summary = Some(text(&mut rest)),
            }
        }
        assert!(trace.summary.is_none() || trace.threads.values().all(|(stack, _)| stack.is_empty()));
        trace
    }

    fn block(&mut self, index: &BlockIndex, mut body: &[u8], is_dual: bool, is_cpu_only: bool) {
        let (stack, now) = self.threads.entry(index.thread.0).or_default();
        let expected_stack = [&stack[..stack.len() - index.closed as usize], &index.opened].concat();
        let mut stamp = 0;
        let mut cpu_ns = 0;
        let mut method = 0;
        for event in 0..index.events {
            stamp += leb128(&mut body, true);
            cpu_ns += if is_dual { leb128(&mut body, false) } else { 0 };
            let time = stamp as u64 >> 2;
            let at = if is_cpu_only {
                Times { wall_ns: 0, cpu_ns: time }
            } else {
                Times { wall_ns: time, cpu_ns: cpu_ns as u64 }
            };
            assert!(at.wall_ns >= now.wall_ns && at.cpu_ns >= now.cpu_ns && (event > 0 || at == index.first));
            if let Some(running) = stack.last() {
                self.totals.entry(running.method.0).or_default().exclusive_ns += at.wall_ns - now.wall_ns;
            }
            *now = at;
            let call = if stamp & 3 == 0 {
                method += leb128(&mut body, true);
                stack.push(OpenCall {
                    method: MethodId(method as u64),
                    entered: at,
                    partial: event < index.supplied_entries,
                });
                stack[stack.len() - 1]
            } else {
                let call = stack.pop().unwrap();
                let totals = self.totals.entry(call.method.0).or_default();
                totals.calls += 1;
                totals.partial += u64::from(call.partial || event >= index.events - index.supplied_exits);
                totals.inclusive_ns += at.wall_ns - call.entered.wall_ns;
                totals.cpu_ns += at.cpu_ns - call.entered.cpu_ns;
                call
            };
            if self.story.len() < 100 {
                self.story.push(format!("{}{}", [">", "<", "!"][stamp as usize & 3], self.names[&call.method.0]));
            }
        }
        assert_eq!((body.len(), *now, &*stack), (0, index.last, &expected_stack));
    }

    pub fn story(&self) -> String {
        self.story.join(" ")
    }

    pub fn id_of(&self, name: &str) -> u64 {
        *self.names.iter().find(|(_, other)| *other == name).unwrap().0
    }

    pub fn of(&self, name: &str) -> Totals {
        self.totals[&self.id_of(name)]
    }

    pub fn is_interpolated(&self, name: &str) -> bool {
        self.notes.contains(&Note::Interpolated(MethodId(self.id_of(name))))
    }

    pub fn sum_of_blocks(&self, field: fn(&BlockIndex) -> u64) -> u64 {
        self.notes.iter().map(|note| if let Note::Block(index) = note { field(index) } else { 0 }).sum()
    }

    pub fn stamped_percent(&self) -> u64 {
        100 * self.sum_of_blocks(|block| block.stamps.into()) / self.sum_of_blocks(|block| block.events.into())
    }
}

fn number(bytes: &mut &[u8], size: usize) -> u64 {
    bytes.split_off(..size).unwrap().iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

fn text(bytes: &mut &[u8]) -> String {
    let size = number(bytes, 2) as usize;
    String::from_utf8(bytes.split_off(..size).unwrap().to_vec()).unwrap()
}

fn leb128(bytes: &mut &[u8], is_signed: bool) -> i64 {
    let unused_bits = 64 - 7 * (1 + bytes.iter().position(|byte| *byte < 0x80).unwrap());
    let value = callreel_art::leb128::read_unsigned(bytes).unwrap() as i64;
    if is_signed { value << unused_bits >> unused_bits } else { value }
}
