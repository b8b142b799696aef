//! Names the lock for which a thread waits, and finds out who holds it.
//!
//! Only a lock of `java.util.concurrent` shows its holder in a field. So a thread of ours asks the JVM about each wait
//! that lasts, at growing gaps. It starts with the first wait for a lock, and joins the JVM with the first that is long.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use callreel_model::ThreadId;
use callreel_recorder::raw::{LockSighting, lock, spawn_without_signals};

use crate::jvm::{self, Instance, Jni, LockOwners, Object, Objects, Retries};
use crate::recording::Recording;

const TICK: Duration = Duration::from_millis(1);
/// Joining loads the JDK's management classes, which brief waits are not worth.
const WORTH_JOINING: Duration = Duration::from_millis(5);
const LONGEST_GAP: Duration = Duration::from_millis(250);
const MOST_LOOKS_PER_TICK: usize = 4;
const NO_MANAGEMENT: &str = "This JVM lacks the module java.management, so the holders of monitors are unknown.";

#[derive(Clone)]
pub struct Lock {
    pub name: Arc<str>,
    pub hash: i32,
    pub holder: Option<ThreadId>,
}

/// Dropping it tells the watcher that the wait is over.
pub struct LockWait {
    tid: u64,
    thread: ThreadId,
    /// `None` for a wait that was under way when recording began.
    lock: Option<Lock>,
    since: Instant,
}

fn named(class: &str, hash: i32, holder: Option<ThreadId>) -> Lock {
    Lock { name: format!("{class}@{hash:x}").into(), hash, holder }
}

pub fn of_monitor<'a>(objects: Objects<'a>, monitor: Object<'a>) -> Option<Lock> {
    let monitor = objects.instance(monitor)?;
    let represented = (&*monitor.class.name == "java.lang.Class").then(|| objects.jvmti.type_name(monitor.object));
    let class =
        represented.flatten().map_or(monitor.class.name.to_string(), |(name, _)| format!("java.lang.Class<{name}>"));
    Some(named(&class, monitor.identity_hash(), None))
}

/// `None` if the thread is parked for something else, such as a condition or a future.
pub fn of_parked(recording: &Recording, thread: &Instance<'_>) -> Option<Lock> {
    let blocker = thread.object_at("parkBlocker")?;
    let holder = blocker.object_at("exclusiveOwnerThread").filter(|holder| holder.class.is_a("java.lang.Thread"));
    let jdk_name = blocker.class.name.strip_prefix("java.util.concurrent.locks.").unwrap_or_default();
    if holder.is_none() && !jdk_name.starts_with("Reentrant") && jdk_name != "StampedLock" {
        return None;
    }
    let fields = recording.agent.thread_fields.get()?;
    let jni = thread.objects.jni;
    let holder = holder.and_then(|it| recording.thread_id(fields.tid(jni, it.object), || fields.name(jni, it.object)));
    Some(named(outer_class(&blocker.class.name), blocker.identity_hash(), holder))
}

/// Users know a lock as `ReentrantLock`, and not by its `NonfairSync`.
fn outer_class(class: &str) -> &str {
    class.rsplit_once('$').filter(|(_, inner)| inner.ends_with("Sync")).map_or(class, |(outer, _)| outer)
}

#[derive(Default)]
pub struct LockWatcher(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Unstarted,
    Running(Sender<Weak<LockWait>>),
    Stopped,
}

impl LockWatcher {
    pub fn watch(&self, recording: &Arc<Recording>, tid: u64, known: Option<Lock>) -> Option<Arc<LockWait>> {
        let wait = Arc::new(LockWait { tid, thread: recording.known_thread(tid)?, lock: known, since: Instant::now() });
        let mut state = lock(&self.0);
        if let State::Unstarted = *state {
            let (sender, inbox) = mpsc::channel();
            let watcher = Watcher { recording: recording.clone(), inbox, waits: Vec::new() };
            *state = spawn_without_signals("callreel locks", || watcher.run())
                .map_or(State::Stopped, |_| State::Running(sender));
        }
        let State::Running(sender) = &*state else { return None };
        sender.send(Arc::downgrade(&wait)).ok().map(|()| wait)
    }

    pub fn stop(&self) {
        *lock(&self.0) = State::Stopped;
    }
}

struct Watcher {
    recording: Arc<Recording>,
    inbox: Receiver<Weak<LockWait>>,
    /// Each with the time of its next look.
    waits: Vec<(Weak<LockWait>, Instant)>,
}

impl Watcher {
    fn run(mut self) {
        let jvmti = self.recording.agent.jvmti;
        let mut retries = Retries::default();
        while self.next_tick() {
            if self.waits.iter().filter_map(|(wait, _)| wait.upgrade()).any(|it| it.since.elapsed() >= WORTH_JOINING) {
                if jvmti.as_own_thread(c"callreel locks", |jni| self.run_in_jvm(jni)).is_some() {
                    return;
                }
                std::thread::sleep(retries.next_gap());
            }
        }
    }

    fn run_in_jvm(&mut self, jni: Jni<'_>) {
        let Some(owners) = LockOwners::find(jni) else { return self.recording.warn_once(NO_MANAGEMENT) };
        while self.next_tick() {
            let now = Instant::now();
            self.waits.sort_by_key(|(_, due)| *due);
            for (wait, due) in self.waits.iter_mut().take_while(|(_, due)| *due <= now).take(MOST_LOOKS_PER_TICK) {
                let Some(wait) = wait.upgrade() else { continue };
                *due = now + (wait.since.elapsed() / 2).min(LONGEST_GAP);
                look(&self.recording, jni, &owners, &wait);
            }
        }
    }

    /// Returns false once it is to stop.
    fn next_tick(&mut self) -> bool {
        let first = match self.waits.iter().map(|(_, due)| *due).min() {
            None => self.inbox.recv().ok(),
            Some(due) => self.inbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
        };
        let now = Instant::now();
        self.waits.extend(first.map(|wait| (wait, now)));
        // While this thread sleeps, a waiter need not wake it.
        std::thread::sleep(TICK);
        let is_open = loop {
            match self.inbox.try_recv() {
                Ok(wait) => self.waits.push((wait, now + 2 * TICK)),
                Err(error) => break error == TryRecvError::Empty,
            }
        };
        self.waits.retain(|(wait, _)| wait.strong_count() > 0);
        is_open && !jvm::is_exiting()
    }
}

fn look(recording: &Recording, jni: Jni<'_>, owners: &LockOwners<'_>, wait: &LockWait) -> Option<()> {
    let owner = owners.of_lock_awaited_by(recording.agent.jvmti, jni, wait.tid)?;
    let ticks = recording.tracer.ticks();
    let seen = || named(outer_class(&owner.lock_class), owner.lock_hash, None);
    let Lock { name, hash, .. } = wait.lock.clone().filter(|lock| lock.hash == owner.lock_hash).unwrap_or_else(seen);
    let holder = recording.thread_id(owner.tid, || owner.name);
    recording.tracer.sight_lock(wait.thread, LockSighting { ticks, lock: name, hash, holder });
    Some(())
}
