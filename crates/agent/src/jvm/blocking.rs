//! Notes the waits in `Thread.sleep` and `Unsafe.park`. JVMTI has no events for them and they are native, so they are
//! bound anew to wrappers.
//!
//! Nothing tells where a native method's code is, and park's has no symbol. So each class's `registerNatives` is run
//! once more, with a function table on this thread whose `RegisterNatives` only reads the addresses.

use std::ffi::{CStr, CString, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use callreel_recorder::WaitKind;
use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jni::{JNIEnv, JNINativeMethod, jboolean, jclass, jint, jlong, jobject};

use super::{CurrentThread, Jni, Jvmti, gc_stalls, guarded};
use crate::probe;

type Sleep = unsafe extern "system" fn(*mut JNIEnv, jclass, jlong);
type Park = unsafe extern "system" fn(*mut JNIEnv, jobject, jboolean, jlong);

static REAL_SLEEP: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static REAL_PARK: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
/// The name, descriptor and address of each method that the spy has seen.
static SPIED: Mutex<Vec<(CString, CString, usize)>> = Mutex::new(Vec::new());

struct Blocker<'a> {
    class: &'a str,
    /// One for each range of JDKs.
    names: &'static [&'static CStr],
    descriptor: &'static CStr,
    real: &'static AtomicPtr<c_void>,
    wrapper: *mut c_void,
}

/// Returns the waits that could not be wrapped.
pub fn wrap_all(jvmti: Jvmti, jni: Jni<'_>) -> Vec<&'static str> {
    let sleeping = Blocker {
        class: "java/lang/Thread",
        names: &[c"sleep", c"sleep0", c"sleepNanos0"],
        descriptor: c"(J)V",
        real: &REAL_SLEEP,
        wrapper: sleep as Sleep as *mut c_void,
    };
    let parking = Blocker {
        class: probe::unsafe_class(jvmti.java_version()),
        names: &[c"park"],
        descriptor: c"(ZJ)V",
        real: &REAL_PARK,
        wrapper: park as Park as *mut c_void,
    };
    let blockers = [("Thread.sleep", sleeping), ("LockSupport.park", parking)];
    let unwrapped =
        blockers.into_iter().filter(|(_, blocker)| wrap(jvmti, jni, blocker).is_none()).map(|(name, _)| name);
    unwrapped.chain((!gc_stalls::wrap(jvmti)).then_some("ZGC's allocation stalls")).collect()
}

fn wrap(jvmti: Jvmti, jni: Jni<'_>, blocker: &Blocker<'_>) -> Option<()> {
    let class = jni.find_class(&CString::new(blocker.class).ok()?)?;
    let (real_functions, spying_functions) = (jni.functions(), jvmti.copy_jni_functions()?);
    // SAFETY: the copy is ours to change. Only this thread's environment points to it, and only until it is freed.
    unsafe {
        (&raw mut (*spying_functions).RegisterNatives).write(spy);
        *jni.env = spying_functions;
        jni.call_static(class, c"registerNatives");
        *jni.env = real_functions;
        jvmti.free(spying_functions);
    }
    let spied = std::mem::take(&mut *lock(&SPIED));
    let (name, address) = spied
        .iter()
        .filter(|(_, descriptor, _)| **descriptor == *blocker.descriptor)
        .find_map(|(name, _, address)| Some((*blocker.names.iter().find(|wanted| **wanted == &**name)?, *address)))?;
    blocker.real.store(std::ptr::with_exposed_provenance_mut(address), SeqCst);
    // SAFETY: each wrapper has the signature of its descriptor.
    unsafe { jni.bind(class, &[(name, blocker.descriptor, blocker.wrapper)]) }.then_some(())
}

unsafe extern "system" fn spy(_: *mut JNIEnv, _: jclass, methods: *const JNINativeMethod, count: jint) -> jint {
    guarded(|_| {
        // SAFETY: the caller passes `count` methods with terminated texts, as to the real function.
        let methods = (0..count as usize).map(|index| unsafe {
            let JNINativeMethod { name, signature, fnPtr } = methods.add(index).read();
            (CStr::from_ptr(name).to_owned(), CStr::from_ptr(signature).to_owned(), fnPtr.expose_provenance())
        });
        lock(&SPIED).extend(methods);
        0
    })
}

unsafe extern "system" fn sleep(env: *mut JNIEnv, class: jclass, time: jlong) {
    // SAFETY: the address was stored before this wrapper was bound, and is that of a method with this descriptor.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, Sleep>(REAL_SLEEP.load(SeqCst));
        noting(env, WaitKind::Sleep, || real(env, class, time));
    }
}

unsafe extern "system" fn park(env: *mut JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: the address was stored before this wrapper was bound, and is that of a method with this descriptor.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, Park>(REAL_PARK.load(SeqCst));
        noting(env, WaitKind::Park, || real(env, this, is_absolute, time));
    }
}

/// `wait` may leave an exception pending, so no JNI function is called after it.
///
/// # Safety
/// The JVM passed `env` to the call that is running on this thread.
unsafe fn noting(env: *mut JNIEnv, kind: WaitKind, wait: impl FnOnce()) {
    let tid = guarded(|agent| {
        let fields = agent.thread_fields.get().filter(|_| !agent.board.is_stopped())?;
        // SAFETY: by the caller's promise, and JVMTI names the thread that is running here.
        let (jni, thread) = unsafe { (Jni::new(env), fields.current(Jni::new(env), agent.jvmti.current_thread())?) };
        let tid = thread.tid();
        agent.threads.begin_wait(agent, jni, thread, kind)?.then_some(tid)
    });
    wait();
    // SAFETY: a thread cannot be switched while it is in a native method.
    let thread = tid.map(|tid| unsafe { CurrentThread::new(tid as i64) });
    guarded(|agent| agent.threads.with_recorder_unseen(thread?, |recorder| recorder.end_wait(kind)));
}
