//! Binds `Thread.sleep` and `Unsafe.park` anew to wrappers, since they are native and JVMTI has no events for them.
//!
//! Nothing tells where a native method's code is, and park's has no symbol. So each class's `registerNatives` is run
//! once more, with a function table on this thread whose `RegisterNatives` only reads the addresses.

use std::ffi::{CStr, CString, c_void};
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jni::{JNIEnv, JNINativeMethod, jboolean, jclass, jint, jlong, jobject};

use super::{Jni, Jvmti, gc_stalls};
use crate::probe;

pub type Sleep = unsafe extern "system" fn(*mut JNIEnv, jclass, jlong);
pub type Park = unsafe extern "system" fn(*mut JNIEnv, jobject, jboolean, jlong);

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
pub fn wrap_waits(jvmti: Jvmti, jni: Jni<'_>) -> Vec<&'static str> {
    let sleeping = Blocker {
        class: "java/lang/Thread",
        names: &[c"sleep", c"sleep0", c"sleepNanos0"],
        descriptor: c"(J)V",
        real: &REAL_SLEEP,
        wrapper: jvmti.callbacks.sleep as *mut c_void,
    };
    let parking = Blocker {
        class: probe::unsafe_class(jvmti.java_version()),
        names: &[c"park"],
        descriptor: c"(ZJ)V",
        real: &REAL_PARK,
        wrapper: jvmti.callbacks.park as *mut c_void,
    };
    let blockers = [("Thread.sleep", sleeping), ("LockSupport.park", parking)];
    let unwrapped =
        blockers.into_iter().filter(|(_, blocker)| wrap(jvmti, jni, blocker).is_none()).map(|(name, _)| name);
    unwrapped.chain((!gc_stalls::wrap(jvmti)).then_some("ZGC's allocation stalls")).collect()
}

fn wrap(jvmti: Jvmti, jni: Jni<'_>, blocker: &Blocker<'_>) -> Option<()> {
    let class = jni.find_class(&CString::new(blocker.class).ok()?)?;
    let real_functions = jni.functions();
    let spying_functions = jvmti.copy_jni_functions()?;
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
    let _ = catch_unwind(|| {
        // SAFETY: the caller passes `count` methods with terminated texts, as to the real function.
        let methods = (0..count as usize).map(|index| unsafe {
            let JNINativeMethod { name, signature, fnPtr } = methods.add(index).read();
            (CStr::from_ptr(name).to_owned(), CStr::from_ptr(signature).to_owned(), fnPtr.expose_provenance())
        });
        lock(&SPIED).extend(methods);
    });
    0
}

/// `None` until its wrapper is bound.
pub fn real_sleep() -> Option<Sleep> {
    // SAFETY: the address is null, or that of a method with this descriptor.
    unsafe { std::mem::transmute::<*mut c_void, Option<Sleep>>(REAL_SLEEP.load(SeqCst)) }
}

pub fn real_park() -> Option<Park> {
    // SAFETY: the address is null, or that of a method with this descriptor.
    unsafe { std::mem::transmute::<*mut c_void, Option<Park>>(REAL_PARK.load(SeqCst)) }
}
