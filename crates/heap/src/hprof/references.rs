//! What each object refers to: one object's references with their fields, and the second pass over them all.

use callreel_source::Progress;

use super::input::{LONG_READ_BYTES, number};
use super::records::{ObjectHead, Place, Record, Records, RootKind, Type};
use super::{CHANGED, Dump};
use crate::error::{HeapError, Problem};
use crate::graph::Graph;

const ELEMENTS_AT_ONCE: u32 = 4096;

/// How one object refers to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// By the class that declares it, and its position there.
    Field {
        class: u32,
        field: u16,
        is_weak: bool,
    },
    Static {
        class: u32,
        field: u16,
    },
    Element(u32),
    /// From an object to its class. The others are from a class.
    Class,
    Superclass,
    Loader,
    Constant,
}

impl Link {
    pub fn is_weak(self) -> bool {
        matches!(self, Self::Field { is_weak: true, .. })
    }
}

impl Dump {
    pub(crate) fn each_reference(&self, object: u32, each: impl FnMut(Link, u32)) -> Result<(), HeapError> {
        let read = |(record, mut records)| self.references_in(object, &record, &mut records, each);
        self.record(object).and_then(read).map_err(|problem| problem.of(&self.name))
    }

    /// The name of a field by which one object refers to another.
    pub fn field_between(&self, from: u32, to: u32) -> Result<Option<String>, HeapError> {
        let mut found = None;
        self.each_reference(from, |link, target| match link {
            _ if target != to || found.is_some() => {}
            Link::Field { class, field, .. } => found = Some(&self.classes[class as usize].fields[usize::from(field)]),
            Link::Static { class, field } => found = Some(&self.classes[class as usize].statics[usize::from(field)].0),
            _ => {}
        })?;
        Ok(found.map(|field| field.name.to_string()))
    }

    /// Tells `each` of every reference with its source, in the order of the graph's, and of the weak ones too.
    pub(crate) fn graph(
        &self,
        progress: &dyn Progress,
        mut each: impl FnMut(u32, Link, u32),
    ) -> Result<Graph, HeapError> {
        let permanent = self.classes.iter().filter(|class| class.is_permanent).filter_map(|class| class.object);
        let mut graph = Graph { roots: permanent.collect(), ..Graph::default() };
        graph.lasting_roots = graph.roots.len() + self.roots.partition_point(|root| root.kind < RootKind::Monitor);
        graph.roots.extend(self.roots.iter().map(|root| root.object));
        graph.starts.reserve_exact(self.objects as usize + 1);
        graph.starts.push(0);
        let mut records = Records::new(&self.input, self.format, Place::FIRST, LONG_READ_BYTES);
        progress.begin("following references", self.objects);
        let mut follow = |object: u32| {
            let record = loop {
                match records.next()?.ok_or_else(|| records.damage(CHANGED))? {
                    Record::Outer(..) | Record::Root { .. } => {}
                    record => break record,
                }
            };
            self.references_in(object, &record, &mut records, |link, target| {
                each(object, link, target);
                graph.targets.extend((!link.is_weak()).then_some(target));
            })?;
            graph.starts.push(graph.targets.len().try_into().map_err(|_| Problem::TooLarge)?);
            if object as u16 == u16::MAX {
                progress.advance(1 << u16::BITS);
            }
            Ok(())
        };
        self.census.objects().try_for_each(&mut follow).map_err(|problem: Problem| problem.of(&self.name))?;
        Ok(graph)
    }

    /// An object's reference to a permanent class is left out, since that is a root anyway.
    #[inline(always)]
    fn references_in(
        &self,
        object: u32,
        record: &Record,
        records: &mut Records,
        mut each: impl FnMut(Link, u32),
    ) -> Result<(), Problem> {
        let id_bytes = self.format.id_bytes;
        let class = &self.classes[self.census.class(object) as usize];
        if let Some(own) = class.object.filter(|_| !class.is_permanent) {
            each(Link::Class, own);
        }
        let mut offer = |link: Link, id: u64| {
            if let Some(target) = (id != 0).then(|| self.ids.object(id)).flatten() {
                each(link, target);
            }
        };
        match *record {
            Record::Object(ObjectHead { element: None, length, .. }) if !class.references.is_empty() => {
                let body = records.cursor.take(length as usize)?;
                let id_at = |offset: u32| body.get(offset as usize..offset as usize + id_bytes).map_or(0, number);
                let is_due = class.next_of_finalizer.is_some_and(|offset| id_at(offset) != 0);
                for slot in &class.references {
                    let is_weak = slot.is_weak && !is_due;
                    offer(Link::Field { class: slot.class, field: slot.field, is_weak }, id_at(slot.offset));
                }
            }
            Record::Object(ObjectHead { element: Some(Type::Object), length, .. }) => {
                for first in (0..length).step_by(ELEMENTS_AT_ONCE as usize) {
                    let body = records.cursor.take(ELEMENTS_AT_ONCE.min(length - first) as usize * id_bytes)?;
                    body.chunks_exact(id_bytes)
                        .zip(first..)
                        .for_each(|(id, index)| offer(Link::Element(index), number(id)));
                }
            }
            Record::Class(ref dump) => {
                let class = self.class_of_object(object).ok_or_else(|| records.damage(CHANGED))?;
                for (position, (field, id)) in self.classes[class as usize].statics.iter().enumerate() {
                    if field.kind == Type::Object {
                        offer(Link::Static { class, field: position as u16 }, *id);
                    }
                }
                offer(Link::Loader, dump.loader);
                offer(Link::Superclass, dump.superclass);
                dump.others.iter().for_each(|id| offer(Link::Constant, *id));
            }
            _ => {}
        }
        Ok(())
    }
}
