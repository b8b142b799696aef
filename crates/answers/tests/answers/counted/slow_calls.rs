//! `explain --slowest`.

use callreel_answers::{AnswerError, ReasonKind, SlowCall, Subject, slowest};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Settings, WaitKind};
use callreel_testkit::Recording;

use super::auto;
use crate::support::{MS, Program, US};

fn slowest_of(program: &mut Program, pattern: &str) -> Result<SlowCall, AnswerError> {
    slowest(&program.open(), Subject::Matching(&pattern.parse().unwrap()), &())
}

fn reasons(call: &SlowCall) -> Vec<(ReasonKind, &str, u64)> {
    call.reasons.iter().map(|it| (it.kind, &it.method.name[..], it.extra_ns / MS)).collect()
}

/// Nine requests of 1 ms, of which the fifth also does `more`.
fn requests(more: impl Fn(&mut Program) -> &mut Program) -> SlowCall {
    let mut program = auto();
    program.count("a.Sign.sign", 9).count("a.Sign.hash", 900).times(9, |it, request| {
        it.call("a.Api.order", |it| if request == 4 { more(it.work(MS)) } else { it.work(MS) })
    });
    slowest_of(&mut program, "a.Api::order").unwrap()
}

#[test]
fn samples_inside_the_slow_call_divide_its_own_time() {
    let call = requests(|it| it.sampled(&["a.Api.order", "a.Sign.sign", "a.Sign.hash", "java.Big.pow"], 500 * MS));
    assert_eq!(reasons(&call), [(ReasonKind::OwnTime, "hash", 500)]);
    let message = &call.reasons[0].message;
    assert!(message.starts_with("Api.order spent 501 ms in its own code or in counted or untraced code"), "{message}");
    assert!(message.contains("± 100 ms was in Sign.hash") && message.contains("± 100 ms in Big.pow."), "{message}");
    let rows = call.tree.iter().map(|row| (&row.method.name[..], row.slow.counted, row.slow.error_ns / MS));
    assert_eq!(rows.collect::<Vec<_>>(), [("order", false, 0), ("sign", true, 100), ("hash", true, 100)]);
}

#[test]
fn a_wait_under_a_counted_method_is_that_methods() {
    let call = requests(|it| {
        let stack = ["a.Api.order", "a.Sign.sign", "java.Thread.sleep"];
        it.recording.wait_under(&stack, "a.Api.order", WaitKind::Sleep, it.now, it.now + 50 * MS);
        it.work(50 * MS)
    });
    assert_eq!(reasons(&call), [(ReasonKind::Sleep, "sign", 50)]);
}

/// Requests that each read 1,000 lines and then save. Only the first traces `read` and `finish`, which calls `save`.
fn switching(mut program: Program, traced_read_ns: u64, slow_request: u64) -> SlowCall {
    let save = |request: u64| if request == slow_request { 11 * MS } else { MS };
    program.call("a.Api.order", |it| {
        it.times(1000, |it, _| it.leaf("a.Line.read", traced_read_ns))
            .call("a.Cart.finish", |it| it.leaf("a.Db.save", save(0)))
    });
    program.work(1).count("a.Line.read", 8000).count("a.Cart.finish", 8);
    program.times(8, |it, request| it.call("a.Api.order", |it| it.work(20 * MS).leaf("a.Db.save", save(request + 1))));
    slowest_of(&mut program, "a.Api::order").unwrap()
}

#[test]
fn a_callee_that_is_traced_in_one_call_and_counted_in_the_other_is_no_difference() {
    for slow_request in [0, 5] {
        assert_eq!(reasons(&switching(auto(), 20 * US, slow_request)), [(ReasonKind::OwnTime, "save", 10)]);
    }
}

#[test]
fn the_probes_of_calls_that_are_counted_later_are_not_the_programs_time() {
    let settings = Settings { mode: Mode::Auto, stamped_event_ps: 2_000_000, ..Settings::default() };
    let call = switching(Program::on(Recording::with_settings(Clocks::Wall, settings)), 25 * US, 99);
    assert_eq!(reasons(&call), [(ReasonKind::Probes, "order", 5)]);
}

#[test]
fn the_counted_calls_of_the_method_itself_are_not_passed_over_in_silence() {
    let mut program = auto();
    program.leaf("a.Line.read", MS).leaf("a.Line.read", US).count("a.Line.read", 500).count("a.Line.skip", 500);
    let call = slowest_of(&mut program, "a.Line::read").unwrap();
    assert!(call.counted && call.message.starts_with("The slowest of 2 traced calls"), "{}", call.message);
    assert!(call.message.ends_with("--time a.Line::read keeps them traced."), "{}", call.message);
    let error = slowest_of(&mut program, "a.Line::skip").unwrap_err().to_string();
    assert!(error.ends_with("were only counted, so none has a time; record with --time a.Line::skip"), "{error}");
}
