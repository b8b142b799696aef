//! Finds the recorder of a Java thread, virtual or not, by its `Thread.tid`.
//!
//! Probes look up the offset of a slot in a cache, and check that the slot is their thread's. Threads can push each
//! other out of the cache, so a map has them all. A thread keeps its slot for life, since calls that outlast a
//! recording still name it.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use callreel_model::note::Awaited;
use callreel_recorder::raw::{MAX_THREADS, OwnedSlot, ProbeMemory, Slot, Zeroed, lock};
use callreel_recorder::{Call, LimitReached, ThreadRecorder, WaitKind};

use foldhash::HashMap;

use super::{CallProbes, Calls};
use crate::calls::constructors::{self, Watch};
use crate::calls::exceptions::{Exceptions, Sighting};
use crate::calls::inherited::{self, Counted, OwnStackCheck};
use crate::calls::locks::LockWait;
use crate::calls::waits::{self, BeforeWait, Surroundings, WaitCause};
use crate::hand_offs::{self, Key};
use crate::jvm::{self, CurrentThread, Jni};
use crate::scopes::Scopes;

const CACHE_ENTRIES: usize = 1 << 16;
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
/// The offset of the slot that takes no events.
pub const UNRECORDED: u64 = 0;
/// The owner of a slot that was given up. Zero would match a thread that has no id yet.
const NOBODY: u64 = u64::MAX;
pub const NO_METHOD: u32 = 0;
/// A worker waits for each job in the same place, so one look at its stack serves for this many waits.
const WAITS_PER_LOOK: u32 = 64;

/// What only its own thread touches.
#[derive(Default)]
struct Host {
    /// It has the slot, or else `idle_slot` does.
    recorder: Option<ThreadRecorder>,
    idle_slot: Option<OwnedSlot>,
    own_stack_check: Option<Box<OwnStackCheck>>,
    watch: Option<Watch>,
    scopes: Scopes,
    exceptions: Exceptions,
    lock_wait: Option<Arc<LockWait>>,
    /// The stack in which it last waited between tasks, and for how many more waits that serves.
    idle_stack: (Option<u32>, u32),
}

pub struct Threads {
    probe_memory: Arc<ProbeMemory>,
    cache: Zeroed<AtomicU32>,
    /// Recent threads that have ended or got no slot. If JDK classes are traced, an ended thread may still make calls.
    refused: Zeroed<AtomicU64>,
    /// By slot, for `--mode trace` and `count`, and for the threads that have no table of counters.
    constructors: Zeroed<constructors::Stack>,
    /// The slots' offsets. No call into the JVM is made under this lock, since the JVM may suspend a thread in any.
    by_tid: Mutex<HashMap<u64, u64>>,
}

impl Threads {
    pub fn new(probe_memory: Arc<ProbeMemory>) -> io::Result<Self> {
        // SAFETY: zero is a valid integer.
        let (cache, refused) = unsafe { (Zeroed::new(CACHE_ENTRIES)?, Zeroed::new(CACHE_ENTRIES)?) };
        // SAFETY: as above.
        let constructors = unsafe { Zeroed::new(MAX_THREADS as usize)? };
        Ok(Self { probe_memory, cache, refused, constructors, by_tid: Mutex::default() })
    }

    pub fn constructors_address(&self) -> usize {
        // The probes double a slot's offset.
        const _: () = assert!(size_of::<constructors::Stack>() == 2 * size_of::<Slot>());
        self.constructors.as_ptr().expose_provenance()
    }

    pub fn constructors(&self, thread: &CurrentThread) -> Option<&constructors::Stack> {
        self.find(thread).map(|slot_offset| &self.constructors[(slot_offset / SLOT_BYTES) as usize])
    }

    pub fn cache_address(&self) -> usize {
        self.cache.as_ptr().expose_provenance()
    }

    /// The offset of the thread's slot. A thread gets one with its first traced call.
    pub fn find_or_add(&self, thread: &CurrentThread) -> Result<u64, LimitReached> {
        // A native thread that is attaching runs its own constructor before it has an id.
        if thread.tid() == 0 || self.refused[cache_index(thread)].load(Relaxed) == thread.tid() || jvm::is_own_thread()
        {
            return Ok(UNRECORDED);
        }
        self.find(thread).map_or_else(|| self.add(thread), Ok)
    }

    fn add(&self, thread: &CurrentThread) -> Result<u64, LimitReached> {
        let refuse = |_: &_| self.refused[cache_index(thread)].store(thread.tid(), Relaxed);
        let owned_slot = self.probe_memory.claim_slot().inspect_err(refuse)?;
        let slot_offset = u64::from(owned_slot.index()) * SLOT_BYTES;
        let host = Host { idle_slot: Some(owned_slot), ..Host::default() };
        let slot = self.slot_at(slot_offset);
        slot.host.store(Box::into_raw(Box::new(host)).cast(), Relaxed);
        slot.owner.store(thread.tid(), Relaxed);
        lock(&self.by_tid).insert(thread.tid(), slot_offset);
        self.cache[cache_index(thread)].store(slot_offset as u32, Relaxed);
        Ok(slot_offset)
    }

    pub fn has_slot(&self, thread: &CurrentThread) -> bool {
        self.find(thread).is_some()
    }

    /// The slow path of an entry. Any code can call a probe, so `method` may be any number.
    #[inline]
    pub fn enter(
        &self,
        probes: &CallProbes,
        jni: Jni<'_>,
        thread: CurrentThread,
        slot_offset: u64,
        method: u32,
    ) -> Option<Call> {
        let tid = thread.tid();
        self.probe_memory.has_method(method).then_some(())?;
        self.with_host(&thread, slot_offset, |host| {
            if host.recorder.as_ref().is_none_or(|recorder| !recorder.is_current() || recorder.is_on_inherited_call()) {
                host.prepare_entry(probes, jni, tid, method);
            }
            if host.watch.is_some() {
                host.look_for_constructors(probes, jni, tid, Some(method));
            }
            Some(host.recorder.as_mut()?.enter_slowly(method))
        })?
    }

    /// Runs `work` if the slot that holds `offset` is this thread's. Bits above the slots' range are ignored.
    #[inline]
    pub fn with_recorder_at<T>(
        &self,
        thread: CurrentThread,
        offset: u64,
        work: impl FnOnce(&mut ThreadRecorder) -> T,
    ) -> Option<T> {
        self.with_host(&thread, offset, |host| host.recorder.as_mut().map(work))?
    }

    /// Runs `work` if the thread is recording, without a look at its stack.
    pub fn with_recorder_unseen<T>(
        &self,
        thread: CurrentThread,
        work: impl FnOnce(&mut ThreadRecorder) -> T,
    ) -> Option<T> {
        let slot_offset = self.find(&thread)?;
        self.with_recorder_at(thread, slot_offset, work)
    }

    /// The same, after ending the inherited calls that have left its stack.
    pub fn with_recorder<T>(
        &self,
        probes: &CallProbes,
        jni: Jni<'_>,
        thread: CurrentThread,
        work: impl FnOnce(&mut ThreadRecorder) -> T,
    ) -> Option<T> {
        let tid = thread.tid();
        let slot_offset = self.find(&thread)?;
        self.with_host(&thread, slot_offset, |host| host.look(probes, jni, tid, None).map(work))?
    }

    /// Runs `work` if the thread is recording. With `entering`, a method that it has just entered, it joins if need be.
    #[inline]
    pub fn with_scopes<T>(
        &self,
        probes: &CallProbes,
        jni: Jni<'_>,
        thread: CurrentThread,
        entering: Option<u32>,
        work: impl FnOnce(&mut ThreadRecorder, &mut Scopes) -> T,
    ) -> Option<T> {
        let slot_offset = if entering.is_some() { self.find_or_add(&thread).ok()? } else { self.find(&thread)? };
        self.with_host(&thread, slot_offset, |host| {
            if entering.is_some() && !host.is_recording() {
                host.join(probes, jni, thread.tid(), entering);
            }
            Some(work(host.recorder.as_mut().filter(|recorder| recorder.is_current())?, &mut host.scopes))
        })?
    }

    pub fn see_exception(
        &self,
        probes: &CallProbes,
        jni: Jni<'_>,
        thread: CurrentThread,
        sighting: Sighting<'_>,
    ) -> Option<()> {
        let is_counted = sighting.is_in_counted_call();
        let slot_offset = if is_counted { self.find_or_add(&thread).ok()? } else { sighting.call };
        self.with_host(&thread, slot_offset, |host| {
            // A thread that only runs counted methods makes no call that would have it join.
            if is_counted && !host.is_recording() {
                host.join(probes, jni, thread.tid(), None);
            }
            host.exceptions.see(probes, jni, host.recorder.as_mut().filter(|it| it.is_current())?, &sighting);
            Some(())
        })?
    }

    /// Says whether a wait has begun that the caller must end.
    pub fn begin_wait(
        &self,
        probes: &CallProbes,
        jni: Jni<'_>,
        thread: CurrentThread,
        cause: WaitCause<'_>,
    ) -> Option<bool> {
        let tid = thread.tid();
        let state = |host: &mut Host| host.is_recording().then(|| host.before_wait(cause.kind));
        let state = self.find(&thread).and_then(|slot_offset| self.with_host(&thread, slot_offset, state)?);
        if state.is_none() && cause.is_for_job {
            // It serves others, whoever started it, and has not yet taken its hand-off.
            hand_offs::take(Key::Thread(tid));
        }
        let is_busy = state == Some(BeforeWait::Busy);
        // Most I/O is over at once, so its stack is taken at its end if need be, and looks before it are rationed.
        let is_io = cause.kind == WaitKind::Io;
        let seen = match state {
            Some(BeforeWait::Idle(stack)) => Some(Surroundings { stack, lock: None, is_for_job: true }),
            _ => (!is_io).then(|| waits::look_around(probes, jni, tid, cause, state)).flatten(),
        };
        let Surroundings { stack, lock, is_for_job } = seen.unwrap_or_default();
        let is_for_job = (is_for_job || cause.is_for_job) && !is_busy && lock.is_none();
        let slot_offset = if stack.is_some() { self.find_or_add(&thread).ok()? } else { self.find(&thread)? };
        self.with_host(&thread, slot_offset, |host| {
            // A thread that only runs counted methods makes no call that would have it join.
            if stack.is_some() && !host.is_recording() {
                host.join(probes, jni, tid, None);
            }
            host.look_for_constructors(probes, jni, tid, None);
            let awaits = host.settle_wait(is_for_job, lock.is_some(), is_io, stack);
            let recorder = host.look(probes, jni, tid, is_io.then_some(NO_METHOD))?;
            let has_begun = recorder.begin_wait_in(cause.kind, awaits, stack);
            if let Some((calls, lock)) =
                lock.filter(|(calls, _)| has_begun && calls.recording.options.mode.traces_calls())
            {
                recorder.name_lock(lock.name.clone(), lock.hash, lock.holder);
                host.lock_wait = calls.lock_watcher.watch(&calls.recording, tid, Some(lock));
            }
            Some(has_begun)
        })?
    }

    /// No exception may be pending.
    pub fn end_wait(&self, probes: &CallProbes, jni: Jni<'_>, thread: CurrentThread, kind: WaitKind) {
        let tid = thread.tid();
        let look =
            |waited_ns| waits::look_around(probes, jni, tid, WaitCause { waited_ns, ..kind.into() }, None)?.stack;
        self.end_wait_in(thread, kind, |waited_ns| (kind == WaitKind::Io).then(|| look(waited_ns))?);
    }

    /// Makes no call into the JVM.
    pub fn end_wait_unseen(&self, thread: CurrentThread, kind: WaitKind) {
        self.end_wait_in(thread, kind, |_| None);
    }

    fn end_wait_in(&self, thread: CurrentThread, kind: WaitKind, stack: impl FnOnce(u64) -> Option<u32>) -> Option<()> {
        self.with_host(&thread, self.find(&thread)?, |host| {
            host.lock_wait = None;
            host.recorder.as_mut().map(|recorder| recorder.end_wait_in(kind, stack))
        })?
    }

    /// The call's constructor is about to call a super constructor that has no probes.
    pub fn watch_super(&self, thread: CurrentThread, stack: &'static constructors::Stack, call: u64) {
        self.with_host(&thread, call, |Host { recorder, watch, .. }| {
            *watch = recorder.as_mut().map(|recorder| Watch::begin(watch.take(), recorder, stack, call));
        });
    }

    /// `unwound` is a call that an exception has ended unseen.
    pub fn end(&self, thread: CurrentThread, unwound: Option<Call>) {
        self.refused[cache_index(&thread)].store(thread.tid(), Relaxed);
        let Some(slot_offset) = lock(&self.by_tid).remove(&thread.tid()) else { return };
        let slot = self.slot_at(slot_offset);
        slot.owner.store(NOBODY, Relaxed);
        // A panic leaves the slot empty.
        let Some(host) = ptr::NonNull::new(slot.host.swap(ptr::null_mut(), Relaxed).cast::<Host>()) else { return };
        // SAFETY: `add` put a box here, only its thread gets this far, and the map no longer leads to it.
        let host = unsafe { Box::from_raw(host.as_ptr()) };
        let Host { recorder: Some(mut recorder), mut scopes, .. } = *host else { return };
        if let Some(call) = unwound {
            recorder.unwind_unseen(call);
        }
        scopes.end_task(|key| key == Key::Thread(thread.tid()), &mut recorder);
    }

    #[inline]
    fn find(&self, thread: &CurrentThread) -> Option<u64> {
        let cached = self.cache[cache_index(thread)].load(Relaxed).into();
        if self.slot_at(cached).owner.load(Relaxed) == thread.tid() { Some(cached) } else { self.find_uncached(thread) }
    }

    #[cold]
    fn find_uncached(&self, thread: &CurrentThread) -> Option<u64> {
        let slot_offset = *lock(&self.by_tid).get(&thread.tid())?;
        self.cache[cache_index(thread)].store(slot_offset as u32, Relaxed);
        Some(slot_offset)
    }

    #[inline]
    fn with_host<T>(&self, thread: &CurrentThread, offset: u64, work: impl FnOnce(&mut Host) -> T) -> Option<T> {
        let slot = self.slot_at(offset);
        if slot.owner.load(Relaxed) != thread.tid() {
            return None;
        }
        let host = slot.host.load(Relaxed);
        slot.host.store(ptr::null_mut(), Relaxed);
        // SAFETY: a slot holds its owner's host, or null. Only that thread passes the test above, and if `work` should
        // lead back here, the slot is empty. So this is the only reference.
        let result = unsafe { host.cast::<Host>().as_mut() }.map(work);
        slot.host.store(host, Relaxed);
        result
    }

    #[inline]
    fn slot_at(&self, offset: u64) -> &Slot {
        &self.probe_memory.slots[(offset / SLOT_BYTES % u64::from(MAX_THREADS)) as usize]
    }
}

impl Host {
    fn before_wait(&mut self, kind: WaitKind) -> BeforeWait {
        let (stack, waits_left) = &mut self.idle_stack;
        *waits_left = waits_left.saturating_sub(1);
        if self.scopes.is_between_tasks && kind == WaitKind::Park && *waits_left > 0 {
            BeforeWait::Idle(*stack)
        } else if self.scopes.labels().next().is_none() {
            BeforeWait::Unknown
        } else if self.scopes.lone_task().is_some() {
            BeforeWait::MayBeLoop
        } else {
            BeforeWait::Busy
        }
    }

    fn settle_wait(&mut self, is_for_job: bool, is_for_lock: bool, is_io: bool, stack: Option<u32>) -> Awaited {
        if is_for_job && self.scopes.is_between_tasks && self.idle_stack.1 == 0 && !is_io {
            self.idle_stack = (stack, WAITS_PER_LOOK);
        }
        if let Some(recorder) = &mut self.recorder
            && (is_for_job || !is_for_lock && !is_io && self.scopes.rests_too_often())
        {
            self.scopes.disown_lone_task(recorder);
        }
        match (is_for_job, is_for_lock || self.scopes.labels().next().is_some()) {
            (true, _) => Awaited::Job,
            (_, true) => Awaited::Progress,
            _ => Awaited::Unknown,
        }
    }

    #[cold]
    fn prepare_entry(&mut self, probes: &CallProbes, jni: Jni<'_>, tid: u64, method: u32) {
        match (&mut self.recorder, &mut self.own_stack_check) {
            (Some(recorder), Some(own_stack_check)) if recorder.is_current() => {
                own_stack_check.look(probes, jni, tid, recorder, Some(method))
            }
            _ => drop(self.join(probes, jni, tid, Some(method))),
        }
    }

    fn is_recording(&self) -> bool {
        self.recorder.as_ref().is_some_and(ThreadRecorder::is_current)
    }

    #[cold]
    fn look_for_constructors(&mut self, probes: &CallProbes, jni: Jni<'_>, tid: u64, entering: Option<u32>) {
        let watched = self.watch.take().zip(self.recorder.as_mut().filter(|recorder| recorder.is_current()));
        self.watch = watched.and_then(|(watch, recorder)| watch.look(probes, jni, tid, recorder, entering));
    }

    /// The recorder, if it is current, after ending the inherited calls that have left the stack.
    fn look(
        &mut self,
        probes: &CallProbes,
        jni: Jni<'_>,
        tid: u64,
        entering: Option<u32>,
    ) -> Option<&mut ThreadRecorder> {
        let recorder = self.recorder.as_mut().filter(|recorder| recorder.is_current())?;
        if let Some(own_stack_check) = &mut self.own_stack_check {
            own_stack_check.look(probes, jni, tid, recorder, entering);
        }
        Some(recorder)
    }

    fn join(&mut self, probes: &CallProbes, jni: Jni<'_>, tid: u64, entering: Option<u32>) -> Option<()> {
        if let Some(recorder) = self.recorder.take() {
            self.idle_slot = Some(recorder.into_slot());
            self.own_stack_check = None;
            self.watch = None;
        }
        self.scopes.open.clear();
        self.scopes.is_between_tasks = false;
        self.idle_stack = (None, 0);
        self.lock_wait = None;
        let calls = Calls::current()?;
        self.exceptions = Exceptions::new(calls.recording.options.raw_values);
        let object = probes.agent.thread_fields.get()?.current_object(probes.agent.jvmti, jni, tid);
        let name = || Some(probes.agent.thread_fields.get()?.name(jni, object?));
        let thread = calls.recording.thread_id(tid, || name().unwrap_or_else(|| format!("#{tid}")))?;
        if object.is_some_and(|object| !probes.agent.jvmti.is_virtual(jni, object)) {
            jvm::expect_gc_stalls(tid);
        }
        let counted = Counted::so_far(&calls);
        let mut inherited = inherited::own_stack(&calls, jni, object, counted, entering).unwrap_or_default();
        // A call of a method that has lost its probes may have begun just now, and so may those above it.
        inherited.truncate(inherited.iter().take_while(|method| !calls.classes.has_given_up(**method)).count());
        self.own_stack_check = (!inherited.is_empty()).then(|| Box::new(OwnStackCheck::new(counted)));
        let recorder = self.recorder.insert(calls.recording.tracer.join(thread, self.idle_slot.take()?, inherited));
        if let Some(hand_off) = hand_offs::take(Key::Thread(tid)) {
            self.scopes.begin_task(Key::Thread(tid), hand_off, recorder);
        }
        Some(())
    }
}

fn cache_index(thread: &CurrentThread) -> usize {
    thread.tid() as usize % CACHE_ENTRIES
}
