//! Shares numbered tasks among a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Each worker has its own tables, so memory grows with their number.
const MAX_WORKERS: usize = 8;

pub fn default_workers() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS)
}

/// Runs tasks `0..tasks`, and returns each worker's state. An error stops the rest, and is that of the earliest task
/// that failed, as it would be without threads.
pub fn share_out<S: Send, E: Send>(
    tasks: usize,
    workers: usize,
    new_state: impl Fn() -> S + Sync,
    run: impl Fn(&mut S, usize) -> Result<(), E> + Sync,
) -> Result<Vec<S>, E> {
    let next_task = AtomicUsize::new(0);
    let work = || {
        let mut state = new_state();
        for task in iter::repeat_with(|| next_task.fetch_add(1, Ordering::Relaxed)).take_while(|task| *task < tasks) {
            if let Err(error) = run(&mut state, task) {
                next_task.store(tasks, Ordering::Relaxed);
                return Err((task, error));
            }
        }
        Ok(state)
    };
    let own_core = sched_getcpu();
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        // If no thread can be started, this one does all the work.
        let help = move || {
            leave_core(own_core);
            work()
        };
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, help).ok();
        let helpers: Vec<_> = (1..workers.min(tasks)).filter_map(spawn).collect();
        if !helpers.is_empty() {
            thread::yield_now();
        }
        let own = work();
        let joined =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        joined.chain([own]).collect()
    });
    outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|(task, _)| *task));
    outcomes.into_iter().map(|outcome| outcome.map_err(|(_, error)| error)).collect()
}

/// Linux often starts a thread on its parent's core, and may take tens of milliseconds to move it to an idle one.
fn leave_core(core: usize) {
    let Ok(all) = sched_getaffinity(None) else { return };
    let mut others = all;
    others.unset(core);
    let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &all));
}
