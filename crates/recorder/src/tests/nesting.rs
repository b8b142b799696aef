//! Files are well nested, whatever the probes saw.

use super::*;
use crate::Timing;

#[test]
fn unseen_exits_are_supplied_by_the_next_exit_or_catch_and_repeated_ones_are_dropped() {
    for timing in [Timing::Adaptive, Timing::Exact] {
        let mut stage = Stage::new(Options { timing, ..Options::default() });
        let [a, b] = stage.methods(["a", "b"]);
        let thread = &mut stage.thread;
        let outer = thread.enter(a);
        thread.enter(a);
        thread.enter(b);
        thread.caught(outer);
        let inner = thread.enter(b);
        thread.caught(inner);
        thread.unwind(inner);
        thread.unwind(inner);
        thread.enter(a);
        thread.exit(outer);
        let (trace, outcome) = stage.finish();
        assert_eq!(trace.story(), ">a >a >b !b !a >b !b >a !a <a");
        assert_eq!((outcome.calls, outcome.events, outcome.bytes), (5, 10, trace.bytes));
    }
}

#[test]
fn calls_open_at_the_stop_end_then_and_later_calls_are_ignored() {
    let mut stage = Stage::new(Options::default());
    let [a, b] = stage.methods(["a", "b"]);
    let open = stage.thread.enter(a);
    stage.thread.enter(b);
    stage.spin(700);
    let outcome = stage.tracer.stop();
    stage.burst(b, 100_000);
    stage.thread.exit(open);
    let (trace, second_outcome) = stage.finish();
    assert_eq!((trace.story().as_str(), trace.of("a").inclusive_ns), (">a >b <b <a", 700));
    assert_eq!(trace.sum_of_blocks(|block| block.supplied_exits.into()), 2);
    assert_eq!(outcome, second_outcome);
    assert!(trace.summary.unwrap().contains("num-method-calls=4\n"));
}

#[test]
fn two_tracers_record_the_same_busy_threads_apart() {
    let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let tracers = [true, false].map(|hardware_counter| {
        let options = Options { hardware_counter, ..Options::default() };
        Tracer::start(files[usize::from(hardware_counter)].try_clone().unwrap(), options).unwrap()
    });
    let keys = [tracers[0].add_method(&method("first")).unwrap(), tracers[1].add_method(&method("second")).unwrap()];
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let [mut first, mut second] = [0, 1].map(|index| tracers[index].thread("new").unwrap());
                for _ in 0..200_000 {
                    let outer = first.enter(keys[0]);
                    let other = second.enter(keys[1]);
                    let inner = first.enter(keys[0]);
                    first.exit(inner);
                    second.exit(other);
                    first.exit(outer);
                }
                first.rename("done");
            });
        }
    });
    drop(tracers);
    let [second, first] = files.map(|file| Trace::read(&file));
    assert_eq!((first.of("first").calls, second.of("second").calls), (1_200_000, 600_000));
    assert_eq!(first.thread_names.values().collect::<Vec<_>>(), ["done"; 3]);
    assert_eq!(second.thread_names.values().collect::<Vec<_>>(), ["new"; 3]);
}

#[test]
fn threads_that_share_a_slot_in_turn_have_their_own_ids() {
    let stage = Stage::new(Options::default());
    let [a] = stage.methods(["a"]);
    for index in 0..5000 {
        stage.tracer.thread(&index.to_string()).unwrap().enter(a);
    }
    let (trace, _) = stage.finish();
    assert_eq!((trace.thread_names.len(), trace.of("a").calls), (5001, 5000));
}
