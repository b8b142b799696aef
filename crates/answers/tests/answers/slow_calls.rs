//! `explain --slowest`.

use callreel_analysis::Selection;
use callreel_answers::{FindingKind, ReasonKind, SlowCall, Subject, explain, slowest};
use callreel_model::note::{Note, Span, Trigger, WaitKind};
use callreel_model::{Clocks, MethodIndex, ThreadId};
use callreel_testkit::Recording;

use crate::support::{MS, Program, US, counts, open};

/// 41 requests of 2 ms, of which the one at position 30 also does `more` in its second half.
fn requests(more: impl Fn(&mut Program) -> &mut Program) -> Program {
    let mut program = Program::new();
    program.times(41, |it, request| {
        it.call("a.Api.order", |it| {
            it.leaf("a.Db.read", MS)
                .call("a.Bank.pay", |it| if request == 30 { more(it.work(MS)) } else { it.work(MS) })
        })
    });
    program
}

fn slowest_order(selection: &Selection) -> SlowCall {
    slowest(selection, Subject::Matching(&"a.Api::order".parse().unwrap()), &()).unwrap()
}

fn reasons(call: &SlowCall) -> Vec<(ReasonKind, &str, u64)> {
    call.reasons.iter().map(|it| (it.kind, &it.method.name[..], it.extra_ns / MS)).collect()
}

#[test]
fn each_kind_of_delay_is_named_with_its_place_and_its_length() {
    type Delay = fn(&mut Program) -> &mut Program;
    let cases: [(Delay, _); 7] = [
        (|it| it.wait(WaitKind::Sleep, 50 * MS), (ReasonKind::Sleep, "pay", 50)),
        (|it| it.call("a.Ledger.post", |it| it.wait(WaitKind::Monitor, 50 * MS)), (ReasonKind::Lock, "post", 50)),
        (|it| it.wait(WaitKind::Park, 50 * MS), (ReasonKind::Wait, "pay", 50)),
        (
            |it| it.times(50, |it, n| it.call(&format!("a.C.m{n:02}"), |it| it.gc_pause(MS))),
            (ReasonKind::GcPause, "m00", 50),
        ),
        (|it| it.call("a.Sign.sign", |it| it.leaf("a.Sign.hash", 50 * MS)), (ReasonKind::OwnTime, "hash", 50)),
        (|it| it.times(500, |it, _| it.leaf("a.Db.read", 100 * US)), (ReasonKind::MoreCalls, "read", 50)),
        (|it| it.times(50, |it, n| it.leaf(&format!("a.C.m{n}"), MS)), (ReasonKind::Spread, "pay", 50)),
    ];
    for (delay, expected) in cases {
        let call = slowest_order(&requests(delay).open());
        assert_eq!(reasons(&call), [expected]);
        assert_eq!((call.calls, call.slow.start_ns, call.slow.duration_ns), (41, 60 * MS, 52 * MS));
        assert_eq!(call.typical.map(|typical| typical.duration_ns), Some(2 * MS));
        assert!(call.tree.iter().any(|row| row.is_reason && row.method.name == expected.1));
    }
}

#[test]
fn a_wait_that_every_call_has_is_no_reason() {
    let mut program = Program::new();
    program.times(9, |it, n| {
        it.call("a.Api.order", |it| {
            it.wait(WaitKind::Sleep, 100 * MS).leaf("a.Zip.pack", if n == 4 { 31 * MS } else { MS })
        })
    });
    let call = slowest_order(&program.open());
    assert_eq!(reasons(&call), [(ReasonKind::OwnTime, "pack", 30)]);
    let root = &call.tree[0];
    assert_eq!((root.slow.inclusive_ns, root.typical.as_ref().unwrap().stalls["sleep"]), (131 * MS, 100 * MS));
}

#[test]
fn a_long_chain_of_callers_is_abridged_in_the_tree() {
    fn nest(it: &mut Program, depth: u32) -> &mut Program {
        if depth == 0 {
            it.wait(WaitKind::Sleep, 50 * MS)
        } else {
            it.call(&format!("a.Filter.f{depth}"), |it| nest(it, depth - 1))
        }
    }
    let call = slowest_order(&requests(|it| nest(it, 100)).open());
    let rows: Vec<_> = call.tree.iter().map(|row| (&row.method.name[..], row.depth, row.skipped)).collect();
    assert_eq!(rows, [("order", 0, 0), ("pay", 1, 0), ("f100", 2, 0), ("f2", 3, 97), ("f1", 4, 0), ("read", 1, 0)]);
    assert_eq!(call.reasons[0].path.len(), 102);
}

#[test]
fn a_triggers_call_is_the_default_even_if_another_is_slower() {
    let mut program = requests(|it| it.work(50 * MS));
    let span = Span { start_ns: program.now, duration_ns: 20 * MS };
    program.failing_call("a.Api.order", |it| it.wait(WaitKind::Monitor, 20 * MS));
    let rule = "a.Api::order throws".to_owned();
    let method = program.recording.method("a.Api.order");
    program.recording.note(Note::Trigger(Trigger {
        rule,
        thread: ThreadId(1),
        method,
        span,
        threw: true,
        is_running: false,
    }));
    let selection = program.open();
    let call = slowest(&selection, Subject::Unnamed, &()).unwrap();
    assert_eq!(
        (call.is_trigger, call.slow.unwind, reasons(&call)),
        (true, true, vec![(ReasonKind::Lock, "order", 20)])
    );
    assert_eq!(slowest_order(&selection).slow.duration_ns, 52 * MS);
    let pointer = &explain(&selection, &()).unwrap().findings[0];
    assert_eq!(
        (pointer.kind, pointer.more.command, &pointer.more.flags[0][..]),
        (FindingKind::Trigger, "explain", "--slowest")
    );
}

#[test]
fn a_lone_call_and_one_that_never_ended_are_explained_by_themselves() {
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "main").enter("a.Api.order", 0).call("a.Db.read", 1, 9 * MS).supplied_exit(10 * MS);
    let call = slowest_order(&open(&mut recording));
    assert_eq!((call.typical.is_none(), reasons(&call)), (true, vec![(ReasonKind::OwnTime, "read", 8)]));
    assert!(call.message.starts_with("The only call of Api.order took at least 10.0 ms"), "{}", call.message);
}

#[test]
fn questions_without_an_answer_say_what_to_try() {
    let error = |selection: &Selection, pattern: Option<&str>| {
        let pattern = pattern.map(|text| text.parse().unwrap());
        slowest(selection, pattern.as_ref().map_or(Subject::Unnamed, Subject::Matching), &()).unwrap_err().to_string()
    };
    let selection = requests(|it| it).open();
    assert!(error(&Program::new().leaf("a.Api.order", MS).open(), None).contains("not saved by a trigger"));
    assert!(error(&selection, Some("Apo::order")).ends_with("did you mean a.Api::order?"));
    assert!(error(&open(&mut counts("main>order 3")), Some("**::order")).contains("needs a timeline"));
}

#[test]
fn a_call_that_is_like_the_others_is_not_called_slow() {
    let call = slowest_order(&requests(|it| it).open());
    assert!(call.message.contains("no longer than the typical 2.00 ms") && call.reasons.is_empty(), "{}", call.message);
}

#[test]
fn one_method_can_be_asked_about_without_its_overloads() {
    let selection = Program::new().leaf("a.Api.order()V", MS).leaf("a.Api.order(I)V", 9 * MS).open();
    let plain = selection.methods().iter().position(|method| method.signature == "()V").unwrap();
    let call = slowest(&selection, Subject::Method(MethodIndex(plain as u32)), &()).unwrap();
    assert_eq!((call.slow.duration_ns, slowest_order(&selection).slow.duration_ns), (MS, 9 * MS));
}

#[test]
fn a_call_that_began_before_the_trace_is_not_said_to_load_classes() {
    let mut recording = Recording::new(Clocks::Wall);
    recording.supplied_entry("a.Api.order", 0).exit(9 * MS).call("a.Api.order", 9 * MS, 10 * MS);
    let message = slowest_order(&open(&mut recording)).message;
    assert!(message.ends_with("That is at least 9.0 times the typical 1.00 ms."), "{message}");
}
