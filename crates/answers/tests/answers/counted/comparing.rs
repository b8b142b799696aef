//! `diff` and `check`.

use callreel_analysis::{Filters, Selection};
use callreel_answers::{Baseline, Diff, DiffSide, Verdict, check};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Settings};
use callreel_testkit::Recording;

use super::{STEP, auto};
use crate::support::{MS, Program, US, counts, open, open_with, pairs, runs};

fn diff(old: &Selection, new: &Selection) -> Diff {
    Diff::new(&DiffSide::new(old, &()).unwrap(), &DiffSide::new(new, &()).unwrap())
}

/// Each page calls `line` some times, which calls `round` twice, and it calls `save` through `finish`.
#[derive(Clone, Copy)]
struct Shop {
    pages: u64,
    lines: u64,
    /// After this many, `line`, `round` and `finish` are counted.
    traced_pages: u64,
}

const SHOP: Shop = Shop { pages: 40, lines: 10, traced_pages: 5 };

impl Shop {
    fn on(self, mut program: Program) -> Program {
        let line = |it: &mut Program| {
            it.call("a.B.line", |it| it.times(2, |it, _| it.leaf("a.B.round", 500 * US)));
        };
        let rounding = ["a.B.main", "a.B.page", "a.B.line", "a.B.round"];
        let saving = ["a.B.main", "a.B.page", "a.B.finish", "a.B.save"];
        let counted = self.pages - self.traced_pages;
        program.call("a.B.main", |it| {
            it.times(self.traced_pages, |it, _| {
                it.call("a.B.page", |it| {
                    (0..self.lines).for_each(|_| line(it));
                    it.call("a.B.finish", |it| it.leaf("a.B.save", STEP))
                })
            });
            if counted > 0 {
                it.count("a.B.line", counted * self.lines).count("a.B.round", 2 * counted * self.lines);
                it.count("a.B.finish", counted);
            }
            it.times(counted, |it, _| {
                it.call("a.B.page", |it| {
                    it.sampled(&rounding, self.lines * MS).call("a.B.save", |it| it.sampled(&saving, STEP))
                })
            })
        });
        program
    }

    fn auto(self) -> Selection {
        self.on(auto()).open()
    }

    fn traced(self) -> Selection {
        Self { traced_pages: self.pages, ..self }.on(Program::new()).open()
    }
}

#[test]
fn a_method_that_is_counted_on_one_side_is_no_change() {
    let edges = "main>page 40, page>line 400, line>round 800, page>finish 40, finish>save 40";
    let later = Shop { traced_pages: 30, ..SHOP }.auto();
    for other in [later, SHOP.traced(), open(&mut counts(edges)), Shop { traced_pages: 0, ..SHOP }.auto()] {
        for diff in [diff(&SHOP.auto(), &other), diff(&other, &SHOP.auto())] {
            assert_eq!((diff.old_calls, diff.new_calls), (Some(1321), Some(1321)));
            assert_eq!((diff.causes, diff.methods), (vec![], vec![]));
        }
    }
}

#[test]
fn a_real_change_in_a_counted_method_is_its_one_cause() {
    let longer = Shop { lines: 30, traced_pages: 2, ..SHOP }.auto();
    for old in [SHOP.auto(), SHOP.traced()] {
        let diff = diff(&old, &longer);
        let [cause] = &diff.causes[..] else { panic!("{:#?}", diff.causes) };
        assert_eq!(cause.message, "Calls of B.line went from 400 to 1,200. Its only known caller is B.page.");
        assert_eq!((cause.is_total, cause.effect_calls, cause.effect_ns), (true, 2400, Some(800 * MS as i64)));
        let rows = diff.methods.iter().map(|it| (&it.method.name[..], it.old_calls.unwrap(), it.new_calls.unwrap()));
        assert_eq!(rows.take(2).collect::<Vec<_>>(), [("round", 800, 2400), ("line", 400, 1200)]);
        assert!(diff.limits.iter().any(|it| it.contains("--mode count")), "{:?}", diff.limits);
    }
}

#[test]
fn counted_methods_that_only_follow_their_callers_are_no_causes() {
    assert_eq!(pairs(&diff(&SHOP.auto(), &Shop { pages: 80, ..SHOP }.auto()).causes), ["main>page"]);
}

#[test]
fn a_small_total_beside_a_large_cause_may_have_an_unseen_caller_under_it() {
    let program = |queries: u64, rows: u64| {
        let mut program = auto();
        program.call("a.B.main", |it| {
            it.call("a.B.load", |it| it.leaf("a.B.next", US)).count("a.B.next", rows);
            it.times(queries, |it, _| it.leaf("a.B.query", MS))
        });
        program.open()
    };
    assert_eq!(pairs(&diff(&program(10, 2), &program(1000, 20)).causes), ["main>query"]);
    assert_eq!(pairs(&diff(&program(10, 2), &program(10, 20)).causes), ["load>next"]);
}

#[test]
fn a_total_with_no_known_caller_is_a_cause_unless_another_may_account_for_it() {
    let program = |queries: u64, getters: u64| {
        let mut program = auto();
        program.call("a.B.main", |it| it.count("a.B.get", getters).times(queries, |it, _| it.leaf("a.B.query", MS)));
        program.open()
    };
    let callees = |new| diff(&program(10, 1000), &new).causes.into_iter().map(|it| it.callee).collect::<Vec<_>>();
    assert_eq!(callees(program(100, 10_000)), ["a.B.query"]);
    for queries in [9, 10, 11] {
        assert_eq!(callees(program(queries, 1_000_000))[0], "a.B.get");
    }
}

#[test]
fn the_methods_of_a_counted_recursion_do_not_explain_each_other() {
    let program = |calls: u64| {
        let mut program = auto();
        program.call("a.B.main", |it| {
            it.count("a.B.even", calls).count("a.B.odd", calls);
            it.sampled(&["a.B.main", "a.B.even", "a.B.odd", "a.B.even"], 100 * MS)
        });
        program.open()
    };
    let causes = diff(&program(1000), &program(3000)).causes;
    assert_eq!(causes.iter().map(|it| &it.callee[..]).collect::<Vec<_>>(), ["a.B.even"]);
}

#[test]
fn a_difference_within_the_error_of_the_samples_is_noise() {
    let program = |round_ms: u64| {
        let mut program = auto();
        program.call("a.B.main", |it| it.count("a.B.round", 500).sampled(&["a.B.main", "a.B.round"], round_ms * MS));
        program.leaf("a.B.rest", 500 * MS).open()
    };
    let changed = |new_ms| diff(&program(20), &program(new_ms)).methods.iter().any(|it| it.method.name == "round");
    assert_eq!([changed(60), changed(200)], [false, true]);
}

#[test]
fn times_of_the_two_modes_are_compared_with_a_warning_and_without_the_probes() {
    let settings = Settings { stamped_event_ps: 20_000_000, ..Settings::default() };
    let mut traced = Program::on(Recording::with_settings(Clocks::Wall, settings));
    traced.call("a.B.main", |it| it.times(5000, |it, _| it.leaf("a.B.round", 40 * US)));
    let mut counted = auto();
    counted.call("a.B.main", |it| it.count("a.B.round", 5000).sampled(&["a.B.main", "a.B.round"], 10 * MS));
    let across = diff(&traced.open(), &counted.open());
    assert!(across.methods.is_empty() && across.time.unwrap().within_noise, "{across:#?}");
    assert!(across.limits[0].contains("has --mode trace, which slows tiny calls"), "{:?}", across.limits);
    assert_eq!(diff(&SHOP.auto(), &SHOP.auto()).limits, [""; 0]);
}

#[test]
fn time_that_no_sampler_divided_is_not_compared() {
    let settings = Settings { mode: Mode::Auto, ..Settings::default() };
    let mut unsampled = Program::on(Recording::with_settings(Clocks::Wall, settings));
    unsampled.call("a.B.main", |it| it.count("a.B.round", 1).work(900 * MS));
    let traced = Program::new().call("a.B.main", |it| it.leaf("a.B.round", 900 * MS)).open();
    let diff = diff(&traced, &unsampled.open());
    assert!(diff.methods.is_empty() && diff.limits.iter().any(|it| it.contains("has no samples")), "{diff:#?}");
}

#[test]
fn counts_that_a_filter_made_lower_bounds_are_no_change() {
    let filters = Filters { focus: vec!["a.B::page".parse().unwrap()], ..Filters::default() };
    let [old, new] = [5, 30].map(|traced_pages| Shop { traced_pages, ..SHOP }.on(auto()).recording.bytes());
    let diff = diff(&open_with(&old, &filters), &open_with(&new, &filters));
    assert!(diff.lower_bound && diff.limits[0].contains("cannot follow the filters"), "{diff:#?}");
    assert_eq!((diff.causes, diff.methods), (vec![], vec![]));
}

#[test]
fn skip_trivial_is_read_from_the_options_or_else_from_the_property() {
    let with = |options: Option<&str>, has_property: bool| {
        let properties = Vec::from_iter(has_property.then(|| ("trivial methods".into(), "not traced".into())));
        let settings = Settings { options: options.map(String::from), properties, ..Settings::default() };
        Program::on(Recording::with_settings(Clocks::Wall, settings)).leaf("a.B.main", MS).open()
    };
    let skipping = with(Some("skip-trivial,jit"), false);
    let released = with(None, true);
    let limits = diff(&skipping, &with(Some("include=a.skip-trivial"), false)).limits;
    assert!(limits[0].ends_with("has --skip-trivial."), "{limits:?}");
    assert_eq!(diff(&skipping, &released).limits, [""; 0]);
}

#[test]
fn check_refuses_counted_methods_and_takes_a_run_without_any() {
    let mut baseline = Baseline::fresh();
    baseline.update(&runs(&baseline, &[SHOP.traced()]));
    let checked = |shop: Shop| check(&baseline, &runs(&baseline, &[shop.auto()]));
    let refused = checked(SHOP);
    assert!(refused.verdict == Verdict::Incomplete && refused.faults[0].contains("--mode count"), "{refused:?}");
    let small = checked(Shop { traced_pages: SHOP.pages, ..SHOP });
    assert_eq!((small.verdict, small.new_calls), (Verdict::Same, 1321));
}
