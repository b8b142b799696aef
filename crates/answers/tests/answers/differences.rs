//! `diff`.

use callreel_analysis::Selection;
use callreel_answers::{Diff, DiffSide, Presence};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Note, PatternMatches, ProbesRemoved, Settings};
use callreel_testkit::Recording;

use crate::support::{MS, Program, US, counts, open, pairs};

fn diff(old: &Selection, new: &Selection) -> Diff {
    Diff::new(&DiffSide::new(old, &()).unwrap(), &DiffSide::new(new, &()).unwrap())
}

fn causes(old: &str, new: &str) -> Vec<String> {
    pairs(&diff(&open(&mut counts(old)), &open(&mut counts(new))).causes)
}

#[test]
fn the_caller_whose_rate_changed_is_the_cause_and_not_its_descendants() {
    let old = "main>page 10, page>query 10, query>parse 10, parse>token 200";
    let new = "main>page 10, page>query 500, query>parse 500, parse>token 10000";
    let diff = diff(&open(&mut counts(old)), &open(&mut counts(new)));
    let cause = &diff.causes[0];
    assert_eq!((diff.causes.len(), cause.caller.as_deref(), &cause.callee[..]), (1, Some("a.B.page"), "a.B.query"));
    assert_eq!((cause.old_calls, cause.new_calls, cause.effect_calls, cause.effect_ns), (10, 500, 490 * 22, None));
    assert_eq!(diff.methods.iter().map(|it| &it.method.name[..]).collect::<Vec<_>>(), ["token", "parse", "query"]);
    assert_eq!(causes(new, old), ["page>query"]);
}

#[test]
fn averages_that_move_because_the_new_calls_are_of_another_sort_are_no_causes() {
    let old = "main>page 10, page>query 10, query>row 500, query>join 10";
    let new = "main>page 10, page>query 10, page>find 500, find>query 500, query>row 1000, query>seek 500";
    assert_eq!(causes(old, new), ["page>find"]);
    assert_eq!(causes(new, old), ["page>find"]);
}

#[test]
fn an_effect_is_no_more_than_what_really_changed() {
    let [old, new] =
        ["main>query 1, query>row 100", "main>query 101, query>row 101"].map(|edges| open(&mut counts(edges)));
    assert_eq!(diff(&old, &new).causes[0].effect_calls, 101);
}

#[test]
fn a_change_is_not_hidden_by_a_larger_or_smaller_workload() {
    let old = "main>page 100, page>query 200, query>parse 200";
    assert_eq!(causes(old, "main>page 200, page>query 400, query>parse 400"), ["main>page"]);
    assert_eq!(causes(old, "main>page 200, page>query 600, query>parse 600"), ["main>page", "page>query"]);
    assert_eq!(causes(old, "main>page 50, page>query 150, query>parse 150"), ["main>page", "page>query"]);
}

#[test]
fn separate_causes_are_ordered_by_all_that_they_lead_to() {
    let old = "main>a 1, main>b 1, a>get 10, b>load 1, load>read 1000";
    let new = "main>a 1, main>b 1, a>get 500, b>load 2, load>read 2000";
    assert_eq!(causes(old, new), ["b>load", "a>get"]);
}

#[test]
fn deeper_recursion_is_one_cause_whose_effect_is_not_multiplied() {
    fn walk(it: &mut Program, depth: u32) -> &mut Program {
        it.call("a.Tree.walk", |it| if depth == 0 { it.work(US) } else { walk(it.work(US), depth - 1) })
    }
    let [old, new] = [10, 100].map(|depth| Program::new().call("a.Main.main", |it| walk(it, depth)).open());
    let causes = diff(&old, &new).causes;
    assert_eq!(
        (pairs(&causes), causes[0].effect_calls, causes[0].effect_ns),
        (vec!["walk>walk".into()], 90, Some(90_000))
    );
}

#[test]
fn renumbered_code_is_no_change() {
    let program = |[lambda, class, proxy]: [u32; 3]| {
        let lambda = format!("a.B.lambda$main${lambda}");
        let class = format!("a.B${class}.run(La/B${class};)V");
        let proxy = format!("jdk.proxy{proxy}.$Proxy{proxy}.get");
        open(&mut counts(&format!("main>{lambda} 5, {lambda}>{class} 5, {class}>{proxy} 10, {proxy}>work 10")))
    };
    let diff = diff(&program([0, 1, 2]), &program([7, 3, 41]));
    assert_eq!((diff.causes, diff.methods), (vec![], vec![]));
}

#[test]
fn only_a_difference_beyond_the_noise_is_a_change_of_time() {
    let program = |steady_us: u64, jittery_us: u64, hiccup_ms: u64, rare_calls: u64| {
        let mut program = Program::new();
        program.times(100, |it, n| {
            it.leaf("a.B.steady", steady_us * US)
                .leaf("a.B.jittery", jittery_us * US)
                .leaf("a.B.unlucky", 100 * US + if n == 7 { hiccup_ms * MS } else { 0 })
        });
        program.times(rare_calls, |it, _| it.leaf("a.B.rare", US)).open()
    };
    let diff = diff(&program(1000, 1000, 0, 0), &program(2000, 1200, 200, 3));
    let rows = diff.methods.iter().map(|it| (&it.method.name[..], it.presence, it.exclusive.unwrap().within_noise));
    assert_eq!(rows.collect::<Vec<_>>(), [("steady", Presence::Both, false), ("rare", Presence::New, true)]);
    let time = diff.methods[0].exclusive.unwrap();
    assert_eq!((time.old_ns, time.new_ns), (100 * MS, 200 * MS));
}

#[test]
fn a_slower_machine_is_noise() {
    let program =
        |factor: u64| Program::new().times(20, |it, n| it.leaf(&format!("a.B.m{n}"), factor * 50 * MS)).open();
    let diff = diff(&program(1), &program(2));
    assert_eq!((diff.methods, diff.time.unwrap().within_noise), (vec![], true));
}

#[test]
fn allocations_are_compared_by_class_with_the_method_that_changed() {
    let program = |lines: u64, class: &str| {
        let mut recording = Recording::new(Clocks::Wall);
        recording.thread(1, "main").allocation("a.Line", &["a.Cart.create"], 32, 1).allocation(
            class,
            &["a.Cart.create"],
            16,
            1,
        );
        for _ in 0..lines {
            recording.allocation("a.Line", &["a.Cart.copy", "a.Api.order"], 32, 2);
        }
        open(&mut recording)
    };
    let changes = diff(&program(2, "a.Cart$1"), &program(9, "a.Cart$2")).allocations.unwrap();
    let rows: Vec<_> = changes
        .iter()
        .map(|it| (&it.class[..], it.old_count, it.new_count, it.new_bytes, it.site.as_deref()))
        .collect();
    assert_eq!(rows, [("a.Line", 3, 10, 320, Some("a.Cart.copy"))]);
    let one_sided = diff(&Program::new().open(), &program(1, "a.Cart"));
    assert!(one_sided.allocations.is_none() && one_sided.limits[0].contains("no allocations"));
}

#[test]
fn counts_that_are_not_counts_give_no_causes() {
    let calls = |program: &mut Program, calls| {
        program.call("a.B.main", |it| it.times(calls, |it, _| it.leaf("a.B.get", MS))).open()
    };
    let whole = calls(&mut Program::new(), 100);
    let against_samples = diff(&whole, &calls(&mut Program::on(in_mode(Mode::Sample)), 3));
    assert_eq!(
        (against_samples.causes.len(), against_samples.new_calls, against_samples.methods[0].new_calls),
        (0, None, None)
    );

    let mut thinned = Program::new();
    let method = thinned.recording.method("a.B.get");
    thinned.recording.note(Note::ProbesRemoved(ProbesRemoved { method, at_ns: 3 * MS }));
    let against_thinned = diff(&whole, &calls(&mut thinned, 3));
    assert!(against_thinned.causes.is_empty() && against_thinned.methods[0].lower_bound);
}

fn in_mode(mode: Mode) -> Recording {
    Recording::with_settings(Clocks::Wall, Settings { mode, ..Settings::default() })
}

#[test]
fn a_recording_without_calls_is_not_a_run_that_made_none() {
    let without = open(&mut in_mode(Mode::None));
    let whole = Program::new().leaf("a.B.main", 900 * MS).open();
    let sampled = Program::on(in_mode(Mode::Sample)).leaf("a.B.main", MS).open();
    for diff in [diff(&without, &whole), diff(&without, &without), diff(&open(&mut counts("main>a 1")), &sampled)] {
        assert!(diff.is_void() && diff.methods.is_empty() && diff.causes.is_empty(), "{diff:?}");
        assert!(!diff.limits.is_empty());
    }
    let allocating = open(in_mode(Mode::None).thread(1, "main").allocation("a.Line", &[], 32, 1));
    assert!(!diff(&allocating, &allocating).is_void());
}

#[test]
fn other_flags_are_told_since_they_change_the_counts() {
    let with = |option: &str, pattern: &str| {
        let noted = PatternMatches { option: option.into(), pattern: pattern.into(), classes: 1, near: vec![] };
        open(counts("main>a 1").note(Note::PatternMatches(noted)))
    };
    let limits = diff(&with("include", "a.**"), &with("exclude", "b.*")).limits;
    assert!(limits[0].ends_with("has --include a.**, and only test.trace has --exclude b.*."), "{limits:?}");
    assert!(diff(&with("time", "a.**"), &with("time", "b.**")).limits.is_empty());
}

#[test]
fn an_effect_estimated_from_counts_is_no_more_than_all_that_rose() {
    let old = "main>query 10, query>row 10000";
    let new = "main>query 10, main>find 10, find>query 10, query>row 10010";
    let cause = &diff(&open(&mut counts(old)), &open(&mut counts(new))).causes[0];
    assert_eq!((&cause.callee[..], cause.effect_calls, cause.is_estimate), ("a.B.find", 30, true));
}

#[test]
fn a_stretch_of_a_run_is_told_from_a_whole_one() {
    let attached = open(Recording::new(Clocks::Wall).supplied_entry("a.B.main", 0).exit(MS));
    let whole = Program::new().leaf("a.B.main", MS).open();
    assert!(diff(&whole, &attached).limits[0].contains("only a stretch of a run"));
    assert!(diff(&whole, &whole).limits.is_empty());
}
