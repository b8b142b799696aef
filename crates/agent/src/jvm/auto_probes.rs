//! The probe class of `--mode auto`: the array and the fields through which the agent steers it.

use std::ffi::CStr;

use jvmti_bindings::sys::jni::{jfieldID, jlong, jobject};

use super::{Jni, Object};

/// As in the probe class.
const PAGE_METHODS: u32 = 1 << 10;

pub struct AutoProbes {
    class: jobject,
    counters: jobject,
    /// From Java 19 on, the field of `Thread` with the object that has `mark`.
    holder: Option<jfieldID>,
    /// The stack size that a thread asked for, in whose place the probes expect its table.
    mark: jfieldID,
}

// SAFETY: global references and the ids of boot classes' fields are valid on every thread, and are never deleted.
unsafe impl Send for AutoProbes {}
// SAFETY: as above.
unsafe impl Sync for AutoProbes {}

impl AutoProbes {
    /// `class` must be the probe class, newly defined.
    pub fn find(jni: Jni<'_>, class: Object<'_>) -> Option<Self> {
        let field = |class: &CStr, name: &CStr, descriptor: &CStr| {
            let class = jni.find_class(class)?;
            // SAFETY: the class is a live reference, and the texts are terminated.
            let id =
                unsafe { ((*jni.functions()).GetFieldID)(jni.env, class.raw(), name.as_ptr(), descriptor.as_ptr()) };
            jni.succeeded().then_some(id)
        };
        let holder = field(c"java/lang/Thread", c"holder", c"Ljava/lang/Thread$FieldHolder;");
        let mark = field(holder.map_or(c"java/lang/Thread", |_| c"java/lang/Thread$FieldHolder"), c"stackSize", c"J")?;
        // SAFETY: the class is a live reference, the texts are terminated, and the id was just found in it.
        let [class, counters] = unsafe {
            let id = ((*jni.functions()).GetStaticFieldID)(jni.env, class.raw(), c"COUNTERS".as_ptr(), c"[[C".as_ptr());
            let counters =
                jni.succeeded().then(|| ((*jni.functions()).GetStaticObjectField)(jni.env, class.raw(), id))?;
            [class.raw(), counters].map(|local| ((*jni.functions()).NewGlobalRef)(jni.env, local))
        };
        (!counters.is_null()).then_some(Self { class, counters, holder, mark })
    }

    /// The calling thread must have its table.
    pub fn rehearse(&self, jni: Jni<'_>) {
        // SAFETY: the reference is null or global.
        if let Some(class) = unsafe { jni.object(self.class) } {
            jni.call_static(class, c"rehearse");
        }
    }

    /// Zero has the method traced, except by code that is compiled already. Returns false if the heap is full.
    ///
    /// One thread at a time may call this.
    pub fn set_counter(&self, jni: Jni<'_>, method: u32, counter: u16) -> bool {
        let page_index = (method / PAGE_METHODS) as i32;
        let index = (method % PAGE_METHODS) as i32;
        // SAFETY: `counters` is an array of arrays of `char`. The JVM checks the indices, and each exception is
        // cleared before the next call.
        jni.with_frame(|jni| unsafe {
            let functions = &*jni.functions();
            let mut page = (functions.GetObjectArrayElement)(jni.env, self.counters, page_index);
            if jni.succeeded() && page.is_null() {
                page = (functions.NewCharArray)(jni.env, PAGE_METHODS as i32);
                if jni.succeeded() {
                    (functions.SetObjectArrayElement)(jni.env, self.counters, page_index, page);
                }
            }
            if !jni.succeeded() || page.is_null() {
                return false;
            }
            (functions.SetCharArrayRegion)(jni.env, page, index, 1, &counter);
            jni.succeeded()
        })
    }

    /// `thread` is a `Thread` that has started. Its table must stay valid until it is set to `None`.
    pub fn set_table(&self, jni: Jni<'_>, thread: Object<'_>, address: Option<usize>) {
        // SAFETY: each field is one of the object's class, and of the type that is asked for.
        jni.with_frame(|jni| unsafe {
            let functions = &*jni.functions();
            let holder = self.holder.map_or(thread.raw(), |id| (functions.GetObjectField)(jni.env, thread.raw(), id));
            if !holder.is_null() {
                (functions.SetLongField)(jni.env, holder, self.mark, address.unwrap_or(0) as jlong);
            }
        });
    }
}
