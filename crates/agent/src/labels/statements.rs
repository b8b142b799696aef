//! What is known of the JDBC statements that are open. It keeps none of them alive.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use callreel_recorder::raw::lock;
use foldhash::HashMap;

use super::sql::LONGEST_STATEMENT;
use crate::jvm::{Instance, Jni, Object, Objects, WeakObject};

const SHARDS: usize = 16;
/// In a shard. Beyond that, a statement is known only if its driver's fields are.
const MOST_OPEN: usize = 1 << 14;
const LEAST_BEFORE_SWEEP: usize = 64;
const MOST_IN_BATCH: usize = 16;
const MOST_BOUND: usize = 100;

/// Where drivers keep the text, for a statement that was prepared before recording began.
const TEXT_FIELDS: [(&str, &[&str]); 4] = [
    ("org.h2.", &["command.sql"]),
    ("org.postgresql.", &["preparedQuery.key", "preparedQuery.key.sql"]),
    ("com.mysql.", &["query.originalSql", "originalSql"]),
    ("", &["sql", "userSQL"]),
];

#[derive(Default)]
pub struct Statements([Mutex<Shard>; SHARDS]);

#[derive(Default)]
struct Shard {
    /// By identity hash.
    open: HashMap<i32, Vec<Arc<Statement>>>,
    /// How many were left when those that were never closed were last looked for.
    after_sweep: usize,
}

pub struct Statement {
    object: WeakObject,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub prepared: Option<Text>,
    /// The different ones among those added as texts.
    batch: Vec<Text>,
    is_batch_cut: bool,
    /// As JSON, by position.
    bound: BTreeMap<i64, String>,
}

#[derive(Clone)]
pub struct Text {
    pub normalised: Arc<str>,
    /// Only if the user asked for the program's data.
    pub raw: Option<String>,
}

/// With whether it is cut.
pub fn text_in_fields(statement: &Instance<'_>) -> Option<(String, bool)> {
    let (_, paths) = TEXT_FIELDS.iter().find(|(package, _)| statement.class.name.starts_with(package))?;
    paths.iter().find_map(|path| statement.object_at(path)?.text(LONGEST_STATEMENT))
}

impl Statements {
    pub fn find(&self, statement: &Instance<'_>) -> Option<Arc<Statement>> {
        self.find_by(statement.identity_hash(), statement.objects.jni, statement.object)
    }

    fn find_by(&self, hash: i32, jni: Jni<'_>, statement: Object<'_>) -> Option<Arc<Statement>> {
        // No call into the JVM is made under the lock.
        let (first, others) = {
            let shard = lock(self.shard(hash));
            let (first, others) = shard.open.get(&hash)?.split_first()?;
            (first.clone(), others.to_vec())
        };
        std::iter::once(first).chain(others).find(|known| known.object.is(jni, Some(statement)))
    }

    pub fn find_or_add(&self, statement: &Instance<'_>) -> Option<Arc<Statement>> {
        let hash = statement.identity_hash();
        if let Some(known) = self.find_by(hash, statement.objects.jni, statement.object) {
            return Some(known);
        }
        let jni = statement.objects.jni;
        let added = Arc::new(Statement { object: WeakObject::new(jni, statement.object)?, state: Mutex::default() });
        let mut shard = lock(self.shard(hash));
        let has_room = shard.open.len() < MOST_OPEN;
        if has_room {
            shard.open.entry(hash).or_default().push(added.clone());
        } else {
            // Each refusal brings the next sweep nearer.
            shard.after_sweep = shard.after_sweep.saturating_sub(1);
        }
        if shard.open.len() > LEAST_BEFORE_SWEEP + 2 * shard.after_sweep {
            shard.after_sweep = shard.open.len();
            drop(shard);
            self.sweep(jni, hash);
        }
        has_room.then_some(added)
    }

    /// Returns whether it was known.
    pub fn remove(&self, objects: Objects<'_>, statement: Object<'_>) -> bool {
        let hash = objects.jvmti.hash_code(statement);
        self.find_by(hash, objects.jni, statement).map(|known| lock(self.shard(hash)).remove(hash, &known)).is_some()
    }

    pub fn clear(&self) {
        for shard in &self.0 {
            *lock(shard) = Shard::default();
        }
    }

    /// Forgets those of one shard that the collector has taken.
    fn sweep(&self, jni: Jni<'_>, hash: i32) {
        let shard = self.shard(hash);
        let with_hash =
            |(hash, all): (&i32, &Vec<Arc<Statement>>)| all.iter().map(|it| (*hash, it.clone())).collect::<Vec<_>>();
        let mut gone: Vec<_> = lock(shard).open.iter().flat_map(with_hash).collect();
        gone.retain(|(_, statement)| statement.object.is(jni, None));
        let mut shard = lock(shard);
        for (hash, statement) in gone {
            shard.remove(hash, &statement);
        }
        shard.after_sweep = shard.open.len();
    }

    fn shard(&self, hash: i32) -> &Mutex<Shard> {
        &self.0[hash as usize % SHARDS]
    }
}

impl Shard {
    fn remove(&mut self, hash: i32, statement: &Arc<Statement>) {
        let Some(alike) = self.open.get_mut(&hash) else { return };
        alike.retain(|other| !Arc::ptr_eq(other, statement));
        if alike.is_empty() {
            self.open.remove(&hash);
        }
    }
}

impl State {
    /// A pool may hand out the same statement again, and then it starts anew.
    pub fn of(prepared: Option<Text>) -> Self {
        Self { prepared, ..Self::default() }
    }

    pub fn bind(&mut self, position: i64, json: String) {
        if self.bound.len() < MOST_BOUND || self.bound.contains_key(&position) {
            self.bound.insert(position, json);
        }
    }

    pub fn add_to_batch(&mut self, text: Text) {
        if !self.batch.iter().any(|known| known.normalised == text.normalised && known.raw == text.raw) {
            let is_new = !self.batch.iter().any(|known| known.normalised == text.normalised);
            if self.batch.len() < MOST_IN_BATCH {
                self.batch.push(text);
            } else {
                self.is_batch_cut |= is_new;
            }
        }
    }

    /// Empties it.
    pub fn take_batch(&mut self) -> Option<Text> {
        let batch = std::mem::take(&mut self.batch);
        let mut different: Vec<&str> = Vec::new();
        for text in &batch {
            different.extend(Some(&*text.normalised).filter(|text| !different.contains(text)));
        }
        different.extend(std::mem::take(&mut self.is_batch_cut).then_some("…"));
        let raw = batch.iter().map(|text| text.raw.as_deref()).collect::<Option<Vec<_>>>().map(|all| all.join("; "));
        (!batch.is_empty()).then(|| Text { normalised: super::shortened(different.join("; ")).into(), raw })
    }

    /// As a comment that follows the statement.
    pub fn bound_values(&self) -> String {
        let values: Vec<_> = self.bound.iter().map(|(position, json)| format!("{position}: {json}")).collect();
        if values.is_empty() { String::new() } else { format!(" -- {}", values.join(", ")) }
    }
}
