//! What comes out of the writers, as our own reader sees it.

use std::cell::RefCell;
use std::io::Read;

use callreel_analysis::{Allocations, Filters, Profile, Selection};
use callreel_export::{ArtBuffer, Export, Format, Options};
use callreel_model::Clocks;
use callreel_model::note::{Allocation, Note, Wait, WaitKind};
use callreel_source::{OpenOptions, SourceError, Trace};
use callreel_testkit::Recording;

fn select(bytes: &[u8], filters: &Filters) -> Selection {
    Selection::new(Trace::from_reader("test", bytes, OpenOptions::default()).unwrap(), filters).unwrap()
}

fn shop() -> Recording {
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "main").enter("shop.Api.order", 1_000).call("shop.Db.query", 2_000, 5_000);
    recording.wait(WaitKind::Sleep, 6_000, 8_000).allocation("shop.Line", &["shop.Api.order"], 24, 8_500).exit(9_000);
    recording.thread(2, "worker").call("shop.Db.query", 3_000, 4_000);
    recording
}

/// The output, and what the user was told.
fn export(format: Format, selection: &Selection) -> (Vec<u8>, String) {
    let mut out = Vec::new();
    let told = RefCell::new(String::new());
    let tell = |sentence: &str| told.borrow_mut().push_str(sentence);
    let mut export = Export::new(Options::new(format), &mut out, &tell).unwrap();
    export.add(selection, &()).unwrap();
    export.finish("test", &[]).unwrap();
    (out, told.into_inner())
}

fn profile(selection: &Selection) -> Vec<(String, u64, u64)> {
    let mut profile = Profile::default();
    profile.add(selection, &()).unwrap();
    profile.rows().iter().map(|row| (row.method.name.clone(), row.calls, row.wall.exclusive_ns)).collect()
}

#[test]
fn both_of_androids_formats_keep_the_profile_and_only_one_the_annotations() {
    let original = select(&shop().bytes(), &Filters::default());
    for (format, keeps) in [(Format::Art3, false), (Format::Art5, true)] {
        let (bytes, told) = export(format, &original);
        let copy = select(&bytes, &Filters::default());
        assert_eq!(profile(&copy), [("order".into(), 1, 5_000), ("query".into(), 2, 4_000)]);
        assert_eq!([copy.has_waits(), copy.has_allocations()], [keeps; 2]);
        assert_eq!([told.contains("Waits and GC pauses"), told.contains("Allocations are left out")], [!keeps; 2]);
    }
}

#[test]
fn a_time_range_clips_the_waits_that_are_carried() {
    let part = select(&shop().bytes(), &Filters { from_ns: Some(7_000), ..Filters::default() });
    let copy = select(&export(Format::Art5, &part).0, &Filters::default());
    let spans: Vec<_> = copy.trace().all_annotations::<Wait>().map(|wait| wait.unwrap().span).collect();
    assert_eq!(spans.iter().map(|span| [span.start_ns, span.end_ns()]).collect::<Vec<_>>(), [[7_000, 8_000]]);
}

#[test]
fn a_total_still_includes_the_traced_objects_of_its_class() {
    let mut recording = shop();
    let class = recording.allocated_class("shop.Line");
    recording.note(Note::from(Allocation {
        at_ns: 9_000,
        class,
        count: 10,
        bytes: 240,
        exact: true,
        ..Default::default()
    }));
    let copy = export(Format::Art5, &select(&recording.bytes(), &Filters::default())).0;
    let mut sums = Allocations::default();
    sums.add(&select(&copy, &Filters::default())).unwrap();
    assert_eq!(sums.rows().iter().map(|row| (row.count, row.stack.len())).collect::<Vec<_>>(), [(9, 0), (1, 1)]);
}

#[test]
fn folded_stacks_have_the_self_time_of_each_path() {
    let text = String::from_utf8(export(Format::Folded, &select(&shop().bytes(), &Filters::default())).0).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["shop.Api.order 5000", "shop.Api.order;shop.Db.query 3000", "shop.Db.query 1000"]);
}

#[test]
fn a_buffer_has_all_threads_in_order_of_time_until_it_is_full() {
    let room_for_four = 32 + 4 * 14;
    let selection = select(&shop().bytes(), &Filters::default());
    let mut buffer = ArtBuffer::of(&selection, room_for_four, Clocks::Wall, false).unwrap();
    let mut bytes = Vec::new();
    assert_eq!(buffer.file.read_to_end(&mut bytes).unwrap(), buffer.bytes as usize);
    assert_eq!(buffer.remarks[0], "the trace has 4 records, and then the client's buffer was full");
    let mut events = Vec::new();
    let read = select(&bytes, &Filters::default()).trace().raw_events(|event| {
        events.push((event.thread.0, event.at.wall_ns));
        Ok::<_, SourceError>(())
    });
    read.unwrap();
    assert_eq!(events, [(0, 1_000), (0, 2_000), (1, 3_000), (1, 4_000)]);
}
