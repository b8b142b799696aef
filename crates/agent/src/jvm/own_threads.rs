//! Lets the agent's own threads call into the JVM, for as long as that is safe.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JavaVMAttachArgs};
use jvmti_bindings::sys::jvmti::JVMTI_ERROR_NONE;

use super::jvmti::call;
use super::{Jni, Jvmti};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
/// A global reference to the JVM's own group of threads, or null.
static SYSTEM_GROUP: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
/// Read while a thread joins or leaves the JVM, which must not overlap with the JVM's end.
static DOOR: RwLock<()> = RwLock::new(());
const DOOR_PATIENCE: Duration = Duration::from_secs(1);
const LEAVING_PATIENCE: Duration = Duration::from_millis(100);
const FIRST_RETRY_GAP: Duration = Duration::from_millis(100);
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(30);

thread_local! {
    static IS_OWN: Cell<bool> = const { Cell::new(false) };
    static IS_ATTACHING: Cell<bool> = const { Cell::new(false) };
}

/// The Java code that such a thread runs, as in class loaders, is not the program's doing.
pub fn is_own_thread() -> bool {
    IS_OWN.get()
}

/// Runs `work` for `jcmd` or another attach client.
pub fn while_attaching<T>(work: impl FnOnce() -> T) -> T {
    IS_ATTACHING.set(true);
    let result = work();
    IS_ATTACHING.set(false);
    result
}

/// Whether this thread works for another process, and not for the program or its launch.
pub fn is_asked_from_outside() -> bool {
    IS_OWN.get() || IS_ATTACHING.get()
}

/// Has our threads join the JVM's own group. In that of `main`, a program that counts its threads would count them.
pub fn join_system_group(jvmti: Jvmti, jni: Jni<'_>) {
    let mut count = 0;
    let mut groups = ptr::null_mut();
    // SAFETY: the JVM returns an array of `count` local references, or leaves it empty.
    unsafe {
        if SYSTEM_GROUP.load(SeqCst).is_null() && call!(jvmti, GetTopThreadGroups, &mut count, &mut groups).is_ok() {
            for group in jvmti.take_objects(jni, groups, count).into_iter().take(1) {
                SYSTEM_GROUP.store(((*jni.functions()).NewGlobalRef)(jni.env, group.raw()), SeqCst);
            }
        }
    }
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

/// The JVM is about to end.
pub fn refuse_own_threads() {
    IS_EXITING.store(true, SeqCst);
    wait_until(DOOR_PATIENCE, || DOOR.try_write().is_ok());
}

/// The last step before the JVM's end, which HotSpot delays by 300 ms for a thread that has not left it.
pub fn see_own_threads_out() {
    wait_until(LEAVING_PATIENCE, || THREADS_INSIDE.load(SeqCst) == 0);
    HAS_ENDED.store(true, SeqCst);
    wait_until(DOOR_PATIENCE, || DOOR.try_write().is_ok());
}

fn wait_until(patience: Duration, is_done: impl Fn() -> bool) {
    let asked = Instant::now();
    while !is_done() && asked.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The JVM refuses a thread while its heap is full. Each try costs it a full collection, so they get rarer.
#[derive(Default)]
pub struct Retries(Duration);

impl Retries {
    pub fn next_gap(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_RETRY_GAP, LONGEST_RETRY_GAP);
        self.0
    }
}

impl Jvmti {
    /// Runs `work` with this thread, which the agent started, as a daemon of the JVM. `None` if the JVM is exiting or
    /// refuses the thread, or `work` panics.
    pub fn as_own_thread<T>(self, name: &CStr, work: impl FnOnce(Jni<'_>) -> T) -> Option<T> {
        let vm = self.vm;
        let mut env = ptr::null_mut();
        let mut arguments = JavaVMAttachArgs {
            version: JNI_VERSION_1_8,
            name: name.as_ptr().cast_mut(),
            group: SYSTEM_GROUP.load(SeqCst),
        };
        IS_OWN.set(true);
        // SAFETY: the JVM is alive, only reads the arguments, and writes one pointer.
        let mut attach = || unsafe { ((**vm).AttachCurrentThreadAsDaemon)(vm, &mut env, (&raw mut arguments).cast()) };
        through_door(&IS_EXITING, || (attach() == 0).then(|| THREADS_INSIDE.fetch_add(1, SeqCst)))??;
        // SAFETY: the environment is this thread's until it detaches below.
        let result = catch_unwind(AssertUnwindSafe(|| work(unsafe { Jni::new(env.cast()) })));
        let result = result.inspect_err(|_| (self.callbacks.on_panic)()).ok();
        // SAFETY: the JVM is alive, and this thread is attached and runs no Java code.
        through_door(&HAS_ENDED, || unsafe { ((**vm).DetachCurrentThread)(vm) });
        THREADS_INSIDE.fetch_sub(1, SeqCst);
        result
    }
}

fn through_door<T>(is_shut: &AtomicBool, step: impl FnOnce() -> T) -> Option<T> {
    let _door = DOOR.read();
    (!is_shut.load(SeqCst)).then(step)
}
