//! The first pass: takes the index from the file's notes if they hold up, and scans the events if not.

use std::fs::File;
use std::path::Path;

use callreel_art::read::{self, Dump, Encoding, Input, Layout, Metadata};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Timing};

use crate::files::Files;
use crate::index::Index;
use crate::names::Names;
use crate::notes::{NoteCollector, Notes};
use crate::scan::Scanned;
use crate::store::Store;
use crate::trace::thread_name;
use crate::{Facts, Problem, Progress, SourceError, Thread, Trace, batches, files, repair, scan, unpack};

#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Scan and rewrite the events one by one, even if the file carries an index or could be indexed in place.
    pub reindex: bool,
}

impl Trace {
    /// Opens a file of any layout, or stdin if the path is `-`.
    pub fn open(path: &Path, options: OpenOptions, progress: &dyn Progress) -> Result<Self, SourceError> {
        let name = if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() };
        files::open(path, progress)
            .and_then(|files| trace(&name, files, options, progress))
            .map_err(|problem| problem.of(&name))
    }

    /// Opens an uncompressed file that may have no name. What is appended to it later is not seen.
    pub fn from_file(name: &str, file: File) -> Result<Self, SourceError> {
        let size = file.metadata().map_err(|error| Problem::from(error).of(name))?.len();
        let input = unpack::Unpacked { store: Store::File { file, size }, compression: None, is_cut: false };
        trace(name, input.into(), OpenOptions::default(), &()).map_err(|problem| problem.of(name))
    }

    /// Opens a trace that is not in a file of its own.
    pub fn from_reader(name: &str, reader: impl std::io::Read, options: OpenOptions) -> Result<Self, SourceError> {
        let unpacked = unpack::unpack(reader, 0, &());
        unpacked.and_then(|input| trace(name, input.into(), options, &())).map_err(|problem| problem.of(name))
    }
}

fn trace(name: &str, files: Files, options: OpenOptions, progress: &dyn Progress) -> Result<Trace, Problem> {
    let Files { main, text_half, paths } = files;
    let input = main.store.without_thread_dump()?;
    let mut collector = NoteCollector::default();
    let text_half = text_half.as_ref().map(|text| text as &dyn Input);
    let mut metadata = read::metadata(&input, text_half, &mut |found| collector.take(found))?;
    let NoteCollector { mut notes, mut index, has_block_notes, mut fault, counts, annotations, .. } = collector;
    notes.counts = counts.finish();

    let mut facts = Facts { compression: main.compression.map(|format| format.name()), ..declared(&metadata, &notes) };
    let mut names = Names::new(metadata.take_methods(), !metadata.has_notes);
    for id in notes.edges.iter().flat_map(|edge| edge.caller.into_iter().chain([edge.callee])) {
        names.intern(id);
    }
    if facts.mode == Mode::Count {
        // Those that were never called are the gaps in its coverage.
        names.intern_all();
    }
    let mut spool = Store::default();
    let mut inherited = Default::default();
    let wants_index = has_block_notes && !options.reindex;
    if wants_index && fault.is_none() {
        names.intern_all();
        fault = index_fault(&metadata, &mut index, &names).map(str::to_owned);
    }
    let uses_index = wants_index && fault.is_none();
    let annotations = annotations.finish(uses_index)?;
    if uses_index {
        for block in &index.blocks {
            facts.events += u64::from(block.events);
            facts.repairs.supplied_entries += u64::from(block.supplied_entries);
            facts.repairs.supplied_exits += u64::from(block.supplied_exits);
        }
        facts.repairs.open_at_end = repair::close_unfinished(&mut index, metadata.clocks, &mut spool)?;
    } else {
        drop(index);
        let in_place = if options.reindex { None } else { batches::scan(&input, &metadata, &mut names, progress)? };
        let scanned = in_place.map_or_else(|| scan::scan(&input, &metadata, &mut names, &mut spool, progress), Ok)?;
        let Scanned { blocks, signs, .. } = scanned;
        inherited = scanned.inherited;
        facts.events = scanned.events;
        facts.repairs = scanned.repairs;
        index = repair::index_with_inherited(blocks, &inherited, metadata.clocks, &mut spool)?;
        facts.repairs.exits_on_empty_stack = inherited.values().map(|calls| calls.methods.len() as u64).sum();
        facts.repairs.open_at_end += repair::close_unfinished(&mut index, metadata.clocks, &mut spool)?;
        let looks_sampled = inherited.is_empty() && signs.is_sampled(facts.repairs.open_at_end > 0);
        if looks_sampled && facts.has_times && notes.settings.is_none() && !facts.is_sampled() {
            facts.mode = Mode::Sample;
            facts.mode_is_inferred = true;
        }
        if has_block_notes {
            let reason = fault.filter(|_| wants_index).map(|fault| format!(" ({fault})")).unwrap_or_default();
            facts.warnings.push(format!(
                "The file's index was not used{reason}, so calls that the recorder saw only in part are not marked."
            ));
        }
    }
    index.finish();
    names.forget_all_but(notes.method_ids());

    let threads = threads(&index, &metadata);
    if facts.clocks == Clocks::Dual {
        facts.warnings.extend(impossible_cpu_time(&threads));
    }
    let counts = notes.counts.iter().flat_map(|counts| &counts.methods);
    facts.counted_calls = counts.map(|count| count.calls).fold(0, u64::saturating_add);
    facts.calls = threads.iter().map(|thread| thread.calls).fold(facts.counted_calls, u64::saturating_add);
    if facts.mode == Mode::Count {
        facts.calls = notes.edges.iter().map(|edge| edge.calls).fold(0, u64::saturating_add);
        facts.has_times = false;
    }
    let ends = threads.iter().map(|thread| thread.last.main_ns(facts.clocks));
    facts.duration_ns = ends.max().max(metadata.elapsed_ns().or(notes.alive_at_ns)).unwrap_or(0);
    let starts = threads.iter().map(|thread| thread.first.main_ns(facts.clocks));
    facts.start_ns = starts.fold(notes.ring_start_ns.unwrap_or(0), u64::min).min(facts.duration_ns);
    facts.unlisted_methods = names.unlisted;
    facts.cut = cut(&metadata, main.is_cut, input.size(), facts.events);
    let name = name.to_owned();
    Ok(Trace { name, paths, facts, notes, threads, names, index, annotations, inherited, metadata, input, spool })
}

/// Only our own conversions say so. Those of the first release used a key that on Android means something else, and
/// that Android writes together with `is_streaming`.
fn says_sampled(metadata: &Metadata) -> bool {
    let is_ours = metadata.layout == Layout::TextHeader && metadata.key("is_streaming").is_none();
    metadata.key("sampled") == Some("true") || is_ours && metadata.key("is_precise_trace") == Some("false")
}

/// Some Android releases write one of the two clocks in the wrong unit.
fn impossible_cpu_time(threads: &[Thread]) -> Option<String> {
    const SLACK_NS: u64 = 50_000_000;
    let lived = threads.iter().map(|thread| (thread, thread.last.since(thread.first)));
    let impossible = lived.filter(|(_, time)| time.cpu_ns / 2 > time.wall_ns.saturating_add(SLACK_NS));
    let (thread, time) = impossible.max_by_key(|(_, time)| time.cpu_ns)?;
    Some(format!(
        "Thread {} has {} ms of CPU time in {} ms of wall time, which cannot be. One of the file's clocks is wrong.",
        thread.name,
        time.cpu_ns / 1_000_000,
        time.wall_ns / 1_000_000
    ))
}

fn index_fault(metadata: &Metadata, index: &mut Index, names: &Names) -> Option<&'static str> {
    if metadata.layout != Layout::Packets(Encoding::D) || !metadata.has_plain_nanoseconds() {
        Some("the header's clock is not the one that callreel writes")
    } else if metadata.has_unindexed_events {
        Some("events come before the first note")
    } else if !index.translate(|id| names.get(id)) {
        Some("it names a method that is not listed")
    } else {
        None
    }
}

/// What the header, the summary and the notes say.
fn declared(metadata: &Metadata, notes: &Notes) -> Facts {
    let settings = notes.settings.as_ref();
    let clock_cost_ps = metadata.number("clock-call-overhead-nsec").map(|ns| ns.saturating_mul(1000));
    let is_sampled = says_sampled(metadata);
    let mut losses: Vec<_> = notes.losses.iter().map(|loss| loss.message.clone()).collect();
    if metadata.key("data-file-overflow") == Some("true") && losses.is_empty() {
        losses.push("its buffer filled up, so later events were lost. Record with a larger buffer, or stream.".into());
    }
    if let Layout::LowOverhead(dump) = metadata.layout {
        losses.push(match dump {
            Dump::AllMethods { .. } => {
                "this low-overhead dump has only each thread's latest events, and no times.".into()
            }
            Dump::LongRunning => {
                "this low-overhead dump has only the calls that ran for some milliseconds or more.".into()
            }
        });
    }
    let mut warnings = notes.warnings.clone();
    if metadata.guesses_clock() {
        let guess = if metadata.layout == Layout::Packets(Encoding::C) { "microseconds" } else { "wall time" };
        warnings.push(format!("No summary names the clock and its unit, so times are taken to be {guess}."));
    }
    Facts {
        version: metadata.version,
        layout: metadata.layout,
        clocks: metadata.clocks,
        has_times: !matches!(metadata.layout, Layout::LowOverhead(Dump::AllMethods { .. })),
        mode: settings.map_or(if is_sampled { Mode::Sample } else { Mode::Trace }, |settings| settings.mode),
        timing: settings.map_or(Timing::Exact, |settings| settings.timing),
        plain_event_ps: settings.map(|settings| settings.plain_event_ps),
        stamped_event_ps: settings.map(|settings| settings.stamped_event_ps).or(clock_cost_ps),
        listed_threads: metadata.threads.len(),
        listed_methods: metadata.methods.len(),
        keys: metadata.keys.clone(),
        losses,
        warnings,
        ..Facts::default()
    }
}

fn threads(index: &Index, metadata: &Metadata) -> Vec<Thread> {
    let mut end = 0;
    let by_thread = index.blocks.chunk_by(|a, b| a.thread == b.thread).map(|blocks| {
        let id = blocks[0].thread;
        let start = end;
        end += blocks.len();
        Thread {
            id,
            name: thread_name(metadata, id).into_owned(),
            first: blocks[0].first,
            last: blocks[blocks.len() - 1].last,
            calls: blocks.iter().map(|block| u64::from(block.events)).sum::<u64>() / 2,
            blocks: start..end,
        }
    });
    by_thread.collect()
}

fn cut(metadata: &Metadata, compression_is_cut: bool, size: u64, events: u64) -> Option<String> {
    let promised = metadata.number("num-method-calls").filter(|promised| *promised > events);
    let shortfall = promised.map(|promised| format!("holds {events} of the {promised} events that its summary counts"));
    let item = if matches!(metadata.layout, Layout::TextHeader | Layout::Streaming) { "record" } else { "packet" };
    let how = match metadata.cut_at {
        _ if metadata.events_at.is_none() && metadata.has_summary && metadata.cut_at == Some(size) => {
            "has the text part and no events; if it is the .key half of a split trace, put the .data file beside it"
                .into()
        }
        _ if metadata.events_at.is_none() => format!("ends at byte {size}, before its first event"),
        Some(offset) => {
            let shortfall = shortfall.map(|shortfall| format!(", and {shortfall}")).unwrap_or_default();
            format!("ends at byte {size}, inside the {item} at byte {offset}{shortfall}")
        }
        None if compression_is_cut => "ends inside its compressed data".into(),
        None if !metadata.has_summary => match metadata.layout {
            Layout::TextHeader => {
                "has no text part; if it is the .data half of a split trace, put the .key file beside it"
            }
            Layout::Streaming => {
                "has no summary, in it or in a .sec file beside it, so the program may have been killed"
            }
            Layout::LowOverhead(_) if !metadata.methods.is_empty() => return None,
            Layout::LowOverhead(_) => "ends before its table of methods",
            Layout::Packets(_) => "has no summary, so the program was killed or is still recording",
        }
        .into(),
        None => shortfall?,
    };
    Some(format!("The file is cut: it {how}."))
}
