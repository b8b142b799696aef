//! Writes events, balanced or not, in each layout that Android has used. It shares no code with the readers.

use std::collections::BTreeSet;

use callreel_art::leb128::{write_signed, write_unsigned};
use callreel_model::{Action, Clocks};

/// Thread `n` is named `t{n}`, and method `n` is `app.C{n % 3}.m{n}(I)V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AndroidEvent {
    /// From 1 to 255.
    pub thread: u32,
    pub action: Action,
    pub method: u32,
    pub wall_us: u64,
    pub cpu_us: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AndroidLayout {
    /// One clock only.
    Version1,
    /// Version 2 with one clock, and 3 with two.
    Records,
    /// 0xF2 or 0xF3.
    Stream,
    PacketsA,
    PacketsB,
    PacketsC,
    PacketsCInNanoseconds,
    /// With a counter of 25 MHz that does not start at zero.
    PacketsD,
}

const START_TICKS: u64 = 1 << 50;
const TICKS_A_MICROSECOND: u64 = 25;
/// Above 16 bits, of which fixed records keep only the low ones.
const FIRST_THREAD_ID: u32 = 3 << 16;

/// A trace in its two parts, which some layouts store as two files.
pub struct AndroidTrace {
    layout: AndroidLayout,
    pub text: String,
    pub binary: Vec<u8>,
}

impl AndroidTrace {
    pub fn new(layout: AndroidLayout, clocks: Clocks, events: &[AndroidEvent]) -> Self {
        let writer = Writer { layout, clocks, events };
        let binary = if layout.has_packets() { writer.packets() } else { writer.records() };
        Self { layout, text: writer.text(), binary }
    }

    /// As one file.
    pub fn bytes(&self) -> Vec<u8> {
        let text = self.text.as_bytes();
        let binary = &self.binary[..];
        match self.layout {
            AndroidLayout::Version1 | AndroidLayout::Records => [text, binary].concat(),
            AndroidLayout::Stream => [binary, &[0, 0, 3], &(text.len() as u32).to_le_bytes(), text].concat(),
            _ => [binary, &[3], &sized(&self.text)].concat(),
        }
    }
}

impl AndroidLayout {
    /// Those that can hold these clocks.
    pub fn all(clocks: Clocks) -> Vec<Self> {
        use AndroidLayout::*;
        let all = [Version1, Records, Stream, PacketsA, PacketsB, PacketsC, PacketsCInNanoseconds, PacketsD];
        all[usize::from(clocks == Clocks::Dual)..].to_vec()
    }

    pub fn has_packets(self) -> bool {
        !matches!(self, Self::Version1 | Self::Records | Self::Stream)
    }
}

struct Writer<'a> {
    layout: AndroidLayout,
    clocks: Clocks,
    events: &'a [AndroidEvent],
}

fn sized(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

fn method_fields(method: u32) -> String {
    format!("app.C{0}\tm{method}\t(I)V\tC{0}.java\n", method % 3)
}

impl Writer<'_> {
    fn version(&self) -> u16 {
        let is_dual = u16::from(self.clocks == Clocks::Dual);
        match self.layout {
            AndroidLayout::Version1 => 1,
            AndroidLayout::Records | AndroidLayout::Stream => 2 + is_dual,
            _ => 4 + is_dual,
        }
    }

    fn threads(&self) -> BTreeSet<u32> {
        self.events.iter().map(|event| event.thread).collect()
    }

    fn methods(&self) -> BTreeSet<u32> {
        self.events.iter().map(|event| event.method).collect()
    }

    fn thread_id(&self, thread: u32) -> u32 {
        if self.layout == AndroidLayout::Version1 { thread } else { FIRST_THREAD_ID + thread }
    }

    fn method_id(&self, method: u32) -> u64 {
        match self.layout {
            AndroidLayout::Version1 => 0xB600_0000 + 56 * u64::from(method),
            AndroidLayout::Records | AndroidLayout::Stream | AndroidLayout::PacketsA => 4 * u64::from(method),
            _ => 0x7A_1000_0000 + 32 * u64::from(method),
        }
    }

    /// The recorded times, thread CPU time first.
    fn times(&self, event: &AndroidEvent) -> Vec<u64> {
        let times = [(self.clocks.has_cpu(), event.cpu_us), (self.clocks.has_wall(), event.wall_us)];
        times.into_iter().filter_map(|(is_recorded, us)| is_recorded.then_some(us)).collect()
    }

    fn wrapped_times(&self, event: &AndroidEvent) -> Vec<u8> {
        self.times(event).into_iter().flat_map(|us| (us as u32).to_le_bytes()).collect()
    }

    fn text(&self) -> String {
        let clock = ["wall", "thread-cpu", "dual"][self.clocks as usize];
        let elapsed_us = self.events.iter().flat_map(|event| self.times(event)).max().unwrap_or(0);
        let elapsed = match self.layout {
            AndroidLayout::PacketsCInNanoseconds | AndroidLayout::PacketsD => format!("nsec={}", elapsed_us * 1000),
            _ => format!("usec={elapsed_us}"),
        };
        let version = self.version();
        let events = self.events.len();
        let mut text = format!(
            "*version\n{version}\ndata-file-overflow=false\nclock={clock}\nelapsed-time-{elapsed}\n\
             num-method-calls={events}\nclock-call-overhead-nsec=0\nvm=art\n"
        );
        if !self.layout.has_packets() {
            text += "*threads\n";
            text.extend(self.threads().into_iter().map(|thread| format!("{}\tt{thread}\n", self.thread_id(thread))));
            text += "*methods\n";
            text.extend(self.methods().into_iter().map(|method| self.method_line(method)));
        }
        text + "*end\n"
    }

    fn method_line(&self, method: u32) -> String {
        format!("{:#x}\t{}", self.method_id(method), method_fields(method))
    }

    fn records(&self) -> Vec<u8> {
        let is_stream = self.layout == AndroidLayout::Stream;
        let version = self.version() | if is_stream { 0xF0 } else { 0 };
        let record_bytes = if self.clocks == Clocks::Dual { 14 } else { 0 };
        let mut out = [b"SLOW", &version.to_le_bytes()[..], &[32, 0], &[0; 8], &[record_bytes], &[0; 15]].concat();
        let mut threads = BTreeSet::new();
        let mut methods = BTreeSet::new();
        for event in self.events {
            let thread = (event.thread as u16).to_le_bytes();
            if is_stream && threads.insert(event.thread) {
                out.extend([&[0, 0, 2], &thread[..], &sized(&format!("t{}", event.thread))].concat());
            }
            if is_stream && methods.insert(event.method) {
                out.extend([&[0, 0, 1], &sized(&self.method_line(event.method))[..]].concat());
            }
            out.extend(&thread[..if version == 1 { 1 } else { 2 }]);
            out.extend((self.method_id(event.method) as u32 | event.action as u32).to_le_bytes());
            out.extend(self.wrapped_times(event));
        }
        out
    }

    fn packets(&self) -> Vec<u8> {
        let counter = match (self.layout, self.clocks) {
            (AndroidLayout::PacketsD, Clocks::Cpu) => [0, 1],
            (AndroidLayout::PacketsD, _) => [START_TICKS, TICKS_A_MICROSECOND * 1_000_000],
            _ => [0, 0],
        };
        let counter = counter.map(u64::to_le_bytes).concat();
        let mut out = [b"SLOW", &(self.version() | 0xF0).to_le_bytes()[..], &[0; 8], &counter, &[0; 2]].concat();
        for thread in self.threads() {
            out.extend([&[0], &self.thread_id(thread).to_le_bytes()[..], &sized(&format!("t{thread}"))].concat());
        }
        for method in self.methods() {
            let index = method.to_le_bytes();
            let address = self.method_id(method).to_le_bytes();
            let id = if self.layout == AndroidLayout::PacketsA { &index[..] } else { &address[..] };
            out.extend([&[1], id, &sized(&method_fields(method))].concat());
        }
        for batch in self.events.chunk_by(|a, b| a.thread == b.thread) {
            out.push(2);
            out.extend(self.thread_id(batch[0].thread).to_le_bytes());
            out.extend(self.batch(batch));
        }
        out
    }

    fn batch(&self, batch: &[AndroidEvent]) -> Vec<u8> {
        use AndroidLayout::*;
        let word = |event: &AndroidEvent| self.method_id(event.method) | event.action as u64;
        let has_full_first = matches!(self.layout, PacketsA | PacketsB);
        let unit = if self.layout == PacketsCInNanoseconds { 1000 } else { 1 };
        let mut body = Vec::new();
        let mut previous = has_full_first.then(|| batch[0]);
        let mut last_stamp = 0;
        let mut last_method = 0;
        for event in &batch[usize::from(has_full_first)..] {
            let now = self.times(event);
            let before = previous.map_or(vec![0; 2], |previous| self.times(&previous));
            if self.layout == PacketsD {
                let ticks = if self.clocks.has_wall() {
                    START_TICKS + event.wall_us * TICKS_A_MICROSECOND
                } else {
                    now[0] * 1000
                };
                let stamp = (ticks << 2 | event.action as u64) as i64;
                write_signed(&mut body, stamp - std::mem::replace(&mut last_stamp, stamp));
                if self.clocks == Clocks::Dual {
                    write_unsigned(&mut body, now[0].wrapping_sub(before[0]).wrapping_mul(1000));
                }
                if event.action == Action::Enter {
                    let id = self.method_id(event.method) as i64;
                    write_signed(&mut body, id - std::mem::replace(&mut last_method, id));
                }
            } else {
                let base = if self.layout == PacketsA { Some(batch[0]) } else { previous };
                write_signed(&mut body, word(event) as i64 - base.map_or(0, |base| word(&base)) as i64);
                for (now, before) in now.iter().zip(&before).rev() {
                    write_unsigned(&mut body, now.wrapping_sub(*before).wrapping_mul(unit));
                }
            }
            previous = Some(*event);
        }
        if !has_full_first {
            // As in ART, the count passes through 16 bits.
            return [&(batch.len() as u16).to_le_bytes()[..], &[0], &(body.len() as u32).to_le_bytes(), &body].concat();
        }
        let first = &word(&batch[0]).to_le_bytes()[..if self.layout == PacketsA { 4 } else { 8 }];
        let counts = [batch.len() - 1, body.len()].map(|count| (count as u16).to_le_bytes()).concat();
        [first, &self.wrapped_times(&batch[0]), &counts, &body].concat()
    }
}
