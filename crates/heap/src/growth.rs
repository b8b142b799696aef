//! What grew between two dumps of one program. Objects move, so a holder is found again by its path.

use std::cmp::Reverse;

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use crate::census::ClassRow;
use crate::dominators::Node;
use crate::error::HeapError;
use crate::heap::Heap;
use crate::holders::{Holder, Route, is_collection};
use crate::paths::Via;

const MOST_HOLDERS: usize = 10;
const MOST_CANDIDATES: usize = 100;
/// That are read to follow one path.
const MOST_OBJECTS: usize = 50_000;

#[derive(Serialize, TS)]
pub struct Growth {
    /// Largest growth first, in both.
    pub classes: Vec<ClassChange>,
    pub holders: Vec<HolderChange>,
}

#[derive(Default, Serialize, TS)]
pub struct ClassChange {
    pub class: String,
    pub old_count: u64,
    pub new_count: u64,
    pub old_bytes: u64,
    pub new_bytes: u64,
    pub old_retained_bytes: Option<u64>,
    pub new_retained_bytes: Option<u64>,
}

/// The counts are those of the objects that it retains.
#[derive(Serialize, TS)]
pub struct HolderChange {
    /// As the new dump has it.
    #[serde(flatten)]
    pub holder: Holder,
    pub old_count: u64,
    pub new_count: u64,
    pub old_retained_bytes: u64,
    pub new_retained_bytes: u64,
}

impl Growth {
    pub fn of(old: &Heap, new: &Heap) -> Result<Self, HeapError> {
        let old_candidates = old.candidates()?;
        let mut grown = Vec::new();
        for (route, nodes) in new.candidates()?.into_iter().take(MOST_CANDIDATES) {
            let (old_nodes, new_nodes) = match old.follow(&route)?.zip(new.follow(&route)?) {
                Some(both) => both,
                None => (old_candidates.get(&route).cloned().unwrap_or_default(), nodes),
            };
            let [old_figures, new_figures] = [old.sum(&old_nodes), new.sum(&new_nodes)];
            grown.extend((new_figures[1] > old_figures[1]).then_some((route, new_nodes, old_figures, new_figures)));
        }
        grown.sort_by_key(|(.., [_, old_bytes], [_, new_bytes])| Reverse(new_bytes - old_bytes));
        let mut holders = Vec::new();
        for (route, nodes, [old_count, old_retained_bytes], [new_count, new_retained_bytes]) in
            grown.into_iter().take(MOST_HOLDERS)
        {
            holders.push(HolderChange {
                holder: new.holder(&route, &nodes)?,
                old_count,
                new_count,
                old_retained_bytes,
                new_retained_bytes,
            });
        }
        Ok(Self { holders, ..Self::of_classes(old.classes(), new.classes()) })
    }

    /// Those that did not change are left out.
    pub fn of_classes(old: Vec<ClassRow>, new: Vec<ClassRow>) -> Self {
        let none = old.iter().chain(&new).find_map(|row| row.retained_bytes).map(|_| 0);
        let mut changes = IndexMap::<String, ClassChange>::new();
        for (row, is_new) in old.into_iter().map(|row| (row, false)).chain(new.into_iter().map(|row| (row, true))) {
            let absent = || ClassChange {
                class: row.class.clone(),
                old_retained_bytes: none,
                new_retained_bytes: none,
                ..ClassChange::default()
            };
            let it = changes.entry(row.class.clone()).or_insert_with(absent);
            let figures = (row.count, row.bytes, row.retained_bytes);
            if is_new {
                (it.new_count, it.new_bytes, it.new_retained_bytes) = figures;
            } else {
                (it.old_count, it.old_bytes, it.old_retained_bytes) = figures;
            }
        }
        let has_changed = |it: &ClassChange| {
            (it.old_count, it.old_bytes, it.old_retained_bytes) != (it.new_count, it.new_bytes, it.new_retained_bytes)
        };
        let mut classes: Vec<_> = changes.into_values().filter(has_changed).collect();
        let shrinkage = |old: u64, new: u64| i128::from(old) - i128::from(new);
        classes.sort_by_key(|it| {
            let retained = it.old_retained_bytes.zip(it.new_retained_bytes).map(|(old, new)| shrinkage(old, new));
            (shrinkage(it.old_bytes, it.new_bytes), retained)
        });
        Self { classes, holders: Vec::new() }
    }
}

impl Heap {
    /// The objects of the route's class at its end. `None` if that takes too long, or the route has a gap.
    fn follow(&self, route: &Route) -> Result<Option<Vec<Node>>, HeapError> {
        let dump = &self.dump;
        let Some((first, rest)) = route.steps.split_first() else {
            return Ok(Some(self.shared(&route.class).collect()));
        };
        let mut objects: HashSet<u32> = match first {
            Some(Via::Class(name)) => {
                let named = dump.classes.iter().zip(&dump.census.class_names).filter(|(_, it)| *it == name);
                named.filter_map(|(class, _)| class.object).collect()
            }
            Some(Via::Root(kind, method, _)) => {
                let alike =
                    dump.roots.iter().filter(|root| root.kind == *kind && dump.method_of(root.frame) == *method);
                alike.map(|root| root.object).collect()
            }
            _ => return Ok(None),
        };
        let mut read = 0;
        for step in rest {
            let is_inside = |object: &u32| is_collection(dump.census.class_name(*object));
            let mut pending: Vec<_> = objects.drain().filter(|object| step.is_some() || is_inside(object)).collect();
            while let Some(object) = pending.pop() {
                read += 1;
                if read > MOST_OBJECTS || matches!(step, Some(Via::Omitted(_))) {
                    return Ok(None);
                }
                dump.each_reference(object, |link, target| {
                    let is_taken = !link.is_weak() && step.as_ref().is_none_or(|via| dump.via(link) == *via);
                    if is_taken && objects.insert(target) && step.is_none() && is_inside(&target) {
                        pending.push(target);
                    }
                })?;
            }
        }
        let found = objects.into_iter().filter(|object| dump.census.class_name(*object) == route.class);
        Ok(Some(self.dominators.outermost(found.filter_map(|object| self.dominators.node(object)).collect())))
    }
}
