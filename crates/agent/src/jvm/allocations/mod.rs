//! The JVMTI environment for the heap: class ids, the JVM's allocation events, and the allocation probes' way in.

mod classes;
mod stacks;

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use callreel_control::Memory;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jlong, jobject, jthread};
use jvmti_bindings::sys::jvmti::*;

use super::call_trace::AsyncGetCallTrace;
use super::jvmti::{Refused, call};
use super::{Jni, Jvmti, Object, binder, guarded};
use crate::allocations::{Birth, Newborn};
pub use stacks::{Frame, RawStack, StackBuffer};

/// What the JVM starts with.
const DEFAULT_INTERVAL_BYTES: u64 = 512 << 10;
const FIRST_JAVA_WITH_EVENTS: u32 = 11;
/// Of the releases that are tested.
const FIRST_JAVA_WITH_EVERY_EVENT: u32 = 17;

/// Made when it is first needed, and kept for the JVM's life.
static HEAP: OnceLock<Result<Heap, String>> = OnceLock::new();

pub struct Heap {
    jvmti: Jvmti,
    call_trace: Option<AsyncGetCallTrace>,
    /// The mean from which threads now draw the bytes until their next event.
    interval_bytes: AtomicU64,
    /// A class's id is its tag.
    last_class_id: Mutex<u64>,
    created: Instant,
    pause_began_ns: AtomicU64,
    pauses: AtomicU64,
    paused_ns: AtomicU64,
}

impl Heap {
    pub fn get(agents: Jvmti) -> Result<&'static Self, String> {
        let create = || {
            let jvmti = agents.new_environment().ok_or("the JVM refused a second JVMTI environment")?;
            prepare(jvmti).map_err(|error| error.to_string())?;
            let (last_class_id, pause_began_ns, pauses, paused_ns) = Default::default();
            let (call_trace, interval_bytes) = (AsyncGetCallTrace::find(jvmti), DEFAULT_INTERVAL_BYTES.into());
            Ok(Self {
                jvmti,
                call_trace,
                interval_bytes,
                last_class_id,
                created: Instant::now(),
                pause_began_ns,
                pauses,
                paused_ns,
            })
        };
        HEAP.get_or_init(create).as_ref().map_err(String::clone)
    }

    pub fn existing() -> Option<&'static Self> {
        HEAP.get()?.as_ref().ok()
    }

    /// Asks for an event about every `interval` bytes, and with zero for each allocation. `None` gives the events up.
    ///
    /// A thread keeps to the old interval until its next event, even into a later recording. So the JVM is never given
    /// a longer one than its own, and there may be more events than were asked for.
    pub fn set_event_interval(&self, interval: Option<u64>) -> Result<(), String> {
        let (jvmti, mut capability) = (self.jvmti, jvmtiCapabilities::default());
        if jvmti.java_version() < FIRST_JAVA_WITH_EVENTS {
            return Err(format!("they came with Java {FIRST_JAVA_WITH_EVENTS}, and this is {}", jvmti.java_version()));
        }
        capability.set_can_generate_sampled_object_alloc_events(true);
        let bytes = interval.unwrap_or(DEFAULT_INTERVAL_BYTES).min(DEFAULT_INTERVAL_BYTES);
        // SAFETY: the JVM only reads the structure, and from Java 11 on its table has the second function.
        unsafe {
            call!(jvmti, AddCapabilities, &capability).map_err(|_| "another agent in this JVM has taken them")?;
            call!(jvmti, SetHeapSamplingInterval, bytes as jint)
                .inspect(|()| self.interval_bytes.store(bytes, Relaxed))
                .and_then(|()| jvmti.switch(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, interval.is_some()))
                // Only one agent at a time can have it.
                .and_then(|()| interval.map_or_else(|| call!(jvmti, RelinquishCapabilities, &capability), |_| Ok(())))
                .map_err(|error| error.to_string())
        }
    }

    /// The interval that led to the calling thread's event. To be called once for each.
    fn interval_of_event(&self) -> u64 {
        thread_local! {
            /// Like the JVM's own count, it belongs to the carrier of a virtual thread.
            static AT_LAST_EVENT: Cell<Option<u64>> = const { Cell::new(None) };
        }
        let current = self.interval_bytes.load(Relaxed);
        AT_LAST_EVENT.replace(Some(current)).unwrap_or(current)
    }

    /// Java 11 reports nothing of the rest of a thread's buffer once an object has not fitted into it.
    pub fn skips_events(&self) -> bool {
        self.jvmti.java_version() < FIRST_JAVA_WITH_EVERY_EVENT
    }

    /// It also takes each thread's allocation buffer away, inside which the thread would send no event.
    pub fn collect_garbage(&self) {
        // SAFETY: it takes no arguments.
        let _ = unsafe { call!(self.jvmti, ForceGarbageCollection) };
    }

    pub fn pauses(&self) -> u64 {
        self.pauses.load(Relaxed)
    }

    pub fn size_of(&self, object: Object<'_>) -> u64 {
        let mut size = 0;
        // SAFETY: the object is a live reference, and the JVM writes one integer.
        let _ = unsafe { call!(self.jvmti, GetObjectSize, object.raw(), &mut size) };
        size as u64
    }

    /// Objects and bytes for each class id below `ids`. Those of any other class are at position 0.
    pub fn census(&self, ids: usize) -> Result<Vec<[u64; 2]>, Refused> {
        unsafe extern "system" fn count(class: jlong, size: jlong, _: *mut jlong, _: jint, rows: *mut c_void) -> jint {
            // SAFETY: `census` passed its rows, and waits while the JVM makes these calls one by one.
            let rows = unsafe { &mut *rows.cast::<Vec<[u64; 2]>>() };
            let position = if (class as usize) < rows.len() { class as usize } else { 0 };
            rows[position] = [rows[position][0] + 1, rows[position][1] + size as u64];
            JVMTI_VISIT_OBJECTS
        }
        let mut rows = vec![[0; 2]; ids.max(1)];
        // SAFETY: all zeroes are no callbacks, and the JVM uses both pointers only during the call.
        unsafe {
            let callbacks = jvmtiHeapCallbacks { heap_iteration_callback: Some(count), ..std::mem::zeroed() };
            call!(self.jvmti, IterateThroughHeap, 0, ptr::null_mut(), &callbacks, (&raw mut rows).cast())?;
        }
        Ok(rows)
    }

    pub fn memory(&self, jni: Jni<'_>) -> Option<Memory> {
        let (class, functions, env) = (jni.find_class(c"java/lang/Runtime")?.raw(), jni.functions(), jni.env);
        // SAFETY: each id is used only if it was found, with the class or an object of it, and takes no arguments.
        let [capacity, free] = unsafe {
            let id =
                ((*functions).GetStaticMethodID)(env, class, c"getRuntime".as_ptr(), c"()Ljava/lang/Runtime;".as_ptr());
            let runtime =
                jni.succeeded().then(|| ((*functions).CallStaticObjectMethodA)(env, class, id, ptr::null()))?;
            jni.succeeded().then_some(())?;
            [c"totalMemory", c"freeMemory"].map(|name| {
                let id = ((*functions).GetMethodID)(env, class, name.as_ptr(), c"()J".as_ptr());
                let bytes = jni.succeeded().then(|| ((*functions).CallLongMethodA)(env, runtime, id, ptr::null()))?;
                jni.succeeded().then_some(bytes as u64)
            })
        };
        let (pauses, paused_ns) = (self.pauses(), self.paused_ns.load(Relaxed));
        Some(Memory { used_bytes: capacity?.saturating_sub(free?), capacity_bytes: capacity?, pauses, paused_ns })
    }

    fn now_ns(&self) -> u64 {
        self.created.elapsed().as_nanos() as u64
    }
}

fn prepare(jvmti: Jvmti) -> Result<(), Refused> {
    let (mut capabilities, mut callbacks) = (jvmtiCapabilities::default(), jvmtiEventCallbacks::default());
    capabilities.set_can_tag_objects(true);
    capabilities.set_can_get_bytecodes(true);
    capabilities.set_can_get_constant_pool(true);
    capabilities.set_can_get_source_file_name(true);
    capabilities.set_can_generate_garbage_collection_events(true);
    capabilities.set_can_support_virtual_threads(jvmti.has_virtual_threads());
    // SAFETY: the JVM only reads the structure.
    unsafe { call!(jvmti, AddCapabilities, &capabilities) }?;
    callbacks.SampledObjectAlloc = Some(allocated);
    callbacks.ClassLoad = Some(class_loaded);
    callbacks.GarbageCollectionStart = Some(pause_begins);
    callbacks.GarbageCollectionFinish = Some(pause_ends);
    jvmti.set_callbacks(&callbacks)?;
    jvmti
        .enable(JVMTI_EVENT_GARBAGE_COLLECTION_START)
        .and_then(|()| jvmti.enable(JVMTI_EVENT_GARBAGE_COLLECTION_FINISH))
}

/// The fast stack walk refuses to work unless some agent takes this event.
extern "system" fn class_loaded(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread, _: jclass) {}

extern "system" fn pause_begins(_: *mut jvmtiEnv) {
    Heap::existing().inspect(|heap| heap.pause_began_ns.store(heap.now_ns(), Relaxed));
}

extern "system" fn pause_ends(_: *mut jvmtiEnv) {
    if let Some(heap) = Heap::existing()
        && let began @ 1.. = heap.pause_began_ns.swap(0, Relaxed)
    {
        heap.pauses.fetch_add(1, Relaxed);
        heap.paused_ns.fetch_add(heap.now_ns().saturating_sub(began), Relaxed);
    }
}

unsafe extern "system" fn allocated(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jthread,
    _: jobject,
    class: jclass,
    size: jlong,
) {
    guarded(|agent| {
        // SAFETY: the JVM passed the environment and both references to this call, on the thread that it names.
        let (jni, thread, class) =
            unsafe { (Jni::new(env), Jni::new(env).object(thread)?, Jni::new(env).object(class)?) };
        let heap = Heap::existing()?;
        let (interval, recording) = (heap.interval_of_event(), agent.recording()?);
        let newborn = Newborn { recording: &recording, heap, jni, thread, class };
        recording.allocations.on_event(&newborn, size as u64, interval)
    });
}

/// `class` must be that of the allocation probes.
pub fn bind_allocation_probes(jni: Jni<'_>, class: Object<'_>) -> bool {
    let natives = [(c"note", c"(Ljava/lang/Object;Ljava/lang/Thread;I)V", probed as *mut c_void)];
    // SAFETY: the function matches its descriptor.
    unsafe { binder::bind_quietly(jni, class, &natives) }
}

unsafe extern "system" fn probed(env: *mut JNIEnv, _: jclass, object: jobject, thread: jthread, birth: jint) {
    guarded(|agent| {
        // SAFETY: the JVM passed the environment and both references to this call, and the thread is the current one.
        let (jni, thread, object) =
            unsafe { (Jni::new(env), Jni::new(env).object(thread)?, Jni::new(env).object(object)?) };
        let (recording, class) = (agent.recording()?, jni.class_of(object)?);
        let newborn = Newborn { recording: &recording, heap: Heap::existing()?, jni, thread, class };
        recording.allocations.on_probe(&newborn, object, *Birth::PROBED.get(birth as usize)?)
    });
}
