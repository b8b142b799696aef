//! All objects and references at one moment, for questions about single objects. It keeps more than a report needs.

use std::io::{self, BufReader, Read};
use std::sync::OnceLock;

use callreel_model::object::WalkedReference;
use foldhash::HashMap;

use crate::census::{Census, Shape};
use crate::dominators::Dominators;
use crate::error::HeapError;
use crate::graph::{Graph, Parents};
use crate::hprof::{Dump, Link};

#[derive(Default)]
pub struct ObjectGraph {
    /// It has no names.
    pub census: Census,
    pub graph: Graph,
    /// By object, and by class.
    pub ids: Vec<u32>,
    pub class_ids: Vec<u64>,
    /// In step with the graph's targets: the index in an array, or a field.
    places: Vec<u32>,
    /// Each with its source and its target.
    weak: Vec<(u32, u32)>,
    parents: OnceLock<Parents>,
    dominators: OnceLock<Dominators>,
}

/// An object, and its index by which it refers to another if it is an array.
pub type Referrer = (u32, Option<u32>);

impl ObjectGraph {
    pub fn of_dump(dump: &Dump) -> Result<Self, HeapError> {
        let mut all = Self::default();
        all.graph = dump.graph(&(), |source, link, target| match link {
            _ if link.is_weak() => all.weak.push((source, target)),
            Link::Element(index) => all.places.push(index),
            _ => all.places.push(WalkedReference::FIELD),
        })?;
        all.census = Census {
            shapes: dump.census.shapes.clone(),
            shape_of: dump.census.shape_of.clone(),
            class_names: Vec::new(),
        };
        all.ids = dump.census.objects().map(|object| object + 1).collect();
        all.class_ids = (1..=dump.classes.len() as u64).collect();
        Ok(all)
    }

    /// From what the agent wrote.
    pub fn of_walk(file: impl Read) -> io::Result<Self> {
        let mut all = Self::default();
        let mut objects = HashMap::default();
        let mut classes = HashMap::default();
        let mut shapes = HashMap::default();
        let mut strong = Vec::new();
        let mut locals = Vec::new();
        let mut reader = BufReader::with_capacity(1 << 18, file);
        let mut bytes = [0; WalkedReference::BYTES];
        loop {
            match reader.read_exact(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                read => read?,
            }
            let WalkedReference { from, to, class_id, words, place } = WalkedReference::from_bytes(&bytes);
            let target = *objects.entry(to).or_insert_with(|| {
                let class = *classes.entry(class_id).or_insert_with(|| {
                    all.class_ids.push(class_id.into());
                    all.class_ids.len() as u32 - 1
                });
                all.census.shape_of.push(*shapes.entry((class, words)).or_insert_with(|| {
                    all.census.shapes.push(Shape {
                        class,
                        bytes: u64::from(words) * WalkedReference::WORD_BYTES,
                        count: 0,
                    });
                    all.census.shapes.len() as u32 - 1
                }));
                all.ids.push(to);
                all.ids.len() as u32 - 1
            });
            match (objects.get(&from), place) {
                (None, WalkedReference::LOCAL) => locals.push(target),
                (None, _) => all.graph.roots.push(target),
                (Some(&source), WalkedReference::WEAK) => all.weak.push((source, target)),
                (Some(&source), _) => strong.push((source, place, target)),
            }
        }
        all.graph.lasting_roots = all.graph.roots.len();
        all.graph.roots.extend(locals);
        strong.sort_unstable();
        let mut start = 0;
        for object in 0..=all.ids.len() as u32 {
            start += strong[start..].iter().take_while(|(source, ..)| *source < object).count();
            all.graph.starts.push(start as u32);
        }
        (all.places, all.graph.targets) = strong.into_iter().map(|(_, place, target)| (place, target)).unzip();
        Ok(all)
    }

    pub fn object(&self, id: u64) -> Option<u32> {
        self.ids.iter().position(|own| u64::from(*own) == id).map(|object| object as u32)
    }

    /// The length of its shortest path, whether that starts on a thread's stack, and the first `most` from itself on.
    pub fn path(&self, object: u32, most: usize) -> (usize, bool, Vec<Referrer>) {
        let upward = self.parents.get_or_init(|| self.graph.parents()).path(object);
        let is_local =
            upward.clone().last().is_some_and(|root| !self.graph.roots[..self.graph.lasting_roots].contains(&root));
        let held = std::iter::once(None).chain(upward.clone().map(Some));
        let step = |(holder, held): (u32, Option<u32>)| {
            let place = self.graph.places(holder).find(|place| Some(self.graph.targets[*place]) == held);
            (holder, place.and_then(|place| self.index_at(place)))
        };
        (upward.clone().count(), is_local, upward.zip(held).take(most).map(step).collect())
    }

    /// With the weak ones.
    pub fn referrers(&self, object: u32) -> impl Iterator<Item = Referrer> {
        let places = (0..self.graph.targets.len()).filter(move |place| self.graph.targets[*place] == object);
        let source = |place: usize| self.graph.starts.partition_point(|start| *start as usize <= place) as u32 - 1;
        let weak = self.weak.iter().filter(move |(_, target)| *target == object).map(|(source, _)| (*source, None));
        places.map(move |place| (source(place), self.index_at(place))).chain(weak)
    }

    /// Zero if nothing holds it.
    pub fn retained_bytes(&self, object: u32) -> u64 {
        let dominators = self.dominators.get_or_init(|| Dominators::of(&self.graph, &self.census));
        dominators.node(object).map_or(0, |node| dominators.retained_bytes(node))
    }

    /// Classes that cannot be unloaded and the other lasting roots are left out, or all would reach all.
    pub fn reachable_bytes(&self, object: u32) -> u64 {
        let mut bytes = 0;
        self.graph.each_reachable(object, |reached| bytes += self.census.bytes(reached));
        bytes
    }

    fn index_at(&self, place: usize) -> Option<u32> {
        Some(self.places[place]).filter(|index| *index < WalkedReference::LOCAL)
    }
}
