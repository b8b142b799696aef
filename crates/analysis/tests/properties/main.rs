//! Random calls, written in every layout and read in every way, against a plain model.

mod plain;

use std::collections::BTreeMap;

use callreel_analysis::*;
use callreel_model::{Action, Clocks, Method};
use callreel_source::{OpenOptions, SourceError, Trace};
use callreel_testkit::{AndroidEvent, AndroidLayout, AndroidTrace, Recording};
use plain::PlainCall;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const SERIAL: Parallelism = Parallelism { workers: 1, run_events: u64::MAX };
/// Every block is a run of its own, unless its stack is deep.
const PARALLEL: Parallelism = Parallelism { workers: 3, run_events: 1 };

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Calls may be left open.
    Nested,
    /// Exits may also be missing, stray or without an entry.
    Broken,
}

/// Times are even numbers of microseconds, and often repeat.
fn events(shape: Shape) -> impl Strategy<Value = Vec<AndroidEvent>> {
    let gap = prop_oneof![3 => 0..3u64, 2 => 0..100u64, 1 => 0..100_000u64];
    prop::collection::vec((0..20u32, 0..40u32, 0..6u32, gap, 0..3u64), 1..120).prop_map(move |choices| {
        let mut thread = 0;
        let mut wall_us = 0;
        let mut cpu_us = [0; 3];
        let mut stacks = [const { Vec::new() }; 3];
        let events = choices.into_iter().map(|(switch, kind, other, gap, cpu_share)| {
            thread = if switch < 3 { switch as usize } else { thread };
            wall_us += 2 * gap;
            cpu_us[thread] += gap * cpu_share / 2 * 2;
            let exit = if kind % 5 == 0 { Action::Unwind } else { Action::Return };
            let stack: &mut Vec<u32> = &mut stacks[thread];
            let (action, method) = match kind {
                0..20 if shape == Shape::Broken && (kind == 0 || stack.is_empty()) => {
                    stack.truncate(stack.iter().rposition(|method| *method == other).unwrap_or(stack.len()));
                    (exit, other)
                }
                0..20 if !stack.is_empty() => (exit, stack.pop().unwrap()),
                _ => {
                    stack.push(other);
                    (Action::Enter, other)
                }
            };
            AndroidEvent { thread: thread as u32 + 1, action, method, wall_us, cpu_us: cpu_us[thread] }
        });
        events.collect()
    })
}

fn clocks() -> impl Strategy<Value = Clocks> {
    prop::sample::select(&[Clocks::Wall, Clocks::Cpu, Clocks::Dual][..])
}

/// Ranges end at odd microseconds, unless `ends_on_events`.
fn filters(events: &[AndroidEvent], clocks: Clocks, choices: [Option<Index>; 4], ends_on_events: bool) -> Filters {
    let [focus, hide, from, until] = choices;
    let pattern = |choice: Index| choice.get(&["app.C1", "**::m0", "app.C2::m5"]).parse().unwrap();
    let time = |choice: Index| {
        plain::times(choice.get(events), clocks).main_ns(clocks) + if ends_on_events { 0 } else { 1000 }
    };
    let from_ns = from.map(time);
    let until_ns = until.map(time).filter(|until| *until > from_ns.unwrap_or(0));
    let focus = focus.map(pattern).into_iter().collect();
    let hide = hide.map(pattern).into_iter().collect();
    Filters { focus, hide, from_ns, until_ns, ..Filters::default() }
}

fn recording(events: &[AndroidEvent], clocks: Clocks, block_events: u32) -> Vec<u8> {
    let mut recording = Recording::new(clocks);
    recording.block_events = block_events;
    for event in events {
        let method = recording.method(&format!("app.C{}.m{}(I)V", event.method % 3, event.method));
        recording.thread(event.thread, &format!("t{}", event.thread)).event(
            event.action,
            method,
            plain::times(event, clocks),
        );
    }
    recording.bytes()
}

fn open(bytes: &[u8], reindex: bool) -> Result<Trace, SourceError> {
    Trace::from_reader("test", bytes, OpenOptions { reindex })
}

fn select(bytes: &[u8], filters: &Filters, parallelism: Parallelism) -> Selection {
    let mut selection = Selection::new(open(bytes, false).unwrap(), filters).unwrap();
    selection.parallelism = parallelism;
    selection
}

fn number(method: &Method) -> u32 {
    method.name[1..].parse().unwrap()
}

fn walked(selection: &Selection, restriction: Restriction) -> Vec<PlainCall> {
    let mut walk = Walk::new(selection, restriction);
    let mut calls = Vec::new();
    let mut path = Vec::new();
    while let Some(batch) = walk.next_batch().unwrap() {
        let thread = selection.thread(batch.thread).id.0 & 0xFFFF;
        for event in batch.events {
            match *event {
                Event::Enter(call) => path.push(number(selection.method(call.method))),
                Event::Exit(call, exit) => {
                    let entered = call.entered;
                    let left = exit.at;
                    let unwind = exit.unwind;
                    let partial = exit.partial;
                    calls.push(PlainCall { thread, path: path.clone(), entered, left, unwind, partial });
                    assert_eq!(path.pop(), Some(number(selection.method(call.method))));
                }
            }
        }
    }
    assert!(path.is_empty());
    calls
}

fn assert_every_view_sums(selection: &Selection, calls: &[PlainCall]) {
    let mut profile = Profile::with_spreads();
    let mut tree = CallTree::new(false);
    let mut graph = CallGraph::default();
    let mut exceptions = Exceptions::default();
    [profile.add(selection, &()), tree.add(selection, &()), graph.add(selection, &()), exceptions.add(selection, &())]
        .into_iter()
        .for_each(Result::unwrap);
    let last = |path: &[u32]| path[path.len() - 1];
    let by_method: BTreeMap<_, _> = profile.rows().iter().map(|row| (number(row.method), row.figures())).collect();
    assert_eq!(by_method, plain::sum_by(calls, last));
    let mut without_spreads = Profile::default();
    without_spreads.add(selection, &()).unwrap();
    let counts = |profile: &Profile| {
        profile.rows().iter().map(|row| (row.figures(), row.unwinds, row.partial)).collect::<Vec<_>>()
    };
    assert_eq!(counts(&without_spreads), counts(&profile));
    let clocks = selection.clocks();
    for row in profile.rows() {
        let own = || calls.iter().filter(|call| last(&call.path) == number(row.method));
        assert_eq!(
            [row.unwinds, row.partial],
            [own().filter(|call| call.unwind).count() as u64, own().filter(|call| call.partial).count() as u64]
        );
        let mut whole: Vec<_> =
            own().filter(|call| !call.partial).map(|call| call.left.since(call.entered).main_ns(clocks)).collect();
        whole.sort_unstable();
        let spread = if clocks.has_wall() { row.wall_spread() } else { row.cpu_spread() };
        assert_eq!(
            spread.map(|spread| [spread.min_ns, spread.max_ns]),
            whole.first().map(|min| [*min, whole[whole.len() - 1]])
        );
        for (found, percent) in spread.into_iter().flat_map(|spread| [(spread.median_ns, 50), (spread.p99_ns, 99)]) {
            let exact = whole[(whole.len() * percent).div_ceil(100) - 1];
            assert!(found.abs_diff(exact) <= exact / 100, "{found} is not within 1 % of {exact}");
        }
        let unwound =
            exceptions.rows().iter().find(|found| found.method == row.method).map(|found| found.unwound.calls);
        assert_eq!(unwound.unwrap_or(0), row.unwinds);
    }
    let by_path = tree.nodes().iter().zip(0..).map(|(&Node { calls, inclusive, exclusive, .. }, index)| {
        let mut path: Vec<_> = tree.path(NodeIndex(index)).map(|node| number(&tree.methods()[node.method])).collect();
        path.reverse();
        (path, Figures { calls, inclusive, exclusive })
    });
    assert_eq!(by_path.collect::<BTreeMap<_, _>>(), plain::sum_by(calls, <[u32]>::to_vec));
    let by_edge = graph.edges().into_iter().map(|edge| ((edge.caller.map(number), number(edge.callee)), edge.figures));
    assert_eq!(
        by_edge.collect::<BTreeMap<_, _>>(),
        plain::sum_by(calls, |path| (path.iter().rev().nth(1).copied(), last(path)))
    );
    let by_thread = selection.thread_rows(&()).unwrap().into_iter().map(|row| row.activity.calls as usize);
    assert!(by_thread.eq(calls.chunk_by(|a, b| a.thread == b.thread).map(<[_]>::len)));
}

/// Reads all that there is, and returns the number of records and whether the file is complete.
fn read_through(bytes: &[u8]) -> Result<(u64, bool), SourceError> {
    let selection = Selection::new(open(bytes, false)?, &Filters::default()).unwrap();
    let mut profile = Profile::default();
    let mut walk = selection.walk();
    let facts = selection.trace().facts();
    let summed = profile.add(&selection, &());
    while walk.next_batch().inspect_err(|_| assert!(summed.is_err()))?.is_some() {}
    summed.expect("sums and walks find the same damage");
    assert_eq!(profile.rows().iter().map(|row| row.calls).sum::<u64>(), facts.calls);
    Ok((facts.events, facts.is_complete()))
}

#[test]
fn a_tree_with_too_many_paths_is_cut_off_and_keeps_its_total() {
    let event = |n: u64| {
        let action = if n < 40 { Action::Enter } else { Action::Return };
        AndroidEvent { thread: 1, action, method: 0, wall_us: n, cpu_us: 0 }
    };
    let selection =
        select(&recording(&(0..80).map(event).collect::<Vec<_>>(), Clocks::Wall, 7), &Filters::default(), PARALLEL);
    for (max_paths, nodes, caveats) in [(40, 40, 0), (39, 32, 1), (0, 1, 1)] {
        let mut tree = CallTree::new(false);
        tree.max_paths = Some(max_paths);
        tree.add(&selection, &()).unwrap();
        assert_eq!((tree.nodes().len(), tree.caveats().len()), (nodes, caveats));
        assert_eq!(tree.nodes().iter().map(|node| node.exclusive.wall_ns).sum::<u64>(), 79_000);
    }
}

#[test]
fn a_tree_that_is_cut_off_midway_is_the_top_of_the_whole_tree() {
    let mut recording = Recording::new(Clocks::Wall);
    let mut random = 1u64;
    let mut depth = 0;
    recording.thread(1, "main").block_events = 50;
    for now in 0..6000 {
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        if depth == 0 || (random >> 33) % 160 > depth {
            _ = recording.enter(&format!("a.B.m{}", random >> 62), now);
            depth += 1;
        } else {
            _ = recording.exit(now);
            depth -= 1;
        }
        if now % 500 == 499 {
            (0..std::mem::take(&mut depth)).for_each(|_| _ = recording.exit(now));
        }
    }
    let bytes = recording.bytes();
    let paths = |max_paths, parallelism| {
        let mut tree = CallTree::new(false);
        tree.max_paths = max_paths;
        tree.add(&select(&bytes, &Filters::default(), parallelism), &()).unwrap();
        let rows = (0..).map(NodeIndex).zip(tree.nodes()).map(|(index, node)| {
            let path = tree.path(index).map(|node| tree.methods()[node.method].name.clone());
            (path.collect::<Vec<_>>(), (node.calls, node.inclusive))
        });
        rows.collect::<BTreeMap<_, _>>()
    };
    let whole = paths(None, SERIAL);
    let top = |depth: usize| BTreeMap::from_iter(whole.clone().into_iter().filter(|(path, _)| path.len() <= depth));
    for (depth, next) in [(64, 48), (48, 32), (32, 16), (16, 4), (4, 1)] {
        let most = top(depth);
        let fewer = top(next);
        assert!(whole.len() > most.len());
        for parallelism in [SERIAL, PARALLEL] {
            assert!(paths(Some(most.len()), parallelism) == most, "at depth {depth}");
            assert!(paths(Some(most.len() - 1), parallelism) == fewer, "at depth {next}");
        }
    }
}

fn any_file(events: &[AndroidEvent], clocks: Clocks, choice: Index) -> Vec<u8> {
    let layouts: Vec<_> = AndroidLayout::all(clocks).into_iter().map(Some).chain([None, None]).collect();
    choice
        .get(&layouts)
        .map_or_else(|| recording(events, clocks, 9), |layout| AndroidTrace::new(layout, clocks, events).bytes())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_layout_gives_back_the_calls_written(events in events(Shape::Nested), clocks in clocks(), block_events in 1..40u32) {
        let android = AndroidLayout::all(clocks).into_iter().map(|layout| AndroidTrace::new(layout, clocks, &events).bytes());
        for (bytes, reindex) in android.chain([recording(&events, clocks, block_events)]).flat_map(|bytes| [(bytes.clone(), false), (bytes, true)]) {
            let selection = Selection::new(open(&bytes, reindex).unwrap(), &Filters::default()).unwrap();
            let facts = selection.trace().facts();
            prop_assert_eq!(walked(&selection, Restriction::default()), plain::repair(&events, clocks), "{}", facts.layout);
            prop_assert_eq!((facts.events, facts.is_complete(), facts.clocks), (events.len() as u64, true, clocks));
        }
    }

    #[test]
    fn broken_stacks_are_repaired_by_one_rule(events in events(Shape::Broken), clocks in clocks()) {
        let expected = plain::repair(&events, clocks);
        // In D an exit names no method, so it cannot be stray.
        for layout in AndroidLayout::all(clocks).into_iter().filter(|layout| *layout != AndroidLayout::PacketsD) {
            let selection = select(&AndroidTrace::new(layout, clocks, &events).bytes(), &Filters::default(), PARALLEL);
            prop_assert_eq!(&walked(&selection, Restriction::default()), &expected, "{:?}", layout);
            assert_every_view_sums(&selection, &expected);
        }
    }

    #[test]
    fn filters_follow_the_model(events in events(Shape::Nested), clocks in clocks(), block_events in 1..20u32, mut choices: [Option<Index>; 4]) {
        choices[2..].iter_mut().filter(|_| clocks == Clocks::Dual).for_each(|end| *end = None);
        let filters = filters(&events, clocks, choices, false);
        let selection = select(&recording(&events, clocks, block_events), &filters, PARALLEL);
        let expected = plain::filter(&plain::repair(&events, clocks), &filters, clocks);
        prop_assert_eq!(&walked(&selection, Restriction::default()), &expected);
        assert_every_view_sums(&selection, &expected);
    }

    #[test]
    fn parallel_and_serial_results_agree(events in events(Shape::Nested), clocks in clocks(), block_events in 1..20u32, choices: [Option<Index>; 4], compensate: bool) {
        let filters = Filters { compensate, ..filters(&events, clocks, choices, true) };
        let expected = walked(&select(&recording(&events, clocks, u32::MAX), &filters, SERIAL), Restriction::default());
        for parallelism in [SERIAL, PARALLEL] {
            assert_every_view_sums(&select(&recording(&events, clocks, block_events), &filters, parallelism), &expected);
        }
    }

    #[test]
    fn a_restricted_walk_keeps_whole_every_call_that_overlaps(events in events(Shape::Nested), clocks in clocks(), block_events in 1..10u32, choices: [Option<Index>; 4], ends: [Option<Index>; 4]) {
        let selection = select(&recording(&events, clocks, block_events), &filters(&events, clocks, choices, true), SERIAL);
        let Filters { from_ns, until_ns, .. } = filters(&events, clocks, ends, true);
        let (all, some) = (walked(&selection, Restriction::default()), walked(&selection, Restriction { threads: None, from_ns, until_ns }));
        prop_assert!(some.iter().all(|call| all.contains(call)));
        let overlaps = |call: &&PlainCall| call.left.main_ns(clocks) >= from_ns.unwrap_or(0) && call.entered.main_ns(clocks) <= until_ns.unwrap_or(u64::MAX);
        prop_assert_eq!(some.iter().filter(overlaps).collect::<Vec<_>>(), all.iter().filter(overlaps).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 50, ..Default::default() })]

    #[test]
    fn every_cut_is_told_and_a_longer_file_never_yields_less(events in events(Shape::Nested), clocks in clocks(), layout: Index) {
        let (bytes, mut most) = (any_file(&events[..events.len().min(40)], clocks, layout), 0);
        for length in 32..bytes.len() {
            let (found, is_complete) = read_through(&bytes[..length]).unwrap_or_else(|error| panic!("cut at {length}: {error}"));
            prop_assert!(found >= most, "{found} events at {length} bytes, and {most} before");
            prop_assert_eq!(is_complete, bytes[..length].ends_with(b"*end") && length == bytes.len() - 1, "at {}", length);
            most = found;
        }
        prop_assert!(most + 1 >= events.len().min(40) as u64);
    }

    #[test]
    fn damage_anywhere_gives_consistent_totals_or_an_error(events in events(Shape::Nested), clocks in clocks(), layout: Index, damage in prop::collection::vec(any::<(Index, u8)>(), 300)) {
        let intact = any_file(&events, clocks, layout);
        for (place, byte) in damage {
            let mut bytes = intact.clone();
            bytes[place.index(intact.len())] = byte;
            if let Err(error) = read_through(&bytes) {
                prop_assert!(["byte ", "not a method trace"].iter().any(|part| error.to_string().contains(part)), "{error}");
            }
        }
    }
}
