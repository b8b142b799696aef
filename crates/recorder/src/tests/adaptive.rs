//! Learning and interpolation.

use super::*;
use crate::{Clocks, Timing};

/// Runs `slow` after each of `rounds` bursts of uneven length, and returns the trace and the time that it really took.
fn among_bursts(options: Options, rounds: u64, mut slow: impl FnMut(&mut Stage, u64, MethodKey)) -> (Trace, u64) {
    let mut stage = Stage::new(options);
    let [main, tiny, method] = stage.methods(["main", "tiny", "slow"]);
    let mut true_ns = 0;
    stage.call(main, |stage| {
        for round in 0..rounds {
            stage.burst(tiny, 100 + round * 7919 % 400);
            let start = stage.script.wall_ns();
            stage.call(method, |stage| slow(stage, round, tiny));
            true_ns += stage.script.wall_ns() - start;
        }
    });
    (stage.finish().0, true_ns)
}

#[test]
fn a_slow_method_among_tiny_calls_stays_exact_while_few_events_read_the_clock() {
    let (trace, true_ns) = among_bursts(Options::default(), 3000, |stage, _, _| stage.spin(10_000));
    assert_eq!(trace.of("slow").inclusive_ns, true_ns);
    assert!(trace.is_interpolated("tiny") && !trace.is_interpolated("slow"));
    assert!(trace.stamped_percent() < 3, "{} %", trace.stamped_percent());
    assert_within(10.0, trace.of("tiny").inclusive_ns, trace.of("tiny").calls * TINY_NS);
}

#[test]
fn a_method_that_is_slow_once_in_fifty_calls_stays_exact() {
    let slow = |stage: &mut Stage, round, _| stage.spin(if round % 50 == 49 { 500_000 } else { TINY_NS });
    let (trace, true_ns) = among_bursts(Options::default(), 5000, slow);
    assert_eq!(trace.of("slow").inclusive_ns, true_ns);
}

#[test]
fn a_tiny_method_that_turns_slow_is_learnt_again_each_time() {
    let slow = |stage: &mut Stage, round, _| stage.spin(if round % 12_500 >= 10_000 { 20_000 } else { TINY_NS });
    let (trace, true_ns) = among_bursts(Options::default(), 37_500, slow);
    assert!(trace.is_interpolated("slow"));
    assert_within(3.0, trace.of("slow").inclusive_ns, true_ns);
}

#[test]
fn a_method_that_turns_slow_between_its_tiny_callees_gets_the_time_as_its_own() {
    let slow = |stage: &mut Stage, round, tiny| {
        stage.burst(tiny, 3);
        stage.spin(if round >= 2000 { 100_000 } else { 0 });
        stage.burst(tiny, 3);
    };
    let (trace, true_ns) = among_bursts(Options::default(), 4000, slow);
    assert_within(1.0, trace.of("slow").inclusive_ns, true_ns);
    assert_within(1.0, trace.of("slow").exclusive_ns, 2000 * 100_000);
}

#[test]
fn a_tiny_method_that_turns_slow_through_a_callee_that_is_mostly_tiny_is_learnt_too() {
    let slow =
        |stage: &mut Stage, round, tiny| stage.call(tiny, |stage| stage.spin(if round >= 3000 { 30_000 } else { 0 }));
    let (trace, true_ns) = among_bursts(Options::default(), 11_000, slow);
    assert_within(1.0, trace.of("slow").inclusive_ns, true_ns);
}

#[test]
fn a_method_that_keeps_switching_between_tiny_and_slow_stays_timed() {
    let slow = |stage: &mut Stage, round, _| stage.spin(if round % 1300 < 100 { 130_000 } else { TINY_NS });
    let (trace, true_ns) = among_bursts(Options::default(), 13_000, slow);
    assert_eq!(trace.of("slow").inclusive_ns, true_ns);
}

#[test]
fn one_long_pause_in_an_untimed_method_is_its_own() {
    let slow = |stage: &mut Stage, round, _| stage.sleep(if round == 2500 { 200 * MS } else { TINY_NS });
    let (trace, true_ns) = among_bursts(Options::default(), 3000, slow);
    assert_within(0.1, trace.of("slow").inclusive_ns, true_ns);
    assert!((1..=MS).contains(&trace.sum_of_blocks(|block| block.guessed_ns)));
}

#[test]
fn a_brief_pause_between_two_ticks_goes_to_the_caller_and_is_reported_as_a_guess() {
    let mut stage = Stage::new(Options::default());
    let [main, tiny] = stage.methods(["main", "tiny"]);
    stage.call(main, |stage| {
        stage.burst(tiny, 2000);
        stage.call(tiny, |stage| stage.spin(300_000));
        stage.burst(tiny, 2000);
    });
    let (trace, _) = stage.finish();
    assert_within(1.0, trace.of("main").exclusive_ns, 300_000 + 4000 * TINY_NS);
    assert_within(1.0, trace.sum_of_blocks(|block| block.guessed_ns), 300_000);
}

#[test]
fn a_method_that_is_always_timed_has_no_blind_spot() {
    let mut stage = Stage::new(Options::default());
    let [tiny] = stage.methods(["tiny"]);
    stage.tracer.always_time(tiny);
    stage.burst(tiny, 5000);
    stage.call(tiny, |stage| stage.spin(300_000));
    let (trace, _) = stage.finish();
    assert_eq!(trace.of("tiny").inclusive_ns, 300_000 + 5000 * TINY_NS);
    assert!(!trace.is_interpolated("tiny"));
}

#[test]
fn untimed_methods_that_fill_long_windows_keep_their_time() {
    let mut stage = Stage::new(Options::default());
    let [main, medium] = stage.methods(["main", "medium"]);
    stage.call(main, |stage| {
        for _ in 0..100_000 {
            stage.call(medium, |stage| stage.spin(400));
            stage.spin(TINY_NS);
        }
    });
    let (trace, _) = stage.finish();
    assert!(trace.is_interpolated("medium"));
    assert_within(3.0, trace.of("medium").inclusive_ns, 400 * 100_000);
}

#[test]
fn deep_recursion_does_not_make_a_tiny_method_seem_slow() {
    fn recurse(stage: &mut Stage, method: MethodKey, depth: u32) {
        stage.spin(20);
        if depth > 0 {
            stage.call(method, |stage| recurse(stage, method, depth - 1));
        }
    }
    let mut stage = Stage::new(Options::default());
    let [method] = stage.methods(["recurse"]);
    (0..200).for_each(|_| recurse(&mut stage, method, 1000));
    assert!(stage.finish().0.stamped_percent() < 4);
}

#[test]
fn exact_timing_stamps_every_event() {
    let options = Options { timing: Timing::Exact, ..Options::default() };
    let (trace, true_ns) = among_bursts(options, 1500, |stage, round, _| stage.spin(round % 7));
    assert_eq!(trace.of("slow").inclusive_ns, true_ns);
    assert_eq!(trace.of("tiny").inclusive_ns, trace.of("tiny").calls * TINY_NS);
    assert!(!trace.is_interpolated("tiny"));
}

#[test]
fn exact_timing_keeps_gaps_of_seconds_among_tiny_ones() {
    let gaps_ns = [(1 << 31) - 1, 1 << 31, (1 << 32) - 1, 5_000 * MS].into_iter().chain([500 * MS; 20]);
    for clocks in [Clocks::Wall, Clocks::Cpu, Clocks::Dual] {
        let mut stage = Stage::new(Options { clocks, timing: Timing::Exact, ..Options::default() });
        let [tiny, slow] = stage.methods(["tiny", "slow"]);
        stage.burst(tiny, 5_000);
        for gap_ns in gaps_ns.clone() {
            stage.call(slow, |stage| stage.spin(gap_ns));
            stage.burst(tiny, 10);
        }
        let (trace, _) = stage.finish();
        for (name, true_ns) in [("slow", gaps_ns.clone().sum()), ("tiny", 5_240 * TINY_NS)] {
            let on = |is_recorded| if is_recorded { true_ns } else { 0 };
            let totals = trace.of(name);
            assert_eq!((totals.inclusive_ns, totals.cpu_ns), (on(clocks.has_wall()), on(clocks.has_cpu())), "{name}");
        }
    }
}

#[test]
fn the_cpu_clock_stands_still_in_a_sleep() {
    for (clocks, timing) in
        [(Clocks::Dual, Timing::Adaptive), (Clocks::Cpu, Timing::Adaptive), (Clocks::Dual, Timing::Exact)]
    {
        let slow = |stage: &mut Stage, _, _| {
            stage.spin(20_000);
            stage.sleep(80_000);
        };
        let (trace, true_ns) = among_bursts(Options { clocks, timing, ..Options::default() }, 500, slow);
        assert_eq!(trace.of("slow").cpu_ns, 500 * 20_000);
        assert_eq!(trace.of("slow").inclusive_ns, if clocks.has_wall() { true_ns } else { 0 });
    }
}

#[test]
fn the_cpu_clock_of_a_fiber_runs_only_while_it_is_mounted() {
    let mut stage = Stage::new(Options { clocks: Clocks::Dual, ..Options::default() });
    let [task] = stage.methods(["task"]);
    stage.call(task, |stage| {
        stage.spin(1000);
        stage.thread.unmount();
        stage.spin(5000);
        stage.thread.mount();
        stage.spin(200);
    });
    let totals = stage.finish().0.of("task");
    assert_eq!((totals.inclusive_ns, totals.cpu_ns), (6200, 1200));
}

#[test]
fn a_short_call_that_is_full_of_events_needs_no_readings_of_its_own() {
    let mut stage = Stage::new(Options::default());
    let [dense, sparse, long, tiny] = stage.methods(["dense", "sparse", "long", "tiny"]);
    for round in 0..5_000 {
        stage.call(dense, |stage| stage.burst(tiny, 500));
        stage.burst(tiny, round % 97);
        stage.call(sparse, |stage| stage.spin(3_000));
        stage.call(long, |stage| stage.burst(tiny, 1_000));
    }
    let (trace, _) = stage.finish();
    assert_eq!(["dense", "sparse", "long"].map(|name| trace.is_interpolated(name)), [true, false, false]);
    assert_within(1.0, trace.of("dense").inclusive_ns, 5_000 * 3_000);
}
