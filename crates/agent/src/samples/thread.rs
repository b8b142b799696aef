//! What the sampler knows of one thread, and how that thread's CPU time goes to its stacks.

use callreel_model::{MethodId, ThreadId, Times};

use crate::jvm::{JavaThread, Mailbox};
use crate::recording::Recording;

pub struct SampledThread<'a> {
    pub tid: u64,
    pub thread: JavaThread<'a>,
    /// The thread's clocks just before its latest stack was taken or asked for.
    pub looked_at: Option<Times>,
    pub mailbox: Option<Mailbox>,
    /// The thread has yet to answer through its mailbox.
    pub is_asked: bool,
    /// It ran Java code at the previous tick.
    pub was_in_java: bool,
    /// The recorder may have closed the stack, as it does for a pause.
    pub must_repeat: bool,
    pub has_ended: bool,
    /// By activity, where a walk would stop all threads.
    pub last_stacks: [Option<Vec<MethodId>>; 4],
    /// One of those stands in for its present stack.
    pub is_stack_owed: bool,
    pub has_cpu_timer: bool,
    /// Once that timer has given a stack, only its stacks get CPU time.
    pub has_cpu_stack: bool,
    written: Option<Written>,
}

struct Written {
    id: ThreadId,
    stack: Vec<MethodId>,
    at: Times,
    is_running: bool,
    is_paused: bool,
    first_cpu_ns: u64,
}

impl<'a> SampledThread<'a> {
    pub fn new(tid: u64, thread: JavaThread<'a>) -> Self {
        Self {
            tid,
            thread,
            looked_at: None,
            mailbox: None,
            is_asked: false,
            was_in_java: false,
            must_repeat: false,
            has_ended: false,
            last_stacks: Default::default(),
            is_stack_owed: false,
            has_cpu_timer: false,
            has_cpu_stack: false,
            written: None,
        }
    }

    /// A stack lasts until the next one. If it is that of a waiting thread, the CPU time that passes meanwhile went to
    /// bursts between the ticks, so it is kept for the next stack that is seen running.
    pub fn write(
        &mut self,
        recording: &Recording,
        at: Times,
        stack: Vec<MethodId>,
        is_running: bool,
        name: impl FnOnce(&Self) -> String,
    ) {
        if self.written.is_none() && !stack.is_empty() {
            let id = recording.thread_id(self.tid, || name(self));
            let first_cpu_ns = at.cpu_ns;
            self.written =
                id.map(|id| Written { id, stack: Vec::new(), at, is_running, is_paused: false, first_cpu_ns });
        }
        let Some(written) = &mut self.written else { return };
        let gets_cpu = recording.options.clocks.has_cpu() && !self.has_cpu_stack;
        let is_news = stack != written.stack || self.must_repeat || gets_cpu;
        let cpu_ns = if written.is_running || written.is_paused { at.cpu_ns } else { 0 };
        written.advance(Times { cpu_ns, ..at });
        written.stack = stack;
        written.is_running = is_running && gets_cpu;
        written.is_paused = false;
        self.must_repeat = false;
        if is_news {
            written.send(recording);
        }
    }

    /// Divides the CPU time that no stack has yet among these stacks from the thread's timer.
    pub fn write_cpu(&mut self, recording: &Recording, cpu_ns: u64, stacks: Vec<Vec<MethodId>>) {
        let Some(written) = self.written.as_mut().filter(|written| !written.is_paused) else { return };
        let each_ns = cpu_ns.saturating_sub(written.at.cpu_ns) / stacks.len().max(1) as u64;
        written.is_running = false;
        for stack in stacks {
            written.insert_cpu(recording, each_ns, &stack);
            self.has_cpu_stack = true;
        }
    }

    /// Says that the stack is still the same.
    pub fn repeat(&mut self, recording: &Recording, wall_ns: u64) {
        if let Some(written) = self.written.as_mut().filter(|_| self.must_repeat) {
            written.advance(Times { wall_ns, cpu_ns: 0 });
            written.send(recording);
        }
        self.must_repeat = false;
    }

    /// Gives the latest stack all the CPU time that no stack has yet, so that the thread's total is true. With a timer,
    /// that time waits for its next stack, because the last may be of a method that ended long ago.
    pub fn add_remaining_cpu(&mut self, recording: &Recording, at: Times) {
        if let Some(written) = self.written.as_mut().filter(|written| at.cpu_ns > written.at.cpu_ns) {
            let cpu_ns = if self.has_cpu_stack && !written.is_paused { 0 } else { at.cpu_ns };
            written.advance(Times { cpu_ns, ..at });
            written.send(recording);
        }
    }

    /// Nothing is known of the thread any more, and its CPU time until the next stack goes to no stack.
    pub fn forget(&mut self) {
        self.looked_at = None;
        self.mailbox = None;
        self.is_asked = false;
        self.was_in_java = false;
        if let Some(written) = &mut self.written {
            written.stack = Vec::new();
            written.is_paused = true;
        }
    }
}

impl Written {
    fn advance(&mut self, to: Times) {
        self.at = Times { wall_ns: self.at.wall_ns.max(to.wall_ns), cpu_ns: self.at.cpu_ns.max(to.cpu_ns) };
    }

    /// The thread is in `stack` for that much CPU time and no wall time, and then where it was.
    fn insert_cpu(&mut self, recording: &Recording, cpu_ns: u64, stack: &[MethodId]) {
        self.send_stack(recording, stack);
        self.at.cpu_ns += cpu_ns;
        self.send(recording);
    }

    fn send(&self, recording: &Recording) {
        self.send_stack(recording, &self.stack);
    }

    fn send_stack(&self, recording: &Recording, stack: &[MethodId]) {
        let cpu_ns = if recording.options.clocks.has_cpu() { self.at.cpu_ns - self.first_cpu_ns } else { 0 };
        recording.sample(self.id, Times { cpu_ns, ..self.at }, stack);
    }
}
