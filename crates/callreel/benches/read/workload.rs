//! Writes recordings of any size in our own format.
//!
//! Calls wander at random through a fixed call graph, as in `make_big_trace.py`. That is harder on the branch predictor
//! and the caches than a real program's loops are.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use callreel_art::note::NoteWriter;
use callreel_art::write::packets::{self, Steps, Summary};
use callreel_model::note::{BlockIndex, Note, OpenCall, Settings};
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};

const METHODS: u64 = 10_000;
const THREADS: u32 = 4;
const TYPICAL_DEPTH: f64 = 30.0;
const BLOCK_EVENTS: usize = 50_000;
/// Every thread repeats one round of this many events, so that gigabytes are written in seconds.
const ROUND_EVENTS: usize = 5_000_000;

/// A block whose first event is left unencoded, since only that one holds an absolute time.
struct Template {
    note: BlockIndex,
    first_event: (Action, MethodId),
    rest: Vec<u8>,
}

struct Random(u64);

impl Random {
    /// From 0 up to 1.
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

fn wall(wall_ns: u64) -> Times {
    Times { wall_ns, cpu_ns: 0 }
}

fn round() -> Vec<Template> {
    let mut random = Random(1);
    let callees: Vec<[u64; 8]> =
        (0..METHODS).map(|_| [(); 8].map(|()| (METHODS as f64 * random.next().powi(2)) as u64)).collect();
    let mut stack = Vec::<u64>::new();
    let mut now = 0;
    let mut left = ROUND_EVENTS;
    let mut next_event = || {
        now += 2 + (random.next() * 12.0) as u64 + if random.next() > 0.99 { 5000 } else { 0 };
        left -= 1;
        if left > stack.len() && random.next() >= stack.len() as f64 / (2.0 * TYPICAL_DEPTH) {
            let caller = stack.last().copied().unwrap_or_else(|| (random.next() * METHODS as f64) as u64);
            stack.push(callees[caller as usize][(8.0 * random.next().powi(3)) as usize]);
            (Action::Enter, MethodId(stack[stack.len() - 1]), wall(now))
        } else {
            (Action::Return, MethodId(stack.pop().expect("a call is open")), wall(now))
        }
    };
    let block = |_| {
        let events: Vec<_> = (0..BLOCK_EVENTS).map(|_| next_event()).collect();
        let first = events[0].2;
        let last = events[BLOCK_EVENTS - 1].2;
        let mut note = BlockIndex { events: BLOCK_EVENTS as u32, first, last, ..BlockIndex::default() };
        let mut steps = Steps::default();
        let mut rest = Vec::new();
        for (number, &(action, method, at)) in events.iter().enumerate() {
            steps.event(&mut rest, Clocks::Wall, action, method, at);
            rest.truncate(if number == 0 { 0 } else { rest.len() });
            if action == Action::Enter {
                note.opened.push(OpenCall { method, entered: at, partial: false });
            } else if note.opened.pop().is_none() {
                note.closed += 1;
            }
        }
        Template { note, first_event: (events[0].0, events[0].1), rest }
    };
    (0..ROUND_EVENTS / BLOCK_EVENTS).map(block).collect()
}

/// `events` must be a multiple of 20 million.
pub fn write(path: &Path, events: u64) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut out = Vec::new();
    let mut notes = NoteWriter::default();
    packets::header(&mut out, Clocks::Wall, 0);
    notes.push(&Note::Settings(Settings::default()));
    // Numbered names would make a pool, which the viewer folds and so draws with less work.
    (1..=THREADS)
        .zip('a'..)
        .for_each(|(thread, letter)| packets::thread(&mut out, ThreadId(thread), &format!("worker-{letter}")));
    for id in 0..METHODS {
        let class = format!("com.example.p{}.Class{}", id % 40, id / 10);
        let name = format!("method{id}");
        packets::method(
            &mut out,
            MethodId(id),
            &Method { class, name, signature: "(I)V".into(), source: String::new() },
        );
    }
    let templates = round();
    let mut start = Times::default();
    for _ in 0..events / (ROUND_EVENTS as u64 * u64::from(THREADS)) {
        for (template, thread) in
            templates.iter().flat_map(|template| (1..=THREADS).map(move |id| (template, ThreadId(id))))
        {
            let Template { note, first_event: (action, method), rest } = template;
            let mut note =
                BlockIndex { thread, first: note.first.plus(start), last: note.last.plus(start), ..note.clone() };
            note.opened.iter_mut().for_each(|call| call.entered = call.entered.plus(start));
            let mut first = Vec::new();
            Steps::default().event(&mut first, Clocks::Wall, *action, *method, note.first);
            notes.push(&Note::Block(note));
            notes.flush(&mut out);
            out.extend(packets::events_header(thread, BLOCK_EVENTS as u32, (first.len() + rest.len()) as u32));
            [&out, &first, rest].into_iter().try_for_each(|bytes| file.write_all(bytes))?;
            out.clear();
        }
        start = start.plus(templates[templates.len() - 1].note.last);
    }
    packets::summary(
        &mut out,
        &Summary { elapsed_ns: start.wall_ns, events, vm: "bench".into(), ..Summary::default() },
    );
    file.write_all(&out)?;
    // Otherwise the kernel writes the file back while it is being timed.
    file.into_inner()?.sync_all()
}
