//! Builds a file such as the recorder writes, from a list of events.

use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};

use callreel_art::note::NoteWriter;
use callreel_art::write::BlockWriter;
use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{
    AllocatedClass, Allocation, Annotation, BlockIndex, Counting, Counts, EdgeCount, MethodCount, Mode, Note, Samples,
    Sampling, Settings, Span, Stack, StackSample, Timing, Wait, WaitKind,
};
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};

/// Times are nanoseconds. With two clocks, CPU time is half the wall time unless [`Recording::event`] says otherwise.
///
/// ```
/// # use callreel_testkit::Recording;
/// let mut recording = Recording::new(callreel_model::Clocks::Wall);
/// recording.thread(1, "main").enter("com.acme.Order.total(I)J", 100).call("com.acme.Line.price", 120, 150).exit(900);
/// assert!(recording.bytes().starts_with(b"SLOW"));
/// ```
pub struct Recording {
    /// A thread's block ends after this many events.
    pub block_events: u32,
    clocks: Clocks,
    out: Vec<u8>,
    methods: BTreeMap<Method, MethodId>,
    threads: BTreeMap<ThreadId, BlockWriter>,
    classes: Vec<String>,
    stacks: Vec<Vec<MethodId>>,
    current: ThreadId,
    pub summary: Summary,
}

impl Recording {
    pub fn new(clocks: Clocks) -> Self {
        Self::with_settings(clocks, Settings { timing: Timing::Exact, ..Settings::default() })
    }

    pub fn with_settings(clocks: Clocks, settings: Settings) -> Self {
        let summary = Summary { clocks, vm: "test".into(), pid: 1, ..Summary::default() };

        let mut recording = Self {
            block_events: 4096,
            clocks,
            out: Default::default(),
            methods: Default::default(),
            threads: Default::default(),
            classes: Default::default(),
            stacks: Default::default(),
            current: ThreadId(1),
            summary,
        };
        packets::header(&mut recording.out, clocks, 0);
        recording.note(Note::Settings(settings));
        recording
    }

    /// Names a thread, and makes it the one that the next events belong to.
    pub fn thread(&mut self, id: u32, name: &str) -> &mut Self {
        packets::thread(&mut self.out, ThreadId(id), name);
        self.on(id)
    }

    /// Switches to a thread without naming it.
    pub fn on(&mut self, id: u32) -> &mut Self {
        self.current = ThreadId(id);
        self
    }

    /// Lists a method written as `package.Class.name`, with a descriptor if it is not `()V`.
    pub fn method(&mut self, text: &str) -> MethodId {
        let (path, signature) = text.find('(').map_or((text, "()V"), |at| text.split_at(at));
        let (class, name) = path.rsplit_once('.').expect("a method is written as Class.name");
        let source = format!("{}.java", class.rsplit('.').next().unwrap_or(class));
        self.list(Method { class: class.into(), name: name.into(), signature: signature.into(), source })
    }

    /// Lists a method with any names.
    pub fn list(&mut self, method: Method) -> MethodId {
        let next = MethodId(self.methods.len() as u64 + 1);
        *self.methods.entry(method).or_insert_with_key(|method| {
            packets::method(&mut self.out, next, method);
            next
        })
    }

    pub fn enter(&mut self, method: &str, at_ns: u64) -> &mut Self {
        let method = self.method(method);
        self.event(Action::Enter, method, self.times(at_ns))
    }

    pub fn exit(&mut self, at_ns: u64) -> &mut Self {
        self.event(Action::Return, MethodId::default(), self.times(at_ns))
    }

    pub fn unwind(&mut self, at_ns: u64) -> &mut Self {
        self.event(Action::Unwind, MethodId::default(), self.times(at_ns))
    }

    /// A call that makes no calls.
    pub fn call(&mut self, method: &str, from_ns: u64, until_ns: u64) -> &mut Self {
        self.enter(method, from_ns).exit(until_ns)
    }

    /// An entry such as the recorder supplies for a call that is already under way.
    pub fn supplied_entry(&mut self, method: &str, at_ns: u64) -> &mut Self {
        let method = self.end_block().method(method);
        self.write(Action::Enter, method, self.times(at_ns), true)
    }

    /// An exit such as the recorder supplies when it stops.
    pub fn supplied_exit(&mut self, at_ns: u64) -> &mut Self {
        self.write(Action::Return, MethodId::default(), self.times(at_ns), true).end_block()
    }

    /// Only an entry uses `method`.
    pub fn event(&mut self, action: Action, method: MethodId, at: Times) -> &mut Self {
        self.write(action, method, at, false)
    }

    fn write(&mut self, action: Action, method: MethodId, at: Times, is_supplied: bool) -> &mut Self {
        if self.block().events() >= self.block_events {
            self.end_block();
        }
        self.block().event(action, method, at, is_supplied);
        self.summary.elapsed_ns = self.summary.elapsed_ns.max(at.main_ns(self.clocks));
        self
    }

    /// A recording of `--mode count`, to be filled by [`Self::edge`].
    pub fn counting() -> Self {
        Self::with_settings(Clocks::Wall, Settings { mode: Mode::Count, ..Settings::default() })
    }

    /// Counts calls. An empty `caller` stands for the bottom of a stack.
    pub fn edge(&mut self, caller: &str, callee: &str, calls: u64) -> &mut Self {
        let caller = (!caller.is_empty()).then(|| self.method(caller));
        let callee = self.method(callee);
        self.note(Note::Edge(EdgeCount { caller, callee, calls, ..EdgeCount::default() }))
    }

    /// A recording of `--mode auto`, whose sampler ran.
    pub fn auto(clocks: Clocks) -> Self {
        let mut recording = Self::with_settings(clocks, Settings { mode: Mode::Auto, ..Settings::default() });
        recording.note(Note::Sampling(Sampling { interval_ns: 5_000_000, ..Sampling::default() }));
        recording
    }

    /// Has a method counted from the start of a span, with these calls and unwinds in it.
    pub fn counted(&mut self, method: &str, from_ns: u64, until_ns: u64, calls: u64, unwinds: u64) -> &mut Self {
        let method = self.method(method);
        let span = Span { start_ns: from_ns, duration_ns: until_ns - from_ns };
        self.note(Note::Counting(Counting { method, at_ns: from_ns, is_counted: true }));
        self.note(Note::Counts(Counts { span, methods: vec![MethodCount { method, calls, unwinds }] }))
    }

    /// Samples of the current thread, one in the middle of each `step_ns` of a span. The stack is outermost first.
    pub fn samples(&mut self, stack: &[&str], from_ns: u64, until_ns: u64, step_ns: u64) -> &mut Self {
        let frames: Vec<_> = stack.iter().map(|frame| self.method(frame)).collect();
        let cpu_ns = if self.clocks == Clocks::Dual { step_ns / 2 } else { step_ns };
        let sample = |at_ns| StackSample {
            at_ns,
            cpu_ns,
            queued_ns: step_ns - cpu_ns,
            frames: frames.clone(),
            ..StackSample::default()
        };
        let samples = (from_ns + step_ns / 2..until_ns).step_by(step_ns as usize).map(sample).collect();
        self.note(Note::Samples(Samples { thread: self.current, samples }))
    }

    /// A wait of the current thread under a counted method. The stack is outermost first.
    pub fn wait_under(
        &mut self,
        stack: &[&str],
        traced: &str,
        kind: WaitKind,
        from_ns: u64,
        until_ns: u64,
    ) -> &mut Self {
        let frames = stack.iter().rev().map(|frame| self.method(frame)).collect();
        let id = self.out.len() as u32;
        let method = Some(self.method(traced));
        let span = Span { start_ns: from_ns, duration_ns: until_ns - from_ns };
        self.note(Note::WaitStack(Stack { id, frames, is_cut: false }));
        self.note(Note::from(Wait {
            thread: self.current,
            kind,
            span,
            method,
            stack: Some(id),
            awaits: Default::default(),
        }))
    }

    /// A wait of the current thread after its events so far, attached to them as the recorder does it.
    pub fn wait(&mut self, kind: WaitKind, from_ns: u64, until_ns: u64) -> &mut Self {
        let span = Span { start_ns: from_ns, duration_ns: until_ns - from_ns };
        let wait = Wait { thread: self.current, kind, span, method: None, stack: None, awaits: Default::default() };
        let after_events = Some(self.block().events().into());
        self.note(Note::Annotation(Annotation { after_events, data: wait.into() }))
    }

    /// Lists a class that allocations can name.
    pub fn allocated_class(&mut self, name: &str) -> u32 {
        let id = self.classes.iter().position(|known| known == name).unwrap_or(self.classes.len()) as u32;
        if id as usize == self.classes.len() {
            self.classes.push(name.into());
            self.note(Note::AllocatedClass(AllocatedClass { id, name: name.into() }));
        }
        id
    }

    /// One traced object of the current thread. The stack is innermost first.
    pub fn allocation(&mut self, class: &str, stack: &[&str], bytes: u64, at_ns: u64) -> &mut Self {
        let allocation = Allocation { count: 1, bytes, exact: true, ..self.allocation_at(class, stack, at_ns) };
        self.note(Note::from(allocation))
    }

    /// What one sample stands for.
    pub fn estimated_allocation(
        &mut self,
        class: &str,
        stack: &[&str],
        count: u64,
        bytes: u64,
        at_ns: u64,
    ) -> &mut Self {
        let allocation = Allocation { count, bytes, exact: false, ..self.allocation_at(class, stack, at_ns) };
        self.note(Note::from(allocation))
    }

    fn allocation_at(&mut self, class: &str, stack: &[&str], at_ns: u64) -> Allocation {
        let frames: Vec<_> = stack.iter().map(|frame| self.method(frame)).collect();
        let id = self.stacks.iter().position(|known| *known == frames).unwrap_or(self.stacks.len()) as u32;
        if id as usize == self.stacks.len() {
            self.stacks.push(frames.clone());
            self.note(Note::Stack(Stack { id, frames, is_cut: false }));
        }
        let thread = Some(self.current);
        let class = self.allocated_class(class);
        Allocation { thread, at_ns, class, stack: Some(id), ..Allocation::default() }
    }

    pub fn note(&mut self, note: Note) -> &mut Self {
        let mut notes = NoteWriter::default();
        notes.push(&note);
        notes.flush(&mut self.out);
        self
    }

    /// Writes the current thread's events so far as one block.
    pub fn end_block(&mut self) -> &mut Self {
        self.end_block_with(|_| {})
    }

    /// The same, after letting `edit` change the block's note.
    pub fn end_block_with(&mut self, edit: impl FnOnce(&mut BlockIndex)) -> &mut Self {
        let thread = self.current;
        let (mut block, body) = self.block().finish();
        if let events @ 1.. = block.events {
            edit(&mut block);
            self.note(Note::Block(block));
            self.out.extend(packets::events_header(thread, events, body.len() as u32));
            self.out.extend(body);
            self.summary.events += u64::from(events);
        }
        self
    }

    /// Takes the packets written so far, for a file too big to hold. [`Self::bytes`] then gives the rest.
    pub fn drain(&mut self) -> Vec<u8> {
        mem::take(&mut self.out)
    }

    /// The file as `kill -9` leaves it, with no summary.
    pub fn bytes_without_summary(&mut self) -> Vec<u8> {
        for thread in self.threads.keys().copied().collect::<Vec<_>>() {
            self.on(thread.0).end_block();
        }
        self.out.clone()
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let mut bytes = self.bytes_without_summary();
        packets::summary(&mut bytes, &self.summary);
        bytes
    }

    /// Writes the file as `folder/name`, and returns its path.
    pub fn save(&mut self, folder: &Path, name: &str) -> PathBuf {
        let path = folder.join(name);
        std::fs::write(&path, self.bytes()).expect("the recording can be written");
        path
    }

    fn block(&mut self) -> &mut BlockWriter {
        self.threads.entry(self.current).or_insert_with(|| BlockWriter::new(self.current, self.clocks))
    }

    fn times(&self, at_ns: u64) -> Times {
        match self.clocks {
            Clocks::Wall => Times { wall_ns: at_ns, cpu_ns: 0 },
            Clocks::Cpu => Times { wall_ns: 0, cpu_ns: at_ns },
            Clocks::Dual => Times { wall_ns: at_ns, cpu_ns: at_ns / 2 },
        }
    }
}
