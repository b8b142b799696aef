//! Reads a `java.lang.Thread` through its fields, which runs no Java code and is safe even while threads are switched.

use std::marker::PhantomData;

use jvmti_bindings::sys::jni::{jfieldID, jobject};

use super::{Jni, Jvmti, Object};

/// The right to use the recorder of the Java thread that is running here. Each call from the JVM makes at most one at
/// a time, and it cannot leave its thread.
pub struct CurrentThread(u64, PhantomData<*mut ()>);

impl CurrentThread {
    /// # Safety
    /// `tid` is that of the Java thread which is running here.
    #[inline]
    pub unsafe fn new(tid: i64) -> Self {
        Self(tid as u64, PhantomData)
    }

    #[inline]
    pub fn tid(&self) -> u64 {
        self.0
    }
}

pub struct ThreadFields {
    tid: jfieldID,
    name: jfieldID,
}

// SAFETY: field ids of a class that is never unloaded are valid on every thread.
unsafe impl Send for ThreadFields {}
// SAFETY: as above.
unsafe impl Sync for ThreadFields {}

impl ThreadFields {
    pub fn find(jni: Jni<'_>) -> Option<Self> {
        let class = jni.find_class(c"java/lang/Thread")?;
        let [tid, name] = [(c"tid", c"J"), (c"name", c"Ljava/lang/String;")].map(|(name, descriptor)| {
            // SAFETY: the class is a live reference, and the texts are terminated.
            let id =
                unsafe { ((*jni.functions()).GetFieldID)(jni.env, class.raw(), name.as_ptr(), descriptor.as_ptr()) };
            jni.succeeded().then_some(id)
        });
        Some(Self { tid: tid?, name: name? })
    }

    /// # Safety
    /// `thread` is null or a live reference to the Java thread that is running here.
    pub unsafe fn current(&self, jni: Jni<'_>, thread: jobject) -> Option<CurrentThread> {
        // SAFETY: both by the caller's promise.
        unsafe { Some(CurrentThread::new(self.tid(jni, jni.object(thread)?) as i64)) }
    }

    /// The thread that is running here, provided that it has this id. JVMTI and Java differ while threads are switched.
    pub fn current_object<'a>(&self, jvmti: Jvmti, jni: Jni<'a>, tid: u64) -> Option<Object<'a>> {
        // SAFETY: JVMTI gives a new local reference, or null.
        unsafe { jni.object(jvmti.current_thread()) }.filter(|thread| self.tid(jni, *thread) == tid)
    }

    /// `thread` must be a `Thread`, as all are that JVMTI and the probe class pass.
    pub fn tid(&self, jni: Jni<'_>, thread: Object<'_>) -> u64 {
        // SAFETY: the object is a live thread, and the field is a `long` of that class.
        unsafe { ((*jni.functions()).GetLongField)(jni.env, thread.raw(), self.tid) as u64 }
    }

    /// A thread without a name, as virtual ones are by default, is called by its id.
    pub fn name(&self, jni: Jni<'_>, thread: Object<'_>) -> String {
        let mut units = Vec::new();
        // SAFETY: the object is a live thread and the field a `String`, whose length is the size of the buffer.
        unsafe {
            let name = ((*jni.functions()).GetObjectField)(jni.env, thread.raw(), self.name);
            if !name.is_null() {
                let length = ((*jni.functions()).GetStringLength)(jni.env, name);
                units.resize(length as usize, 0);
                ((*jni.functions()).GetStringRegion)(jni.env, name, 0, length, units.as_mut_ptr());
                jni.succeeded();
                ((*jni.functions()).DeleteLocalRef)(jni.env, name);
            }
        }
        if units.is_empty() { format!("#{}", self.tid(jni, thread)) } else { String::from_utf16_lossy(&units) }
    }
}
