//! Where single objects come from: a heap dump, or a connection of their own to a live JVM.

pub mod dart_format;
pub mod dump_classes;

use std::collections::VecDeque;
use std::io::Seek;
use std::sync::Arc;
use std::time::{Duration, Instant};

use callreel_control::{Client, Instances, Referrer};
use callreel_heap::{Dump, ObjectGraph};
use callreel_model::object::{ObjectDetails, Page};
use foldhash::HashMap;

use super::fault::{Fault, Result};
use super::jvm::JvmError;
use super::objects::catalog::ClassKey;

/// Each walk stops the program, and a client asks several questions about one object.
const GRAPH_LIFE: Duration = Duration::from_secs(5);
const MOST_LATEST: usize = 100;
const NO_HEAP: &str = "A trace has no objects. Serve a heap dump, or a running JVM with --pid.";

#[derive(Default)]
enum Source {
    #[default]
    None,
    Dump(Box<Dump>),
    Jvm(u32, Option<Client>),
}

#[derive(Default)]
pub struct Heap {
    source: Source,
    graph: Option<(Instant, Arc<ObjectGraph>)>,
    /// The latest list of each class's instances that was handed out.
    pub lists: HashMap<ClassKey, Instances>,
    /// The lowest and the highest id that a reply has had since the connection was made.
    issued: Option<(u64, u64)>,
    latest: VecDeque<u64>,
}

impl Heap {
    pub fn of_dump(dump: Dump) -> Self {
        Self { source: Source::Dump(dump.into()), ..Self::default() }
    }

    pub fn of_jvm(pid: u32) -> Self {
        Self { source: Source::Jvm(pid, None), ..Self::default() }
    }

    pub fn dump(&self) -> Option<&Dump> {
        if let Source::Dump(dump) = &self.source { Some(dump) } else { None }
    }

    /// Frees the JVM of the ids, which cost it memory and time in each collection.
    pub fn release(&mut self) {
        if let Source::Jvm(pid, _) = self.source {
            *self = Self::of_jvm(pid);
        }
    }

    pub fn note_issued(&mut self, id: u64) {
        if !self.latest.contains(&id) {
            self.latest.truncate(MOST_LATEST - 1);
            self.latest.push_front(id);
        }
        self.issued = Some(self.issued.map_or((id, id), |(lowest, highest)| (lowest.min(id), highest.max(id))));
    }

    pub fn latest_issued(&self) -> Vec<u64> {
        self.latest.iter().copied().collect()
    }

    pub fn has_issued(&self, id: u64) -> bool {
        self.issued.is_some_and(|(lowest, highest)| (lowest..=highest).contains(&id))
    }

    pub fn ensure_present(&self) -> Result<()> {
        if matches!(self.source, Source::None) { Err(Fault::Disabled(NO_HEAP)) } else { Ok(()) }
    }

    pub fn client(&mut self) -> Result<&Client> {
        match &mut self.source {
            Source::Jvm(_, Some(client)) => Ok(client),
            Source::Jvm(pid, none) => Ok(none.insert(Client::connect(*pid).map_err(JvmError::from)?)),
            _ => Err(Fault::Disabled(NO_HEAP)),
        }
    }

    /// A live heap is walked anew unless a recent walk has the object.
    pub fn graph(&mut self, with: Option<u64>) -> Result<Arc<ObjectGraph>> {
        let is_current = |(made, graph): &(Instant, Arc<ObjectGraph>)| {
            self.dump().is_some() || made.elapsed() < GRAPH_LIFE && with.and_then(|id| graph.object(id)).is_some()
        };
        if let Some((_, graph)) = self.graph.as_ref().filter(|known| is_current(known)) {
            return Ok(graph.clone());
        }
        self.graph = None;
        let graph = match self.dump() {
            Some(dump) => ObjectGraph::of_dump(dump).map_err(JvmError::from)?,
            None => walk(self.client()?)?,
        };
        Ok(self.graph.insert((Instant::now(), graph.into())).1.clone())
    }

    /// `None` if there is no such object.
    pub fn details(&mut self, id: u64, page: Page) -> Result<Option<ObjectDetails>> {
        Ok(match &self.source {
            Source::None => None,
            Source::Dump(dump) => {
                number_in(dump, id).map(|object| dump.details(object, page)).transpose().map_err(JvmError::from)?
            }
            Source::Jvm(..) => self.client()?.object(id, page).map_err(JvmError::from)?,
        })
    }

    pub fn instances(&mut self, class_id: u64, most: usize) -> Result<Instances> {
        let Some(dump) = self.dump() else {
            return Ok(self.client()?.instances(class_id, most).map_err(JvmError::from)?);
        };
        let all = dump.census.objects().filter(|object| u64::from(dump.census.class(*object)) + 1 == class_id);
        let first = all.clone().take(most).map(|object| dump.reference(object)).collect::<Result<_, _>>();
        Ok(Instances { count: all.count() as u64, first: first.map_err(JvmError::from)? })
    }

    /// For each pair of ids, the first object, and its field that holds the second.
    pub fn referrers(&mut self, pairs: Vec<(u64, u64)>) -> Result<Vec<Referrer>> {
        let Some(dump) = self.dump() else { return Ok(self.client()?.referrers(pairs).map_err(JvmError::from)?) };
        let describe = |(from, to): (u64, u64)| {
            let Some(from) = number_in(dump, from) else { return Ok(None) };
            let field = number_in(dump, to).map(|to| dump.field_between(from, to)).transpose()?.flatten();
            Ok(Some((dump.reference(from)?, field)))
        };
        Ok(pairs.into_iter().map(describe).collect::<Result<_, JvmError>>()?)
    }
}

fn number_in(dump: &Dump, id: u64) -> Option<u32> {
    (1..=dump.objects).contains(&id).then(|| (id - 1) as u32)
}

fn walk(client: &Client) -> Result<ObjectGraph, JvmError> {
    let mut file = tempfile::tempfile()?;
    client.walk(file.try_clone()?)?;
    file.rewind()?;
    Ok(ObjectGraph::of_walk(file)?)
}
