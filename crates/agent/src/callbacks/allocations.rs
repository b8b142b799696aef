//! New objects, and the collections that the heap's environment counts.

use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jlong, jobject, jthread};
use jvmti_bindings::sys::jvmti::jvmtiEnv;

use super::guarded;
use crate::allocations::{AllocationKind, Allocations, NewObject};
use crate::feature;
use crate::jvm::{Heap, Jni};

pub unsafe extern "system" fn reported(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jthread,
    object: jobject,
    class: jclass,
    size: jlong,
) {
    guarded(|| {
        // SAFETY: the JVM passed the environment and the references to this call, on the thread that it names.
        let (jni, thread, class, object) = unsafe {
            let jni = Jni::new(env);
            (jni, jni.object(thread)?, jni.object(class)?, jni.object(object)?)
        };
        let heap = Heap::existing()?;
        let interval = heap.interval_of_event();
        let allocations = feature::current::<Allocations>()?;
        let new_object = NewObject { recording: &allocations.recording, heap, jni, thread, class, object };
        allocations.on_event(&new_object, size as u64, interval)
    });
}

pub unsafe extern "system" fn probed(env: *mut JNIEnv, _: jclass, object: jobject, thread: jthread, kind: jint) {
    guarded(|| {
        // SAFETY: the JVM passed the environment and both references to this call, and the thread is the current one.
        let (jni, thread, object) =
            unsafe { (Jni::new(env), Jni::new(env).object(thread)?, Jni::new(env).object(object)?) };
        let allocations = feature::current::<Allocations>()?;
        let class = jni.class_of(object)?;
        let new_object =
            NewObject { recording: &allocations.recording, heap: Heap::existing()?, jni, thread, class, object };
        allocations.on_probe(&new_object, *AllocationKind::PROBED.get(kind as usize)?)
    });
}

pub extern "system" fn gc_start(_: *mut jvmtiEnv) {
    guarded(|| Heap::existing().map(Heap::on_pause_start));
}

pub extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    guarded(|| Heap::existing().map(Heap::on_pause_end));
}
