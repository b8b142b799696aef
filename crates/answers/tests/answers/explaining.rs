//! `explain`.

use callreel_analysis::{Filters, Parallelism, Profile, Selection};
use callreel_answers::{Explanation, Finding, FindingKind, explain};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Note, Settings, Span, Timing, WaitKind};
use callreel_testkit::Recording;

use crate::support::{MS, Program, US, counts, open, open_with};

fn explained(selection: &Selection) -> Explanation {
    explain(selection, &()).unwrap()
}

fn kinds(explanation: &Explanation) -> Vec<(FindingKind, &str)> {
    explanation.findings.iter().map(|it| (it.kind, it.method.as_ref().map_or("", |method| &method.name[..]))).collect()
}

fn parts(explanation: &Explanation) -> Vec<(&str, u64)> {
    explanation.parts.iter().map(|part| (part.kind, part.ns)).collect()
}

#[track_caller]
fn finding(explanation: &Explanation, kind: FindingKind) -> &Finding {
    explanation.findings.iter().find(|it| it.kind == kind).unwrap_or_else(|| panic!("no {kind:?} in {explanation:#?}"))
}

/// Pages with `rows` lookups each, after one query for the list.
fn pages(rows: u64) -> Program {
    fn query(it: &mut Program) -> &mut Program {
        it.call("a.Db.query", |it| it.leaf("h2.JdbcStatement.executeQuery", 100 * US))
    }
    let mut program = Program::new();
    program.call("a.Main.main", |it| {
        it.times(30, |it, _| {
            it.call("a.Api.page", |it| query(it).work(MS).times(rows, |it, _| it.call("a.Dao.find", query)))
        })
    });
    program
}

fn busy_and_waiting() -> Program {
    let mut program = Program::new();
    program.call("a.Main.main", |it| {
        it.times(100, |it, _| {
            it.call("a.Api.order", |it| {
                it.leaf("a.Price.total", 3 * MS)
                    .call("a.Ledger.post", |it| it.wait(WaitKind::Monitor, 2 * MS))
                    .call("a.Cart.copy", |it| it.work(100 * US).gc_pause(MS))
            })
        })
    });
    program.thread(2).call("a.Pool.take", |it| it.wait(WaitKind::Park, 610 * MS));
    program
}

#[test]
fn the_parts_add_up_and_a_pause_during_a_wait_is_the_wait() {
    let explanation = explained(&busy_and_waiting().open());
    assert_eq!(
        parts(&explanation),
        [("park", 610 * MS), ("computing", 310 * MS), ("monitor", 200 * MS), ("gc_pause", 100 * MS)]
    );
    assert_eq!((explanation.traced_ns, explanation.threads), (Some(1220 * MS), 2));
    use FindingKind::{GcPauses, HotMethod, Lock, Wait};
    assert_eq!(kinds(&explanation), [(HotMethod, "total"), (Lock, "post"), (GcPauses, ""), (Wait, "take")]);
    let hot = &explanation.findings[0];
    assert_eq!((hot.ns, &hot.details[0][..]), (Some(300 * MS), "Mostly from Main.main > Api.order."));
    assert_eq!(hot.more.flags, ["--view", "callers", "--focus", "a.Price::total"]);
}

#[test]
fn filters_and_the_sharing_of_work_change_nothing_that_report_would_not() {
    let bytes = busy_and_waiting().recording.bytes();
    let hide = vec!["a.Cart".parse().unwrap()];
    let focus = vec!["a.Ledger".parse().unwrap(), "a.Price".parse().unwrap()];
    let range = Filters { from_ns: Some(100 * MS + 7), until_ns: Some(400 * MS), ..Filters::default() };
    for filters in
        [Filters::default(), Filters { hide, ..range.clone() }, Filters { focus, ..Filters::default() }, range]
    {
        let mut selection = open_with(&bytes, &filters);
        let mut profile = Profile::default();
        let in_pieces = explained(&selection);
        profile.add(&selection, &()).unwrap();
        let traced_ns: u64 = profile.rows().iter().map(|row| row.wall.exclusive_ns).sum();
        assert_eq!(in_pieces.traced_ns, Some(traced_ns));
        assert_eq!(in_pieces.parts.iter().map(|part| part.ns).sum::<u64>(), traced_ns);
        selection.parallelism = Parallelism { workers: 1, run_events: u64::MAX };
        assert_eq!(explained(&selection), in_pieces, "{filters:?}");
    }
}

#[test]
fn a_query_for_each_row_comes_first_and_a_loop_over_requests_is_none() {
    let explanation = explained(&pages(20).open());
    let first = &explanation.findings[0];
    let message = "A query in a loop: Api.page calls Dao.find 20 times per call, 600 in all, which took 60.0 ms (65%).";
    assert_eq!((first.kind, &first.message[..]), (FindingKind::RepeatedQuery, message));
    assert_eq!((first.figures["query"].as_str(), first.figures["queries"].as_u64()), (Some("a.Db.query"), Some(600)));
    let good = explained(&pages(1).open());
    assert!(good.findings.iter().all(|it| it.kind == FindingKind::HotMethod), "{good:#?}");
}

#[test]
fn counts_alone_still_show_the_loop() {
    let explanation = explained(&open(&mut counts("main>page 30, page>query 30, page>find 600, find>query 600")));
    assert_eq!(kinds(&explanation), [(FindingKind::RepeatedQuery, "page"), (FindingKind::MostCalled, "query")]);
    assert_eq!((explanation.traced_ns, explanation.findings[0].ns), (None, None));
}

#[test]
fn a_tiny_method_with_the_most_time_is_only_named_as_the_tracers_cost() {
    let settings = Settings { timing: Timing::Exact, stamped_event_ps: 20_000, ..Settings::default() };
    let mut program = Program::on(Recording::with_settings(Clocks::Wall, settings));
    program.call("a.Main.main", |it| {
        it.times(10, |it, _| it.call("a.Sum.add", |it| it.times(1000, |it, _| it.work(25).leaf("a.Item.size", 45))))
            .leaf("a.Zip.deflate", 50 * US)
    });
    let explanation = explained(&program.open());
    assert_eq!(kinds(&explanation)[0], (FindingKind::HotMethod, "deflate"));
    assert!(kinds(&explanation).iter().all(|(_, name)| *name != "size"));
    let cost = finding(&explanation, FindingKind::TracerCost);
    assert!(cost.details[0].contains("Item.size (10,000 calls)"), "{cost:?}");
    assert!((400 * US..401 * US).contains(&cost.ns.unwrap()), "{cost:?}");
}

#[test]
fn time_spread_over_many_methods_is_found_as_the_path_that_holds_it() {
    let mut program = Program::new();
    let phase = |it: &mut Program, name: &str, ns| {
        it.call(name, |it| it.times(40, |it, step| it.leaf(&format!("{name}{step}"), ns)));
    };
    program.call("a.Main.main", |it| {
        it.call("a.Compiler.run", |it| {
            phase(it, "a.Parser.parse", MS);
            phase(it, "a.Types.check", 3 * MS);
            it
        })
    });
    let explanation = explained(&program.open());
    assert_eq!(kinds(&explanation), [(FindingKind::HotPath, "check"), (FindingKind::HotPath, "parse")]);
    assert_eq!((explanation.findings[0].ns, explanation.findings[1].ns), (Some(120 * MS), Some(40 * MS)));
}

#[test]
fn nested_initialisers_count_once() {
    let mut program = Program::new();
    program.call("a.Main.main", |it| {
        it.call("a.Outer.<clinit>", |it| it.work(MS).leaf("a.Inner.<clinit>", 9 * MS)).work(10 * MS)
    });
    let explanation = explained(&program.open());
    let found = finding(&explanation, FindingKind::StaticInitialisers);
    assert_eq!((found.ns, found.figures["classes"].as_u64()), (Some(10 * MS), Some(2)));
}

#[test]
fn an_exception_is_counted_where_it_starts_and_one_that_ends_main_costs_nothing() {
    let mut program = Program::new();
    program.failing_call("a.Main.main", |it| {
        it.work(100 * MS)
            .times(20, |it, _| {
                it.failing_call("a.Form.read", |it| {
                    it.failing_call("a.Number.parse", |it| it.work(MS).wait(WaitKind::Sleep, MS))
                })
            })
            .leaf("a.Log.write", 1)
    });
    let mut selection = program.open();
    selection.parallelism.run_events = u64::MAX;
    let explanation = explained(&selection);
    let found = finding(&explanation, FindingKind::Exceptions);
    assert_eq!(found.message, "21 exceptions were thrown, 20 from Number.parse, and took up to 20.0 ms.");

    let mut once = Program::new();
    once.failing_call("a.Main.main", |it| it.work(100 * MS));
    assert_eq!(kinds(&explained(&once.open())), [(FindingKind::HotMethod, "main")]);
}

#[test]
fn wall_time_without_cpu_time_is_not_computing() {
    let mut program = Program::on(Recording::new(Clocks::Dual));
    program.call("a.Main.main", |it| it.times(200, |it, _| it.leaf("a.Net.read", MS)));
    assert_eq!(parts(&explained(&program.open())), [("computing", 100 * MS), ("off_cpu", 100 * MS)]);
}

#[test]
fn traces_with_nothing_or_with_absurd_notes_are_explained_all_the_same() {
    assert_eq!(explained(&Program::new().open()).findings, []);
    let mut program = Program::new();
    program.call("a.Main.main", |it| it.wait(WaitKind::Sleep, 5).work(u64::MAX / 8));
    for start_ns in [0, 3, u64::MAX - 1] {
        program.recording.note(Note::GcPause(Span { start_ns, duration_ns: u64::MAX }));
    }
    assert_eq!(parts(&explained(&program.open())), [("gc_pause", u64::MAX / 8), ("sleep", 5)]);
}

fn in_mode(mode: Mode) -> Program {
    Program::on(Recording::with_settings(Clocks::Wall, Settings { mode, ..Settings::default() }))
}

#[test]
fn the_idle_threads_of_a_sampled_jvm_are_not_its_hot_methods() {
    let mut program = in_mode(Mode::Sample);
    program.leaf("a.B.work", 100 * MS).thread(2).leaf("java.lang.ref.Reference.waitForReferencePendingList", 900 * MS);
    let explanation = explained(&program.thread(3).leaf("sun.nio.ch.EPoll.wait", 800 * MS).open());
    assert_eq!(parts(&explanation), [("other", 900 * MS), ("io", 800 * MS), ("computing", 100 * MS)]);
    assert_eq!(kinds(&explanation)[0], (FindingKind::HotMethod, "work"));
}

#[test]
fn threads_that_take_requests_are_not_a_query_for_each_row() {
    let server = |queries: u64| {
        let mut program = Program::new();
        for thread in 1..=4 {
            program.thread(thread).call("a.Worker.run", |it| {
                it.times(50, |it, _| it.call("a.Api.get", |it| it.times(queries, |it, _| it.leaf("a.Db.query", MS))))
            });
        }
        explained(&program.open())
    };
    assert_eq!(kinds(&server(2)), [(FindingKind::HotMethod, "query")]);
    assert_eq!(kinds(&server(1)), [(FindingKind::HotMethod, "query"), (FindingKind::RepeatedQuery, "run")]);
    assert_eq!(kinds(&server(20))[0], (FindingKind::RepeatedQuery, "get"));

    let mut paused = Program::new();
    for _ in 0..3 {
        paused.recording.supplied_entry("a.Worker.run", paused.now);
        paused.times(50, |it, _| it.call("a.Api.get", |it| it.times(2, |it, _| it.leaf("a.Db.query", MS))));
        paused.recording.supplied_exit(paused.now);
    }
    assert_eq!(kinds(&explained(&paused.open())), [(FindingKind::HotMethod, "query")]);
}

#[test]
fn threads_are_known_by_their_entry_point_where_times_do_not_show_them() {
    let loops = |explanation: Explanation| -> Vec<String> {
        let loops = kinds(&explanation).into_iter().filter(|(kind, _)| *kind == FindingKind::RepeatedQuery);
        loops.map(|(_, caller)| caller.to_owned()).collect()
    };
    let of_counts = |edges: &str| loops(explained(&open(&mut counts(edges))));
    assert_eq!(of_counts(">run 4, run>get 2000, get>query 4000"), [""; 0]);
    assert_eq!(of_counts(">lambda$main$0 4, lambda$main$0>serve 4, serve>get 2000, get>query 4000"), [""; 0]);
    assert_eq!(of_counts(">run 4, run>get 2000, get>query 40000"), ["get"]);
    // Tasks outnumber their turns, a handler is no entry point, and a method that is called in a loop is no thread.
    assert_eq!(of_counts(">run 400, run>find 8000, find>query 16000"), ["run"]);
    assert_eq!(of_counts(">page 4, page>find 2000, find>query 4000"), ["page"]);
    assert_eq!(of_counts("main>run 4, run>find 2000, find>query 4000"), ["run"]);
    assert_eq!(of_counts(">run 2, run>page 4, page>find 2000, find>query 4000"), ["page"]);

    let mut late = Program::new();
    late.leaf("a.Main.start", 900 * MS);
    for thread in 2..=5 {
        late.thread(thread).call("a.Worker.run", |it| {
            it.times(50, |it, _| it.call("a.Api.get", |it| it.times(2, |it, _| it.leaf("a.Db.query", MS))))
        });
    }
    assert_eq!(loops(explained(&late.open())), [""; 0]);
}

#[test]
fn a_trace_of_allocations_alone_is_explained_by_them() {
    let mut program = in_mode(Mode::None);
    program.recording.allocation("a.Line", &["a.Cart.add"], 96, 1).allocation("a.Cart", &[], 32, 2);
    let explanation = explained(&program.open());
    assert_eq!(kinds(&explanation), [(FindingKind::Allocations, "add")]);
    assert_eq!(
        explanation.findings[0].message,
        "The recorded allocations are 128 B in 2 objects, with 96 B of a.Line and 32 B of a.Cart."
    );
    assert!(explained(&Program::new().open()).limits[0].contains("it has no calls"));
}
