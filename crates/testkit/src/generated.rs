//! Traces like those of an Android app, for tests that need some size and variety and no real device.

use callreel_model::{Action, Clocks};

use crate::{AndroidEvent, AndroidLayout, AndroidTrace};

const THREADS: usize = 3;
const MOST_DEPTH: usize = 24;

/// The same numbers every time.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }
}

#[derive(Default)]
struct App {
    stacks: [Vec<u32>; THREADS],
    cpu_us: [u64; THREADS],
    wall_us: u64,
    events: Vec<AndroidEvent>,
}

impl App {
    fn note(&mut self, thread: usize, action: Action, method: u32) {
        let wall_us = self.wall_us;
        let cpu_us = self.cpu_us[thread];
        self.events.push(AndroidEvent { thread: thread as u32 + 1, action, method, wall_us, cpu_us });
    }

    /// A method has four callees, all with higher numbers, so stacks repeat and nothing is recursive.
    fn enter(&mut self, thread: usize, dice: &mut Dice) {
        let caller = self.stacks[thread].last().copied().unwrap_or(0);
        let method = caller + 1 + (caller * 7 + dice.below(4) as u32 * 13) % 40;
        self.stacks[thread].push(method);
        self.note(thread, Action::Enter, method);
    }

    fn leave(&mut self, thread: usize, action: Action) {
        if let Some(method) = self.stacks[thread].pop() {
            self.note(thread, action, method);
        }
    }
}

/// About 400 ms on both clocks, with unwinds, and with calls that began before the trace or do not end in it.
pub fn traced_app() -> Vec<u8> {
    let mut app = App { wall_us: 100, ..App::default() };
    let mut dice = Dice(1);
    app.stacks[0] = vec![1, 2];
    for step in 0..30_000 {
        let thread = step / 500 % THREADS;
        let busy_us = 1 + dice.below(12);
        app.cpu_us[thread] += busy_us;
        app.wall_us += busy_us + dice.below(14);
        match dice.below(MOST_DEPTH as u64) >= app.stacks[thread].len() as u64 && step >= 2 {
            true => app.enter(thread, &mut dice),
            false => app.leave(thread, if dice.below(100) == 0 { Action::Unwind } else { Action::Return }),
        }
    }
    let mut trace = AndroidTrace::new(AndroidLayout::Records, Clocks::Dual, &app.events);
    trace.text = trace.text.replace("\tt1\n", "\tmain\n");
    trace.bytes()
}

/// A stream of samples on both clocks, one for each thread in each millisecond.
pub fn sampled_app() -> Vec<u8> {
    let mut app = App::default();
    let mut dice = Dice(2);
    for _ in 0..2000 {
        app.wall_us += 1000;
        for thread in 0..THREADS {
            app.cpu_us[thread] += 100 + dice.below(500);
            (0..dice.below(5)).for_each(|_| app.leave(thread, Action::Return));
            let room = MOST_DEPTH - app.stacks[thread].len();
            (0..dice.below(5).min(room as u64)).for_each(|_| app.enter(thread, &mut dice));
        }
    }
    AndroidTrace::new(AndroidLayout::Stream, Clocks::Dual, &app.events).bytes()
}
