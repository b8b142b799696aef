//! `explain`.

use callreel_analysis::{Filters, Profile};
use callreel_answers::{Explanation, Finding, FindingKind, explain};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Note, Settings, Span, WaitKind};
use callreel_testkit::Recording;

use super::{STEP, auto};
use crate::support::{MS, Program, US, open_with};

fn explained(program: &mut Program) -> Explanation {
    explain(&program.open(), &()).unwrap()
}

#[track_caller]
fn finding(explanation: &Explanation, kind: FindingKind) -> &Finding {
    explanation.findings.iter().find(|it| it.kind == kind).unwrap_or_else(|| panic!("no {kind:?} in {explanation:#?}"))
}

/// Of 3 s in `main`, `round` runs for 2 s and waits for a lock for half a second.
fn pricing(clocks: Clocks) -> Program {
    let mut program = Program::on(Recording::auto(clocks));
    program.call("a.Main.main", |it| {
        it.call("a.Price.total", |it| it.leaf("a.Price.round", 0))
            .count("a.Price.total", 999)
            .count("a.Price.round", 4_999_999)
            .sampled(&["a.Main.main", "a.Price.total", "a.Price.round", "java.Decimal.divide"], 1500 * MS)
            .sampled(&["a.Main.main", "a.Price.total", "a.Price.round"], 500 * MS)
            .sampled(&["a.Main.main"], 500 * MS);
        let stack = ["a.Main.main", "a.Price.total", "a.Price.round"];
        it.recording.wait_under(&stack, "a.Main.main", WaitKind::Monitor, 2500 * MS, 3000 * MS);
        it.work(500 * MS)
    });
    program
}

#[test]
fn a_counted_method_has_its_calls_its_sampled_time_and_its_waits() {
    let explanation = explained(&mut pricing(Clocks::Wall));
    let hot = finding(&explanation, FindingKind::HotMethod);
    assert_eq!(
        hot.message,
        "Price.round ran for 2.00 s ± 200 ms in its own or untraced code, in 5,000,000 calls: 80% of the running time."
    );
    assert_eq!(
        hot.details,
        ["Mostly from Main.main > Price.total.", "Of that, it spent 1.50 s ± 173 ms in Decimal.divide."]
    );
    assert_eq!(hot.figures["untraced"][0]["method"], "java.Decimal.divide");
    let lock = finding(&explanation, FindingKind::Lock);
    assert_eq!(lock.message, "The thread spent 500 ms blocked on locks in Price.round.");
    assert!(explanation.limits.iter().any(|it| it.contains("--mode count") && it.contains("--mode trace")));
}

#[test]
fn the_parts_add_up_to_the_profiles_time_on_any_clock_and_through_any_filter() {
    let patterns = |text: &str| vec![text.parse().unwrap()];
    for clocks in [Clocks::Wall, Clocks::Dual] {
        let mut program = pricing(clocks);
        // The samples know nothing of the first, which fell into a gap between them.
        for (start_ns, duration_ns) in [(0, 2 * MS), (100 * MS, 4 * MS), (200 * MS, 900 * MS)] {
            program.recording.note(Note::GcPause(Span { start_ns, duration_ns }));
        }
        let bytes = program.recording.bytes();
        for filters in [
            Filters::default(),
            Filters { hide: patterns("a.Price::round"), ..Filters::default() },
            Filters { focus: patterns("a.Price::total"), ..Filters::default() },
            Filters { from_ns: Some(1200 * MS), until_ns: Some(2700 * MS), ..Filters::default() },
        ] {
            let selection = open_with(&bytes, &filters);
            let mut profile = Profile::default();
            profile.add(&selection, &()).unwrap();
            let traced_ns: u64 = profile.rows().iter().map(|row| row.wall.exclusive_ns).sum();
            let explanation = explain(&selection, &()).unwrap();
            assert_eq!(explanation.traced_ns, Some(traced_ns), "{filters:?}");
            assert_eq!(explanation.parts.iter().map(|part| part.ns).sum::<u64>(), traced_ns, "{filters:?}");
        }
    }
}

#[test]
fn calls_that_a_filter_hides_from_the_counters_are_a_lower_bound() {
    let filters = Filters { threads: vec!["main".into()], ..Filters::default() };
    let explanation = explain(&open_with(&pricing(Clocks::Wall).recording.bytes(), &filters), &()).unwrap();
    let hot = &explanation.findings[0];
    assert!(hot.message.contains(", in at least 1 call:") && hot.figures["lower_bound"] == true, "{hot:?}");
}

#[test]
fn a_path_goes_on_through_counted_methods() {
    let mut program = auto();
    program.call("a.Main.main", |it| {
        it.count("a.Parser.parse", 70_000).times(40, |it, step| {
            let leaf = format!("a.Parser.step{step}");
            it.count(&leaf, 1000).sampled(&["a.Main.main", "a.Parser.parse", &leaf], 10 * STEP)
        })
    });
    let explanation = explained(&mut program);
    let [path] = &explanation.findings[..] else { panic!("{explanation:#?}") };
    assert_eq!(path.message, "Parser.parse and its callees ran for about 2.00 s ± 200 ms: 100% of the running time.");
    assert_eq!(path.details, ["Mostly from Main.main.", "It had 70,000 calls in all."]);
}

#[test]
fn without_samples_the_time_stays_with_the_caller_and_that_is_said() {
    let settings = Settings { mode: Mode::Auto, ..Settings::default() };
    let mut program = Program::on(Recording::with_settings(Clocks::Wall, settings));
    let explanation = explained(program.call("a.Main.main", |it| it.count("a.Price.round", 5000).work(MS)));
    assert!(explanation.findings[0].message.starts_with("Main.main ran for 1.00 ms in its own, counted or untraced"));
    assert!(explanation.limits.iter().any(|it| it.contains("without samples")));
}

/// 100 pages with 20 lookups each. Those of the last 90 are counted, and so are their queries.
fn pages() -> Program {
    let mut program = auto();
    program.call("a.Main.main", |it| {
        it.times(10, |it, _| {
            it.call("a.Api.page", |it| {
                it.times(20, |it, _| it.call("a.Dao.find", |it| it.leaf("a.Db.query", 500 * US)))
            })
        });
        it.count("a.Dao.find", 1800).count("a.Db.query", 1800).times(90, |it, _| {
            it.call("a.Api.page", |it| it.sampled(&["a.Main.main", "a.Api.page", "a.Dao.find", "a.Db.query"], 10 * MS))
        })
    });
    program
}

#[test]
fn a_loop_of_counted_calls_is_told_by_a_bound() {
    let explanation = explained(&mut pages());
    let found = finding(&explanation, FindingKind::RepeatedQuery);
    assert_eq!(
        found.message,
        "A query in a loop: Api.page calls Dao.find up to 20 times per call, 2,000 in all, which took 1.00 s ± 134 ms \
         (100%)."
    );
    assert!(found.figures["queries"].is_null() && found.figures["bound"] == "upper", "{found:?}");

    // With a second caller, the counter's total says nothing about either.
    let mut shared = pages();
    let explanation = explained(shared.call("a.Job.run", |it| it.sampled(&["a.Job.run", "a.Dao.find"], STEP)));
    assert!(explanation.findings.iter().all(|it| it.kind == FindingKind::HotMethod), "{explanation:#?}");
}

#[test]
fn a_traced_call_under_a_counted_one_is_not_said_to_be_direct() {
    let mut program = auto();
    program.count("a.Dao.find", 600).times(30, |it, _| {
        it.call("a.Api.page", |it| {
            it.times(20, |it, _| {
                it.call("a.Db.query", |it| it.sampled(&["a.Api.page", "a.Dao.find", "a.Db.query"], STEP))
            })
        })
    });
    let explanation = explained(&mut program);
    let message = &explanation.findings[0].message;
    assert!(message.contains("Db.query, directly or through counted methods, at least 20 times per call"), "{message}");
}

#[test]
fn a_caller_is_not_blamed_for_the_exceptions_of_a_counted_method() {
    let mut program = auto();
    program.recording.counted("a.Number.parse", 0, 1000 * MS, 1000, 100);
    let stack = ["a.Form.read", "a.Number.parse", "java.FormatException.<init>"];
    program.times(100, |it, _| it.failing_call("a.Form.read", |it| it.sampled(&stack, 2 * STEP)));
    let explanation = explained(&mut program);
    let found = finding(&explanation, FindingKind::Exceptions);
    assert_eq!(
        found.message,
        "Exceptions ended 200 calls, 100 of them in Number.parse, which took about 1.00 s ± 141 ms."
    );
    assert!(found.figures["throws"].is_null());

    let mut rare = pricing(Clocks::Wall);
    rare.recording.counted("a.Price.round", 0, MS, 0, 50);
    assert!(explained(&mut rare).findings.iter().all(|it| it.kind != FindingKind::Exceptions));
}

#[test]
fn a_thread_that_only_runs_counted_methods_is_explained() {
    let explanation = explained(auto().count("a.Task.run", 10).sampled(&["java.Pool.work", "a.Task.run"], 500 * MS));
    assert_eq!((explanation.threads, explanation.traced_ns), (1, Some(500 * MS)));
    assert!(explanation.findings[0].message.starts_with("Task.run ran for 500 ms ± 100 ms"), "{explanation:?}");
}
