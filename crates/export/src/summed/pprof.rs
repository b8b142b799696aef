//! pprof's gzipped protobuf: a sample for each stack, with its calls and its own time on each clock,
//! or with the objects and bytes that it allocated.

use std::io::Write;
use std::sync::Arc;

use callreel_analysis::text::{Plain, qualified_name};
use callreel_analysis::{Caveat, MethodTable, Selection};
use callreel_model::Clocks;
use callreel_model::note::LabelKind;
use callreel_source::Progress;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;

use super::labelled::{Context, Labelled, Part};
use super::pprof_messages::*;
use super::stacks::{Stack, outwards};
use super::sums::{Stacks, Sums};
use crate::about::About;
use crate::error::Result;
use crate::names::labels;
use crate::writer::{Out, User, Writer};
use crate::{Options, Weight};

const COMFORTABLE_FRAMES: u64 = 50_000_000;
const SAMPLES_AT_ONCE: usize = 256;
const MAPPING: u64 = 1;

pub(crate) struct Pprof<'a> {
    out: Out<'a>,
    sums: Sums,
    labelled: Labelled,
}

impl<'a> Pprof<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self { out, sums: Sums::new(options), labelled: Labelled::new(options.by_thread) }
    }
}

struct Strings(IndexSet<String>);

impl Strings {
    /// pprof prints names to the terminal as they are.
    fn position(&mut self, text: &str) -> u64 {
        self.0.insert_full(Plain(text).to_string()).0 as u64
    }
}

/// A kind of value's name and unit, and how to get it.
type Column = (&'static str, &'static str, fn(&Stack) -> u64);

/// The last is the default.
fn columns(about: &About, sums: &Sums) -> Vec<Column> {
    let has_calls = sums.has_calls() || !sums.has_allocations();
    let all: [(bool, Column); 5] = [
        (sums.has_allocations(), ("alloc_objects", "count", |stack| stack.objects)),
        (sums.has_allocations(), ("alloc_space", "bytes", |stack| stack.bytes)),
        (has_calls && !about.is_sampled, ("calls", "count", |stack| stack.calls)),
        (has_calls && about.clocks.has_cpu(), ("cpu", "nanoseconds", |stack| stack.exclusive.cpu_ns)),
        (has_calls && about.clocks.has_wall(), ("wall", "nanoseconds", |stack| stack.exclusive.wall_ns)),
    ];
    all.into_iter().filter_map(|(is_there, column)| is_there.then_some(column)).collect()
}

fn tags<'a>(stack: &Stack<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let sampled = stack.sampled.map(|_| ("time", if stack.calls == 0 { "sampled" } else { "partly sampled" }));
    stack.thread.map(|name| ("thread", name)).into_iter().chain(sampled)
}

type Labels<'a> = &'a [(LabelKind, Arc<str>)];

/// The stack once for each of its parts that has labels, and once with the rest.
fn divided<'a>(stack: &Stack<'a>, parts: Vec<(&'a Context, Part)>) -> Vec<(Stack<'a>, Labels<'a>)> {
    let mut rest = *stack;
    let mut all = Vec::new();
    for (context, Part { calls, exclusive }) in parts {
        let calls = calls.min(rest.calls);
        rest.calls -= calls;
        rest.exclusive = rest.exclusive.since(exclusive);
        all.push((Stack { calls, exclusive, objects: 0, bytes: 0, ..*stack }, &context[..]));
    }
    all.push((rest, &[]));
    all
}

/// Everything but the samples. A method's function and its location both have its index plus one as their id.
fn tables(methods: &MethodTable, about: &About, columns: &[Column], mut strings: Strings) -> Profile {
    let mut profile = Profile::default();
    for (name, unit, _) in columns {
        profile.default_value_type = strings.position(name);
        profile.value_types.push(ValueType { name: strings.position(name), unit: strings.position(unit) });
    }
    // Without one that says it has names, pprof looks for a program to take them from.
    let file = strings.position(&about.title);
    profile.mappings.push(Mapping { id: MAPPING, file, has_functions: true, has_file_names: true });
    for ((id, method), label) in (1..).zip(methods.all()).zip(labels(methods.all())) {
        // pprof strips the brackets from a name that equals its system name, as if it were C++.
        let system_name = format!("{} {}", qualified_name(method), method.signature);
        let [name, system_name, file] = [&label, &system_name, &method.source].map(|text| strings.position(text));
        profile.functions.push(Function { id, name, system_name, file });
        profile.locations.push(Location { id, mapping: MAPPING, lines: vec![Line { function: id }] });
    }
    profile.comments = about.caveats.iter().map(|caveat| strings.position(&caveat.message)).collect();
    Profile { strings: strings.0.into_iter().collect(), ..profile }
}

impl Writer for Pprof<'_> {
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, _: &User) -> Result {
        self.sums.add(selection, progress)?;
        self.labelled.add(selection, progress)
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.sums.caveats()
    }

    fn holds_allocations(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, about: &About, user: &User) -> Result {
        let Stacks { list: stacks, methods } = self.sums.stacks(&[Weight::Time, Weight::Calls, Weight::Bytes], user);
        let columns = columns(about, &self.sums);
        if stacks.iter().map(|stack| u64::from(stack.depth)).sum::<u64>() > COMFORTABLE_FRAMES {
            user.too_big(COMFORTABLE_FRAMES, "frames", "pprof", "");
        }
        let mut strings = Strings(IndexSet::from([String::new()]));
        let mut out = GzEncoder::new(self.out, Compression::new(3));
        let mut parts = self.labelled.divide(&stacks, &methods).into_iter();
        for some in stacks.chunks(SAMPLES_AT_ONCE) {
            let samples = some.iter().zip(parts.by_ref()).flat_map(|(stack, parts)| divided(stack, parts));
            let samples = samples.filter(|(stack, _)| columns.iter().any(|(.., value)| value(stack) > 0));
            let samples = samples.map(|(stack, context)| Sample {
                locations: outwards(&stacks, &stack).map(|stack| u64::from(stack.method.0) + 1).collect(),
                values: columns.iter().map(|(.., value)| value(&stack)).collect(),
                labels: tags(&stack)
                    .chain(context.iter().map(|(kind, text)| (kind.name(), &**text)))
                    .map(|(key, value)| Label { key: strings.position(key), value: strings.position(value) })
                    .collect(),
            });
            out.write_all(&Profile { samples: samples.collect(), ..Profile::default() }.encode_to_vec())?;
        }
        out.write_all(&tables(&methods, about, &columns, strings).encode_to_vec())?;
        user.tell("pprof holds sums by stack, not the order of calls or the time of each.");
        Ok(out.finish()?.flush()?)
    }
}
