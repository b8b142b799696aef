//! The work that has been handed over and has not started, by the identity of its object. Nothing here refers to one.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex};

use callreel_model::ThreadId;
use callreel_model::note::{Task, TaskKind};
use callreel_recorder::raw::{Inherited, lock};
use foldhash::HashMap;

const SHARDS: usize = 64;
/// Of a shard. Some work never starts, so what is older than twice this many others is forgotten.
const GENERATION: usize = 2_048;
/// Of one object.
const MOST_QUEUED: usize = 1 << 16;

static PENDING: LazyLock<[Shard; SHARDS]> = LazyLock::new(|| std::array::from_fn(|_| Shard::default()));

/// One object may be handed over in several ways at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// By its id.
    Thread(u64),
    /// The others go by identity hashes. Only this one may be handed over again before it has run.
    Pooled(i32),
    Forked(i32),
    Stage(i32),
    Coroutine(i32),
    AsyncRequest(i32),
}

#[derive(Clone)]
pub struct HandOff {
    /// Without its thread and its span.
    pub task: Task,
    pub inherited: Option<Arc<Inherited>>,
    /// How many tasks in a row have passed the labels on since their call ended.
    pub late_steps: u8,
}

/// The first, and any later ones of the same object.
struct Queue(HandOff, VecDeque<HandOff>);

/// The newer generation comes first.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<[HashMap<Key, Queue>; 2]>);

impl Key {
    fn shard(self) -> &'static Mutex<[HashMap<Key, Queue>; 2]> {
        let number = match self {
            Self::Thread(tid) => tid as usize,
            Self::Pooled(it) | Self::Forked(it) | Self::Stage(it) | Self::Coroutine(it) | Self::AsyncRequest(it) => {
                it as usize
            }
        };
        &PENDING[number % SHARDS].0
    }
}

impl Queue {
    fn push(&mut self, mut hand_off: HandOff) {
        let Self(first, later) = self;
        let last = &mut later.back_mut().unwrap_or(first).task;
        last.is_doubtful |= (last.origin, last.number) != (hand_off.task.origin, hand_off.task.number);
        hand_off.task.is_doubtful = last.is_doubtful;
        if later.len() < MOST_QUEUED {
            later.push_back(hand_off);
        }
    }
}

pub fn add(key: Key, hand_off: HandOff) {
    let [newer, older] = &mut *lock(key.shard());
    let queue = older.get_mut(&key).or(newer.get_mut(&key));
    match queue {
        Some(queue) if hand_off.task.kind == TaskKind::Pool => queue.push(hand_off),
        Some(queue) => *queue = Queue(hand_off, VecDeque::new()),
        None => {
            if newer.len() == GENERATION {
                *older = std::mem::take(newer);
            }
            newer.insert(key, Queue(hand_off, VecDeque::new()));
        }
    }
}

pub fn peek(key: Key) -> Option<HandOff> {
    lock(key.shard()).iter().find_map(|generation| Some(generation.get(&key)?.0.clone()))
}

/// The oldest.
pub fn take(key: Key) -> Option<HandOff> {
    lock(key.shard()).iter_mut().filter(|generation| !generation.is_empty()).find_map(|generation| {
        let Entry::Occupied(mut entry) = generation.entry(key) else { return None };
        let Queue(first, later) = entry.get_mut();
        Some(match later.pop_front() {
            Some(next) => std::mem::replace(first, next),
            None => entry.remove().0,
        })
    })
}

/// Takes back the latest hand-off by a thread, or else the only one. Returns false if there is no such.
pub fn withdraw(key: Key, origin: Option<ThreadId>) -> bool {
    let mut generations = lock(key.shard());
    let Some((generation, Queue(first, mut all))) =
        generations.iter_mut().find_map(|it| it.remove(&key).map(|queue| (it, queue)))
    else {
        return false;
    };
    all.push_front(first);
    let position = all.iter().rposition(|it| origin.map_or(all.len() == 1, |origin| it.task.origin == origin));
    let is_withdrawn = position.and_then(|position| all.remove(position)).is_some();
    generation.extend(all.pop_front().map(|first| (key, Queue(first, all))));
    is_withdrawn
}

pub fn clear() {
    PENDING.iter().for_each(|shard| *lock(&shard.0) = Default::default());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hand_over(key: Key, origin: u32) {
        let task = Task { kind: TaskKind::Pool, origin: ThreadId(origin), ..Task::default() };
        add(key, HandOff { task, inherited: None, late_steps: 0 });
    }

    fn runs(key: Key) -> Vec<(u32, bool)> {
        std::iter::from_fn(|| take(key)).map(|it| (it.task.origin.0, it.task.is_doubtful)).collect()
    }

    #[test]
    fn one_object_is_in_doubt_only_while_different_threads_have_it_queued() {
        let key = Key::Pooled(1);
        [1, 1].into_iter().for_each(|origin| hand_over(key, origin));
        assert_eq!(runs(key), [(1, false), (1, false)]);
        [1, 2, 3].into_iter().for_each(|origin| hand_over(key, origin));
        assert!(withdraw(key, Some(ThreadId(2))) && !withdraw(key, None));
        assert_eq!(runs(key), [(1, true), (3, true)]);
    }

    #[test]
    fn work_that_never_starts_is_forgotten() {
        let key = |number: usize| Key::Pooled((2 + number * SHARDS) as i32);
        (0..=2 * GENERATION).for_each(|number| hand_over(key(number), 1));
        assert_eq!([0, GENERATION].map(|number| peek(key(number)).is_some()), [false, true]);
    }
}
