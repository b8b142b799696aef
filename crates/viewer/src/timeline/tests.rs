//! The zoom index against the plain walk that `dump` and the exports use.

use callreel_analysis::{CallRow, CallRows, Filters};
use callreel_model::{Clocks, MethodIndex};
use callreel_source::OpenOptions;
use callreel_testkit::Recording;

use super::*;

/// Two threads that wander through 12 methods, with bursts, long gaps, calls of no length and exceptions.
fn wandering(block_events: u32) -> Arc<Selection> {
    let mut recording = Recording::new(Clocks::Dual);
    let mut seed = 7u64;
    recording.block_events = block_events;
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    for thread in [1, 2] {
        recording.thread(thread, "worker");
        let mut now = 0;
        let mut depth = 0;
        for _ in 0..12_000 {
            now += if random(300) == 0 { 200_000 } else { random(4) * 10 };
            if random(16) >= depth {
                recording.enter(&format!("app.C{}.m", random(12)), now);
                depth += 1;
            } else {
                _ = if random(50) == 0 { recording.unwind(now) } else { recording.exit(now) };
                depth -= 1;
            }
        }
    }
    let trace = Trace::from_reader("test", &recording.bytes()[..], OpenOptions::default()).unwrap();
    Arc::new(Selection::new(trace, &Filters::default()).unwrap())
}

fn filtered(base: &Selection) -> [Selection; 2] {
    let patterns = |text: &str| vec![text.parse().unwrap()];
    let narrow = Filters { focus: patterns("app.C1"), hide: patterns("app.C2"), ..Filters::default() };
    [Filters::default(), narrow].map(|filters| base.refiltered(&filters).unwrap())
}

/// By thread, then by entry.
fn all_calls(selection: &Selection) -> Vec<CallRow> {
    let mut walk = selection.walk();
    let mut calls = CallRows::new(selection);
    let mut rows = Vec::new();
    while let Some(batch) = walk.next_batch().unwrap() {
        calls.take(&batch, &mut rows);
    }
    rows.sort_by_key(|row| (row.thread, row.id));
    rows
}

type Drawn = (u64, u64, MethodIndex, u32, bool, bool);

fn of_row(row: &CallRow) -> Drawn {
    let start = row.entered.wall_ns;
    (start, start + row.inclusive.wall_ns, row.method, row.depth, row.unwind, row.partial)
}

fn of_slice(slice: &Slice) -> Drawn {
    (slice.start, slice.end, slice.method, slice.depth, slice.unwind, slice.partial)
}

#[test]
fn a_picture_has_every_call_wider_than_a_cell_and_none_that_did_not_happen() {
    for block_events in [7, 3000] {
        let base = wandering(block_events);
        let timeline = Timeline::new(base.clone());
        let thread = ThreadIndex(1);
        let end = *timeline.extent(thread).end();
        for selection in filtered(&base) {
            let calls: Vec<_> = all_calls(&selection).iter().filter(|row| row.thread == thread).map(of_row).collect();
            let known = foldhash::HashSet::from_iter(&calls);
            let ranges = [0..=end, end / 3..=end / 2, end / 2..=end / 2 + 900, end..=end + 9, end + 1..=end + 9];
            for (range, shift) in ranges.iter().flat_map(|range| [0, 5, 12, 17, 20, 40].map(|shift| (range, shift))) {
                let track = Track { thread, shift, first_row: 0, rows: 100, stride: 1 };
                let strip = timeline.picture(&selection, &[track], range.clone()).unwrap().remove(0);
                let drawn: Vec<_> = strip.slices.iter().map(of_slice).collect();
                assert!(drawn.iter().all(|call| known.contains(call)), "{range:?} at {shift}");
                let is_wide = |call: &&Drawn| call.0 >> shift != call.1 >> shift;
                let in_range = calls.iter().filter(|call| call.1 >= *range.start() && call.0 <= *range.end());
                assert!(in_range.filter(is_wide).eq(drawn.iter().filter(is_wide)), "{range:?} at {shift}");
                let cells = ((range.end() - range.start()) >> shift) + 2;
                assert!(drawn.len() as u64 <= 2 * cells * u64::from(strip.rows));
            }
        }
    }
}

#[test]
fn a_short_burst_and_its_exception_show_from_afar() {
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "idle").enter("app.A.rare", 5_000_010).call("app.A.inner", 5_000_012, 5_000_014);
    recording.unwind(5_000_020).call("app.A.last", 900_000_000, 900_000_001);
    let trace = Trace::from_reader("test", &recording.bytes()[..], OpenOptions::default()).unwrap();
    let base = Arc::new(Selection::new(trace, &Filters::default()).unwrap());
    let track = Track { thread: ThreadIndex(0), shift: 20, first_row: 0, rows: 9, stride: 1 };
    let strip = Timeline::new(base.clone()).picture(&base, &[track], 0..=1 << 30).unwrap().remove(0);
    let names: Vec<_> = strip.slices.iter().map(|slice| base.method(slice.method).name.as_str()).collect();
    assert_eq!((names, strip.throws), (vec!["rare", "inner", "last"], vec![5_000_020]));
}

#[test]
fn search_visits_every_match_once_in_both_directions_with_its_clocks_and_stack() {
    let base = wandering(500);
    let timeline = Timeline::new(base.clone());
    timeline.build_index(|| true);
    for selection in filtered(&base) {
        let wanted: Vec<_> = selection.methods().iter().map(|method| method.class == "app.C5").collect();
        let all = all_calls(&selection);
        let mut expected: Vec<_> = all.iter().filter(|row| wanted[row.method.get()]).collect();
        expected.sort_by_key(|row| row.entered.wall_ns);
        assert!(expected.len() > 100);
        for (direction, start) in [(Direction::Forward, 0), (Direction::Backward, u64::MAX)] {
            let mut cursor = (start, None);
            for row in &expected {
                let id = timeline.search(&selection, Wanted::Methods(&wanted), cursor, direction).unwrap().unwrap();
                let call = timeline.call(&selection, id).unwrap().unwrap();
                assert_eq!((id.block.thread, of_slice(&call.slice)), (row.thread, of_row(row)));
                assert_eq!((call.cpu_ns, call.callers.len() as u32), (Some(row.inclusive.cpu_ns), row.depth));
                let parent = all.binary_search_by_key(&(row.thread, row.parent_id), |row| (row.thread, Some(row.id)));
                let caller = call.callers.last().map(|(id, _)| timeline.call(&selection, *id).unwrap().unwrap().slice);
                assert_eq!(caller.as_ref().map(of_slice), parent.ok().map(|index| of_row(&all[index])));

                let Slice { start, end, method, depth, .. } = call.slice;
                let located = timeline.locate(&selection, row.thread, method, [start, end], Some(depth)).unwrap();
                assert_eq!(of_slice(&timeline.call(&selection, located.unwrap()).unwrap().unwrap().slice), of_row(row));
                cursor = (start, Some(id));
            }
            assert_eq!(timeline.search(&selection, Wanted::Methods(&wanted), cursor, direction).unwrap(), None);
            expected.reverse();
        }
    }
}
