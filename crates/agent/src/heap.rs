//! Answers questions about the JVM's classes and heap.

use std::cmp::Reverse;

use callreel_control::{ClassDetails, HeapRow, LoadedClass, Question, Reply};

use crate::agent::Agent;
use crate::allocations::Allocations;
use crate::error::Result;
use crate::feature;
use crate::jvm::{Heap, Jni, Object};

const LATECOMERS: &str = "(classes loaded meanwhile)";

pub fn answer(agent: &Agent, jni: Jni<'_>, question: Question) -> Result<Reply> {
    let asked = Asked { agent, heap: Heap::get(agent.jvmti)? };
    let running = || {
        feature::current::<Allocations>()
            .filter(|it| !it.recording.tracer.has_stopped())
            .ok_or("nothing is being recorded")
    };
    jni.with_frame(|jni| {
        Ok(match question {
            Question::Heap { collects_first } => Reply::done(asked.census(jni, collects_first)?),
            Question::Memory => Reply::done(asked.heap.memory(jni).ok_or("the JVM does not tell its heap's size")?),
            Question::Classes => Reply::done(asked.classes(jni)),
            Question::Class { id } => Reply::done(asked.details(jni, id)),
            Question::Source(source) => Reply::done(Vec::from_iter(
                asked.heap.classes_of(jni, &source).into_iter().filter_map(|class| asked.describe(class)),
            )),
            Question::TraceAllocations { class, is_on } => Reply::of(running()?.switch(jni, &class, is_on)),
            Question::ChooseAllocations { classes, all_others } => {
                Reply::of(running()?.choose(jni, &classes, all_others))
            }
        })
    })
}

struct Asked<'a> {
    agent: &'a Agent,
    heap: &'a Heap,
}

impl Asked<'_> {
    fn describe(&self, class: Object<'_>) -> Option<LoadedClass> {
        let (name, is_hidden) = self.heap.jvmti.type_name(class)?;
        let is_traced = !is_hidden && feature::current::<Allocations>().is_some_and(|it| it.traces(&name));
        Some(LoadedClass { id: self.heap.class_id(class)?, name, is_traced })
    }

    fn classes(&self, jni: Jni<'_>) -> Vec<LoadedClass> {
        let mut classes: Vec<_> = jni.with_frame(|jni| {
            self.agent.jvmti.loaded_classes(jni).into_iter().filter_map(|class| self.describe(class)).collect()
        });
        classes.sort_unstable_by_key(|class| class.id);
        classes
    }

    fn census(&self, jni: Jni<'_>, collects_first: bool) -> Result<Vec<HeapRow>> {
        // Listing makes no garbage, and the less the program runs between the collection and the count, the better.
        let mut classes = self.classes(jni);
        if collects_first {
            self.heap.collect_garbage();
        }
        let ids = classes.last().map_or(0, |class| class.id as usize) + 1;
        let mut counts = self.heap.census(ids)?;
        let mut row = |class: LoadedClass| {
            let [objects, bytes] = std::mem::take(&mut counts[class.id as usize]);
            HeapRow { class, objects, bytes }
        };
        classes.push(LoadedClass { name: LATECOMERS.into(), ..LoadedClass::default() });
        let mut rows: Vec<_> = classes.into_iter().map(&mut row).filter(|row| row.objects > 0).collect();
        rows.sort_by_key(|row| Reverse(row.bytes));
        Ok(rows)
    }

    fn details(&self, jni: Jni<'_>, id: u64) -> Option<ClassDetails> {
        let heap = self.heap;
        let class = self.heap.class_with_id(jni, id)?;
        // First, so that a class which is linked meanwhile does not pass for one without members.
        let is_linked = heap.is_linked(class);
        let mut details = ClassDetails {
            class: self.describe(class)?,
            modifiers: heap.modifiers(class),
            superclass: heap.jvmti.ancestors(jni, class).first().and_then(|superclass| self.describe(*superclass)),
            source_file: heap.source_file(class),
            is_linked,
            ..ClassDetails::default()
        };
        if is_linked {
            details.interfaces =
                heap.jvmti.interfaces(jni, class).into_iter().filter_map(|it| self.describe(it)).collect();
            details.fields = heap.fields(class);
            details.methods = heap.methods(class);
            details.methods.sort_unstable();
        }
        Some(details)
    }
}
