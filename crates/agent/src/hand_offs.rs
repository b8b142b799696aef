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
/// An object that has had a hand-off waiting for this long may have been dropped from its pool's queue.
const OVERDUE_NS: u64 = 1_000_000_000;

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
    /// If not, it only keeps its work from being taken for a request's.
    pub is_followed: bool,
}

/// Those of one object.
struct Queue {
    first: HandOff,
    later: VecDeque<HandOff>,
    overdue_ns: u64,
}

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
    fn of(first: HandOff) -> Self {
        Self { overdue_ns: first.task.handed_ns + OVERDUE_NS, first, later: VecDeque::new() }
    }

    fn push(&mut self, mut hand_off: HandOff) -> Earlier {
        let handed_ns = hand_off.task.handed_ns;
        let last = &mut self.later.back_mut().unwrap_or(&mut self.first).task;
        last.is_doubtful |= (last.origin, last.number) != (hand_off.task.origin, hand_off.task.number);
        hand_off.task.is_doubtful = last.is_doubtful;
        if self.later.len() < MOST_QUEUED {
            self.later.push_back(hand_off);
        }
        if handed_ns < self.overdue_ns {
            return Earlier::Expected;
        }
        self.overdue_ns = handed_ns + OVERDUE_NS;
        Earlier::Overdue
    }
}

/// What is known of the same object's earlier hand-offs, if it has any.
#[derive(Debug, PartialEq, Eq)]
pub enum Earlier {
    Expected,
    Overdue,
}

pub fn add(key: Key, hand_off: HandOff) -> Earlier {
    let [newer, older] = &mut *lock(key.shard());
    let queue = older.get_mut(&key).or(newer.get_mut(&key));
    match queue {
        Some(queue) if hand_off.task.kind == TaskKind::Pool => return queue.push(hand_off),
        Some(queue) => *queue = Queue::of(hand_off),
        None => {
            if newer.len() == GENERATION {
                *older = std::mem::take(newer);
            }
            newer.insert(key, Queue::of(hand_off));
        }
    }
    Earlier::Expected
}

pub fn peek(key: Key) -> Option<HandOff> {
    lock(key.shard()).iter().find_map(|generation| Some(generation.get(&key)?.first.clone()))
}

/// The oldest.
pub fn take(key: Key) -> Option<HandOff> {
    lock(key.shard()).iter_mut().filter(|generation| !generation.is_empty()).find_map(|generation| {
        let Entry::Occupied(mut entry) = generation.entry(key) else { return None };
        let queue = entry.get_mut();
        Some(match queue.later.pop_front() {
            Some(next) => std::mem::replace(&mut queue.first, next),
            None => entry.remove().first,
        })
    })
}

pub fn keep_only_latest(key: Key) {
    for queue in lock(key.shard()).iter_mut().filter_map(|generation| generation.get_mut(&key)) {
        if let Some(latest) = queue.later.pop_back() {
            *queue = Queue::of(latest);
        }
    }
}

/// Takes back the latest hand-off by a thread.
pub fn withdraw(key: Key, origin: ThreadId) {
    for generation in lock(key.shard()).iter_mut() {
        let Some(Queue { first, later: mut all, overdue_ns }) = generation.remove(&key) else { continue };
        all.push_front(first);
        if let Some(position) = all.iter().rposition(|it| it.task.origin == origin) {
            all.remove(position);
        }
        generation.extend(all.pop_front().map(|first| (key, Queue { first, later: all, overdue_ns })));
    }
}

pub fn clear() {
    PENDING.iter().for_each(|shard| *lock(&shard.0) = Default::default());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hand_over_at(key: Key, origin: u32, handed_ns: u64) -> Earlier {
        let task = Task { kind: TaskKind::Pool, origin: ThreadId(origin), handed_ns, ..Task::default() };
        add(key, HandOff { task, inherited: None, late_steps: 0, is_followed: true })
    }

    fn hand_over(key: Key, origin: u32) {
        hand_over_at(key, origin, 0);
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
        withdraw(key, ThreadId(2));
        assert_eq!(runs(key), [(1, true), (3, true)]);
    }

    #[test]
    fn a_hand_off_that_was_lost_is_noticed_although_each_run_takes_the_oldest() {
        let key = Key::Pooled(3);
        hand_over(key, 1);
        assert_eq!(hand_over_at(key, 2, OVERDUE_NS - 1), Earlier::Expected);
        take(key);
        assert_eq!(hand_over_at(key, 3, OVERDUE_NS), Earlier::Overdue);
        keep_only_latest(key);
        assert_eq!(runs(key), [(3, true)]);
    }

    #[test]
    fn work_that_never_starts_is_forgotten() {
        let key = |number: usize| Key::Pooled((2 + number * SHARDS) as i32);
        (0..=2 * GENERATION).for_each(|number| hand_over(key(number), 1));
        assert_eq!([0, GENERATION].map(|number| peek(key(number)).is_some()), [false, true]);
    }
}
