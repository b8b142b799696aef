//! Turns the VM's samples into a trace.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use callreel_model::note::{AllocatedClass, Allocation, Loss, LossCause, Mode, Note, Sampling, Stack};
use callreel_model::{Method, MethodId, Pattern, ThreadId, Times};
use callreel_recorder::Tracer;
use callreel_recorder::raw::{Plan, ProbeMemory, Retention};

use super::replies::{ProfileFunction, Sample, Vm};
use super::traced_classes::{Size, TracedClass};
use super::{Options, Summary, names};

/// An idle isolate gives no samples. So a stack lasts until the next one only if that comes within this many periods,
/// and otherwise for one period.
const MOST_PERIODS_APART: u64 = 3;

pub struct Writer {
    tracer: Tracer,
    origin_us: u64,
    period_ns: u64,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// `None` for those that the patterns leave out.
    methods: HashMap<Method, Option<u32>>,
    /// By the isolate's id.
    threads: HashMap<String, IsolateThread>,
    stacks: HashMap<(Vec<u32>, bool), u32>,
    classes: HashMap<String, u32>,
    unlisted_frames: u64,
    summary: Summary,
}

struct IsolateThread {
    thread: ThreadId,
    /// The time of the sample whose stack is open.
    open_since_ns: Option<u64>,
}

/// One reply's functions. Their indexes mean nothing in the next reply.
pub struct Functions {
    listed: Vec<ProfileFunction>,
    known: HashMap<usize, Option<u32>>,
}

impl Functions {
    pub fn new(listed: Vec<ProfileFunction>) -> Self {
        Self { listed, known: HashMap::new() }
    }
}

impl Writer {
    /// `origin_us` is now, on the VM's clock.
    pub fn start(output: File, vm: &Vm, options: &Options, origin_us: u64, period_us: u64) -> io::Result<Self> {
        let mut settings = callreel_recorder::Options::default();
        settings.max_bytes = options.max_bytes;
        settings.runtime = "dart".into();
        let patterns = [("include", &options.include), ("exclude", &options.exclude), ("alloc", &options.alloc)];
        let patterns = patterns.into_iter().flat_map(|(key, list)| list.iter().map(move |it| (key, it.to_string())));
        let facts = [("dart.version", vm.version.clone()), ("dart.pid", vm.pid.to_string())];
        let properties = facts.into_iter().chain([("interval", format!("{period_us}us"))]).chain(patterns);
        settings.properties = properties.map(|(key, value)| (key.to_owned(), value)).collect();
        let mode = if options.keeps_samples { Mode::Sample } else { Mode::None };
        let retention =
            options.buffer.map(Retention::First).or(options.ring.map(Retention::Latest)).unwrap_or_default();
        let plan = Plan { mode, retention, ..Plan::default() };
        let tracer = Tracer::prepare(Arc::new(ProbeMemory::new()?), output, settings, plan)?;
        tracer.resume();
        let period_ns = period_us * 1000;
        let technique = "the Dart VM's profiler".to_owned();
        let sampling = Sampling { technique, interval_ns: period_ns, ..Sampling::default() };
        let include = options.include.clone();
        let exclude = options.exclude.clone();

        let summary = Summary { sampling, ..Summary::default() };
        Ok(Self {
            tracer,
            origin_us,
            period_ns,
            include,
            exclude,
            methods: Default::default(),
            threads: Default::default(),
            stacks: Default::default(),
            classes: Default::default(),
            unlisted_frames: Default::default(),
            summary,
        })
    }

    /// Its output is full or has failed.
    pub fn has_stopped(&self) -> bool {
        self.tracer.has_stopped()
    }

    pub fn is_empty(&self) -> bool {
        self.summary.sampling.samples == 0 && self.stacks.is_empty()
    }

    /// Adds an isolate's isolate_thread, or renames it.
    pub fn name_isolate(&mut self, id: &str, name: &str) {
        if let Some(isolate_thread) = self.threads.get(id) {
            self.tracer.rename_thread(isolate_thread.thread, name.to_owned());
        } else if let Ok(thread) = self.tracer.add_thread(name) {
            self.threads.insert(id.to_owned(), IsolateThread { thread, open_since_ns: None });
            self.summary.isolates += 1;
        }
    }

    pub fn end_isolate(&mut self, id: &str) {
        if let Some(IsolateThread { thread, open_since_ns: Some(since_ns) }) = self.threads.remove(id) {
            self.write_stack(thread, since_ns + self.period_ns, Vec::new());
        }
    }

    pub fn add_cpu_sample(&mut self, isolate: &str, functions: &mut Functions, sample: &Sample) {
        let at_ns = self.trace_ns(sample);
        let mut frames = self.frames(functions, sample);
        if sample.truncated {
            frames.extend(self.method(names::cut_frames()));
        } else if sample.stack.is_empty() {
            frames.extend(self.method(names::vm_activity(sample.vm_tag.as_deref().unwrap_or("VM"))));
        }
        frames.reverse();
        let Some(IsolateThread { thread, open_since_ns }) = self.threads.get_mut(isolate) else { return };
        let thread = *thread;
        let previous_ns = open_since_ns.replace(at_ns);
        if let Some(previous_ns) = previous_ns.filter(|ns| at_ns - ns > MOST_PERIODS_APART * self.period_ns) {
            self.write_stack(thread, previous_ns + self.period_ns, Vec::new());
        }
        self.write_stack(thread, at_ns, frames);
        self.summary.sampling.samples += 1;
        self.summary.sampling.cut += u64::from(sample.truncated);
    }

    /// Writes its stack and its class, and returns it without its size.
    pub fn allocation(&mut self, isolate: &str, class: &str, functions: &mut Functions, sample: &Sample) -> Allocation {
        let frames = self.frames(functions, sample);
        let tracer = &self.tracer;
        let next_stack = self.stacks.len() as u32;
        let next_class = self.classes.len() as u32;
        let stack = *self.stacks.entry((frames, sample.truncated)).or_insert_with_key(|(frames, is_cut)| {
            let frames = frames.iter().map(|&method| MethodId(method.into())).collect();
            tracer.note(Note::Stack(Stack { id: next_stack, frames, is_cut: *is_cut }));
            next_stack
        });
        let class = *self.classes.entry(class.to_owned()).or_insert_with_key(|name| {
            tracer.note(Note::AllocatedClass(AllocatedClass { id: next_class, name: name.clone() }));
            next_class
        });
        let thread = self.threads.get(isolate).map(|isolate_thread| isolate_thread.thread);
        let at_ns = self.trace_ns(sample);
        Allocation { thread, at_ns, class, stack: Some(stack), count: 1, bytes: 0, exact: true }
    }

    /// Writes the allocations that need no longer wait for their size.
    pub fn release(&mut self, class: &mut TracedClass, is_last_chance: bool) {
        let Some((size, allocations)) = class.release(is_last_chance) else { return };
        match size {
            Size::Fixed(_) => {}
            Size::Mean(_) => self.warn(format!("Bytes of {} are estimates: its objects differ in size.", class.name)),
            Size::Unknown => self.warn(format!("Bytes of {} read 0: the VM had none of them to measure.", class.name)),
        }
        self.summary.allocations += allocations.len() as u64;
        for allocation in allocations {
            self.tracer.note(Note::from(Allocation { bytes: size.bytes(), ..allocation }));
        }
    }

    pub fn warn(&mut self, sentence: String) {
        if !self.summary.warnings.contains(&sentence) {
            self.tracer.note(Note::Warning(sentence.clone()));
            self.summary.warnings.push(sentence);
        }
    }

    pub fn lose(&mut self, message: String) {
        if !self.summary.losses.contains(&message) {
            let loss = Loss { cause: LossCause::Other, at_ns: self.tracer.now_ns(), message: message.clone() };
            self.tracer.note(Note::Loss(loss));
            self.summary.losses.push(message);
        }
    }

    pub fn finish(mut self) -> Summary {
        self.threads.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.end_isolate(id));
        if let frames @ 1.. = self.unlisted_frames {
            self.warn(format!(
                "The VM named functions that it did not list, shown as (unlisted function). Frames: {frames}."
            ));
        }
        if self.summary.sampling.samples > 0 {
            self.tracer.note(Note::Sampling(self.summary.sampling.clone()));
        }
        let outcome = self.tracer.stop();
        self.summary.losses.extend(outcome.losses);
        Summary { bytes: outcome.bytes, ..self.summary }
    }

    fn write_stack(&self, thread: ThreadId, wall_ns: u64, outermost_first: Vec<u32>) {
        self.tracer.sample(thread, Times { wall_ns, cpu_ns: 0 }, outermost_first);
    }

    fn trace_ns(&self, sample: &Sample) -> u64 {
        // The file keeps two bits of each time for other things, and sums of times need room.
        const LATEST_NS: u64 = 1 << 56;
        sample.timestamp.saturating_sub(self.origin_us).saturating_mul(1000).min(LATEST_NS)
    }

    /// Innermost first.
    fn frames(&mut self, Functions { listed, known }: &mut Functions, sample: &Sample) -> Vec<u32> {
        let frames = sample.stack.iter().filter_map(|&index| {
            match usize::try_from(index).ok().filter(|index| *index < listed.len()) {
                Some(index) => *known.entry(index).or_insert_with(|| self.method(names::of_function(&listed[index]))),
                None => {
                    self.unlisted_frames += 1;
                    self.method(names::unlisted())
                }
            }
        });
        frames.collect()
    }

    fn method(&mut self, method: Method) -> Option<u32> {
        *self.methods.entry(method).or_insert_with_key(|method| {
            let named_in = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(method));
            let is_kept = (self.include.is_empty() || named_in(&self.include)) && !named_in(&self.exclude);
            is_kept.then(|| self.tracer.probe_memory().add_methods(std::slice::from_ref(method)).ok()).flatten()
        })
    }
}
