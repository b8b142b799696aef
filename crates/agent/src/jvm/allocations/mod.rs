//! The JVMTI environment for the heap: class ids, and the JVM's allocation events.

mod classes;
mod stacks;

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use callreel_control::Memory;
use jvmti_bindings::sys::jni::{jint, jlong};
use jvmti_bindings::sys::jvmti::*;

use super::call_trace::AsyncGetCallTrace;
use super::jvmti::call;
use super::{Environment, Jni, Jvmti, Object};
use crate::error::{Error, Refused, Result};
pub use stacks::{Frame, RawStack, StackBuffer};

/// What the JVM starts with.
const DEFAULT_INTERVAL_BYTES: u64 = 512 << 10;
const FIRST_JAVA_WITH_EVENTS: u32 = 11;
/// Of the releases that are tested.
const FIRST_JAVA_WITH_EVERY_EVENT: u32 = 17;

/// Made when it is first needed, and kept for the JVM's life.
static HEAP: OnceLock<Result<Heap>> = OnceLock::new();

pub struct Heap {
    pub jvmti: Jvmti,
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
    pub fn get(agents: Jvmti) -> Result<&'static Self> {
        let create = || {
            let jvmti = agents.new_environment(Environment::Heap)?;
            prepare(jvmti)?;
            Ok(Self {
                jvmti,
                call_trace: AsyncGetCallTrace::find(jvmti),
                interval_bytes: DEFAULT_INTERVAL_BYTES.into(),
                last_class_id: Mutex::default(),
                created: Instant::now(),
                pause_began_ns: AtomicU64::default(),
                pauses: AtomicU64::default(),
                paused_ns: AtomicU64::default(),
            })
        };
        HEAP.get_or_init(create).as_ref().map_err(Error::clone)
    }

    pub fn existing() -> Option<&'static Self> {
        HEAP.get()?.as_ref().ok()
    }

    /// Asks for an event about every `interval` bytes, and with zero for each allocation. `None` gives the events up.
    ///
    /// A thread keeps to the old interval until its next event, even into a later recording. So the JVM is never given
    /// a longer one than its own, and there may be more events than were asked for.
    pub fn set_event_interval(&self, interval: Option<u64>) -> Result<()> {
        let jvmti = self.jvmti;
        let mut capability = jvmtiCapabilities::default();
        if jvmti.java_version() < FIRST_JAVA_WITH_EVENTS {
            return Err(Error::OldJava { first: FIRST_JAVA_WITH_EVENTS, found: jvmti.java_version() });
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
                .map_err(Error::from)
        }
    }

    /// The interval that led to the calling thread's event. To be called once for each.
    pub fn interval_of_event(&self) -> u64 {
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
        let class = jni.find_class(c"java/lang/Runtime")?.raw();
        let functions = jni.functions();
        let env = jni.env;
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
        let pauses = self.pauses();
        let paused_ns = self.paused_ns.load(Relaxed);
        Some(Memory { used_bytes: capacity?.saturating_sub(free?), capacity_bytes: capacity?, pauses, paused_ns })
    }

    pub fn on_pause_start(&self) {
        self.pause_began_ns.store(self.now_ns(), Relaxed);
    }

    pub fn on_pause_end(&self) {
        if let began @ 1.. = self.pause_began_ns.swap(0, Relaxed) {
            self.pauses.fetch_add(1, Relaxed);
            self.paused_ns.fetch_add(self.now_ns().saturating_sub(began), Relaxed);
        }
    }

    fn now_ns(&self) -> u64 {
        self.created.elapsed().as_nanos() as u64
    }
}

fn prepare(jvmti: Jvmti) -> Result<(), Refused> {
    jvmti.add_capabilities(|wanted| {
        wanted.set_can_tag_objects(true);
        wanted.set_can_get_bytecodes(true);
        wanted.set_can_get_constant_pool(true);
        wanted.set_can_get_source_file_name(true);
        wanted.set_can_get_line_numbers(true);
        wanted.set_can_generate_garbage_collection_events(true);
        wanted.set_can_support_virtual_threads(jvmti.has_virtual_threads());
    })?;
    jvmti.enable(JVMTI_EVENT_GARBAGE_COLLECTION_START)?;
    jvmti.enable(JVMTI_EVENT_GARBAGE_COLLECTION_FINISH)
}
