//! Lets the agent's own threads call into the JVM, for as long as that is safe.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use jvmti_bindings::sys::jni::{JNI_VERSION_1_8, JavaVMAttachArgs};

use super::{Jni, guarded};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Read while a thread joins or leaves the JVM, which must not overlap with the JVM's end.
static DOOR: RwLock<()> = RwLock::new(());
const DOOR_PATIENCE: Duration = Duration::from_secs(1);

thread_local! {
    static IS_OWN: Cell<bool> = const { Cell::new(false) };
}

/// The Java code that such a thread runs, as in class loaders, is not the program's doing.
pub fn is_own_thread() -> bool {
    IS_OWN.get()
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

/// The JVM is about to end.
pub fn refuse_own_threads() {
    IS_EXITING.store(true, SeqCst);
    let asked = Instant::now();
    while DOOR.try_write().is_err() && asked.elapsed() < DOOR_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs `work` with this thread, which the agent started, as a daemon of the JVM. `None` if the JVM is exiting or
/// refuses the thread, or `work` panics.
pub fn as_own_thread<T>(name: &CStr, work: impl FnOnce(Jni<'_>) -> T) -> Option<T> {
    let (vm, mut env) = (guarded(|agent| Some(agent.jvmti.vm))?, ptr::null_mut());
    let mut arguments =
        JavaVMAttachArgs { version: JNI_VERSION_1_8, name: name.as_ptr().cast_mut(), group: ptr::null_mut() };
    IS_OWN.set(true);
    // SAFETY: the JVM is alive, only reads the arguments, and writes one pointer.
    let attach = || unsafe { ((**vm).AttachCurrentThreadAsDaemon)(vm, &mut env, (&raw mut arguments).cast()) };
    through_door(attach).filter(|error| *error == 0)?;
    // SAFETY: the environment is this thread's until it detaches below.
    let result = guarded(|_| Some(work(unsafe { Jni::new(env.cast()) })));
    // SAFETY: the JVM is alive, and this thread is attached and runs no Java code.
    through_door(|| unsafe { ((**vm).DetachCurrentThread)(vm) });
    result
}

fn through_door<T>(step: impl FnOnce() -> T) -> Option<T> {
    let _door = DOOR.read();
    (!is_exiting()).then(step)
}
