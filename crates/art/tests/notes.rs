//! Notes come back from a file as they went in.

use callreel_art::note::{Kind, NoteWriter};
use callreel_art::read::{self, Found, ReadError};
use callreel_art::write::packets;
use callreel_model::note::*;
use callreel_model::{Clocks, Method, MethodId, ThreadId, Times};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn file(notes: &[Note]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = NoteWriter::default();
    packets::header(&mut bytes, Clocks::Wall, 0);
    for note in notes {
        writer.push(note);
        writer.flush(&mut bytes);
    }
    bytes
}

fn read(bytes: &Vec<u8>) -> Result<Vec<Note>, ReadError> {
    let mut notes = Vec::new();
    let metadata = read::metadata(bytes, None, &mut |found| match found {
        Found::Note(note) => notes.push(note),
        Found::Annotations { annotations, .. } => notes.extend(annotations.into_iter().map(Note::Annotation)),
        Found::Events(_) => {}
    })?;
    assert!(metadata.methods.is_empty(), "notes are not methods");
    Ok(notes)
}

fn one_of_each([a, b, c, d]: [u64; 4], [e, f, g]: [u32; 3], text: String, other: String) -> Vec<Note> {
    let first = Times { wall_ns: a, cpu_ns: b };
    let last = Times { wall_ns: c, cpu_ns: d };
    let span = Span { start_ns: a, duration_ns: b };
    let thread = ThreadId(e);
    let method = MethodId(c);
    let flag = e % 2 == 0;
    let (mode, timing) = if flag { (Mode::Count, Timing::Exact) } else { (Mode::Auto, Timing::Adaptive) };
    let properties = vec![(text.clone(), other.clone())];
    let opened = vec![OpenCall { method, entered: last, partial: flag }; 2];
    vec![
        Note::Settings(Settings {
            mode,
            timing,
            plain_event_ps: a,
            stamped_event_ps: b,
            started_unix_ns: c,
            properties,
            options: flag.then(|| text.clone()),
        }),
        Note::Block(BlockIndex {
            thread,
            events: f,
            stamps: g,
            first,
            last,
            closed: e,
            opened,
            supplied_entries: g,
            supplied_exits: f,
            guessed_ns: d,
        }),
        Note::Loss(Loss {
            cause: if flag { LossCause::MaxSize } else { LossCause::TooManyThreads },
            at_ns: d,
            message: text.clone(),
        }),
        Note::Skipped(Skipped { class: text.clone(), method: flag.then(|| other.clone()), reason: other.clone() }),
        Note::Interpolated(method),
        Note::from(Wait {
            thread,
            kind: WaitKind::ALL[f as usize % WaitKind::ALL.len()],
            awaits: [Awaited::Unknown, Awaited::Job, Awaited::Progress][g as usize % 3],
            span,
            method: flag.then_some(method),
            stack: flag.then_some(g),
        }),
        Note::GcPause(span),
        Note::PatternMatches(PatternMatches {
            option: other.clone(),
            pattern: text.clone(),
            classes: a,
            near: vec![other.clone()],
        }),
        Note::Annotation(Annotation {
            after_events: Some(d),
            data: Allocation {
                thread: flag.then_some(thread),
                at_ns: a,
                class: f,
                stack: Some(g),
                count: b,
                bytes: c,
                exact: flag,
            }
            .into(),
        }),
        Note::AliveAt(a),
        Note::Edge(EdgeCount { caller: flag.then_some(MethodId(a)), callee: method, calls: a, unwinds: b, partial: d }),
        Note::Paused(span),
        Note::RingStart(b),
        Note::Trigger(Trigger { rule: text.clone(), thread, method, span, threw: flag, is_running: !flag }),
        Note::ProbesRemoved(ProbesRemoved { method, at_ns: d }),
        Note::Stack(Stack { id: f, frames: vec![method, MethodId(a)], is_cut: !flag }),
        Note::AllocatedClass(AllocatedClass { id: g, name: text.clone() }),
        Note::Code(Code {
            method,
            address: a,
            loaded_ns: flag.then_some(b),
            tier: Some(f),
            architecture: text.clone(),
            machine_code: MachineCode(d.to_le_bytes().into()),
            is_osr: flag,
        }),
        Note::CodeUnloaded(CodeUnloaded { address: a, at_ns: b }),
        Note::Sampling(Sampling {
            technique: text.clone(),
            interval_ns: a,
            samples: b,
            failed: c,
            at_safepoints: d,
            cut: e.into(),
            repeated: f.into(),
        }),
        Note::from(Label {
            thread,
            kind: LabelKind::ALL[f as usize % LabelKind::ALL.len()],
            span,
            text: text.as_str().into(),
            raw: flag.then(|| other.clone()),
            method: Some(method),
            threw: flag,
            partial: !flag,
            is_continued: flag,
            hides_outer: flag,
            number: a,
        }),
        Note::from(LabelCount {
            labels: vec![(LabelKind::Http, text.as_str().into()), (LabelKind::Sql, other.as_str().into())],
            method: flag.then_some(method),
            count: d,
        }),
        Note::from(Capture {
            line: flag.then_some(7),
            thread,
            span,
            method,
            arguments: text.as_str().into(),
            result: Some(other.clone()),
            exception: flag.then(|| text.clone()),
            partial: flag,
            skipped_before: b,
        }),
        Note::from(Thrown {
            thread: Some(thread),
            span,
            class: other.as_str().into(),
            site: Some(method),
            count: a,
            message: flag.then(|| text.clone()),
        }),
        Note::from(Contention {
            thread,
            span,
            lock: text.as_str().into(),
            holders: vec![(ThreadId(g), b)],
            partial: flag,
        }),
        Note::from(Task {
            thread,
            kind: TaskKind::Stage,
            span,
            origin: ThreadId(g),
            handed_ns: a,
            number: b,
            is_doubtful: flag,
            partial: !flag,
        }),
        Note::from(TestCounts {
            test: text.as_str().into(),
            number: a,
            calls: vec![((flag.then_some(method), method), b)],
            statements: vec![(other.as_str().into(), a)],
        }),
        Note::from(Suspension {
            thread,
            at_ns: a,
            method,
            continuation: b as u32,
            is_resumption: flag,
            awaited: flag.then_some(method),
        }),
        Note::from(Survivor {
            allocation: Allocation { thread: Some(thread), at_ns: a, count: b, ..Allocation::default() },
        }),
        Note::Warning(text),
        Note::Counting(Counting { method, at_ns: a, is_counted: flag }),
        Note::Counts(Counts { span, methods: vec![MethodCount { method, calls: b, unwinds: d }; 2] }),
        Note::Samples(Samples {
            thread,
            samples: vec![StackSample {
                at_ns: a,
                cpu_ns: b,
                queued_ns: d,
                shared: f,
                frames: vec![method],
                is_cut: flag,
            }],
        }),
        Note::WaitStack(Stack { id: g, frames: vec![method; 3], is_cut: flag }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_kind_comes_back_and_any_cut_keeps_those_before_it(wide: [u64; 4], narrow: [u32; 3], text: String, other: String, cut: prop::sample::Index) {
        let notes = one_of_each(wide, narrow, text, other);
        let bytes = file(&notes);
        prop_assert_eq!(&read(&bytes).unwrap(), &notes);
        let length = 32 + cut.index(bytes.len() - 32);
        let whole = (0..=notes.len()).rev().find(|count| file(&notes[..*count]).len() <= length).unwrap();
        prop_assert_eq!(&read(&bytes[..length].to_vec()).unwrap()[..], &notes[..whole]);
    }
}

#[test]
fn a_note_longer_than_a_packet_is_joined_again() {
    let notes = [Note::Warning("é".repeat(100_000)), Note::Warning("next".into())];
    assert_eq!(read(&file(&notes)).unwrap(), notes);
}

#[test]
fn a_record_from_before_a_field_was_added_takes_its_default() {
    // Thread 1 slept from 2 ns for 3 ns, in no method. The first release wrote nothing after that.
    let mut bytes = file(&[]);
    let [class, name, signature, source] = ["callreel.Note", "wait", "()V", "1:BQEDAgMA"].map(str::to_owned);
    packets::method(&mut bytes, MethodId(0x7F00_0005), &Method { class, name, signature, source });
    let span = Span { start_ns: 2, duration_ns: 3 };
    let wait = Wait {
        thread: ThreadId(1),
        kind: WaitKind::Sleep,
        span,
        method: None,
        stack: None,
        awaits: Default::default(),
    };
    assert_eq!(read(&bytes).unwrap(), [Note::from(wait)]);
}

#[test]
fn an_allocation_of_the_first_release_is_read_as_an_annotation() {
    // At 2 ns thread 1 made one object of class 3 and 24 bytes, in stack 4.
    let mut bytes = file(&[]);
    let [class, name, signature, source] =
        ["callreel.Note", "allocation", "()V", "1:CQEBAgMBBAEYAQ=="].map(str::to_owned);
    packets::method(&mut bytes, MethodId(0x7F00_0011), &Method { class, name, signature, source });
    let allocation =
        Allocation { thread: Some(ThreadId(1)), at_ns: 2, class: 3, stack: Some(4), count: 1, bytes: 24, exact: true };
    assert_eq!(read(&bytes).unwrap(), [Note::from(allocation)]);
}

#[test]
fn the_round_trip_has_every_kind_that_is_written() {
    let notes = one_of_each([1; 4], [1; 3], String::new(), String::new());
    let text = String::from_utf8_lossy(&file(&notes)).into_owned();
    let is_missing = |kind: &Kind| !text.contains(&format!("\t{}\t", kind.name()));
    assert_eq!(Kind::ALL.into_iter().filter(is_missing).collect::<Vec<_>>(), [Kind::Wait, Kind::Allocation]);
    let kinds =
        notes.iter().filter_map(|note| if let Note::Annotation(it) = note { Some(it.data.kind()) } else { None });
    assert_eq!(kinds.collect::<Vec<_>>(), AnnotationKind::ALL);
}

#[test]
fn each_packet_of_annotations_has_one_thread_and_counts_the_blocks_written_with_it() {
    let wait = |thread, start_ns| {
        let span = Span { start_ns, duration_ns: 1 };
        let wait = Wait {
            thread: ThreadId(thread),
            kind: WaitKind::Park,
            span,
            method: None,
            stack: None,
            awaits: Default::default(),
        };
        Note::Annotation(Annotation { after_events: Some(2), data: wait.into() })
    };
    let mut writer = NoteWriter::default();
    writer.push(&Note::Block(BlockIndex { thread: ThreadId(1), events: 10, ..BlockIndex::default() }));
    (0..20_000).for_each(|number| writer.push(&wait(1 + number % 2, number.into())));
    let mut bytes = file(&[]);
    let most_bytes = bytes.len() + writer.pending_bytes() * 3 / 2;
    writer.flush(&mut bytes);
    assert!(bytes.len() <= most_bytes);
    let mut counts = Vec::new();
    read::metadata(&bytes, None, &mut |found| {
        let Found::Annotations { annotations, .. } = found else { return };
        let thread = annotations[0].data.thread();
        let after_events = Some(if thread == Some(ThreadId(1)) { 12 } else { 2 });
        assert!(annotations.iter().all(|it| (it.data.thread(), it.after_events) == (thread, after_events)));
        counts.push(annotations.len());
    })
    .unwrap();
    assert!(counts.len() > 2);
    assert_eq!(counts.iter().sum::<usize>(), 20_000);
}

#[test]
fn unknown_kinds_are_skipped_and_a_newer_format_is_refused() {
    let bytes = file(&[Note::Warning("a".into())]);
    let mut unknown_kind = bytes.clone();
    unknown_kind[33] = 200;
    assert_eq!(read(&unknown_kind).unwrap(), []);
    let mut newer = bytes.clone();
    newer[bytes.iter().rposition(|byte| *byte == b':').unwrap() - 1] = b'2';
    assert!(read(&newer).unwrap_err().to_string().starts_with("at byte 32, its notes are in format 2"));
}
