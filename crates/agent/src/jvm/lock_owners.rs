//! Asks who holds the lock for which a thread waits. JVMTI would stop all threads for that, and the JDK's management
//! classes do not.

use jvmti_bindings::sys::jni::{jmethodID, jvalue};

use super::{Jni, Jvmti, Object, Objects};

pub struct LockOwners<'a> {
    bean: Object<'a>,
    get_thread_info: jmethodID,
}

pub struct LockOwner {
    pub lock_class: String,
    pub lock_hash: i32,
    pub tid: u64,
    pub name: String,
}

impl<'a> LockOwners<'a> {
    /// `None` in a JVM without the module `java.management`. The public factory would start much else, such as logging.
    pub fn find(jni: Jni<'a>) -> Option<Self> {
        let helper = jni.find_class(c"sun/management/ManagementFactoryHelper")?.raw();
        // SAFETY: the texts are terminated, each id is used only if it was found, and the call takes no arguments.
        unsafe {
            let functions = &*jni.functions();
            let descriptor = c"()Ljava/lang/management/ThreadMXBean;";
            let id = (functions.GetStaticMethodID)(jni.env, helper, c"getThreadMXBean".as_ptr(), descriptor.as_ptr());
            let bean =
                jni.succeeded().then(|| (functions.CallStaticObjectMethodA)(jni.env, helper, id, std::ptr::null()))?;
            let bean = jni.succeeded().then(|| jni.object(bean))??;
            let class = jni.class_of(bean)?.raw();
            let descriptor = c"(J)Ljava/lang/management/ThreadInfo;";
            let get_thread_info =
                (functions.GetMethodID)(jni.env, class, c"getThreadInfo".as_ptr(), descriptor.as_ptr());
            jni.succeeded().then_some(Self { bean, get_thread_info })
        }
    }

    /// `None` unless the platform thread with this id waits for a lock that has one.
    pub fn of_lock_awaited_by(&self, jvmti: Jvmti, jni: Jni<'_>, tid: u64) -> Option<LockOwner> {
        const MOST_UNITS: usize = 1 << 10;
        jni.with_frame(|jni| {
            let arguments = [jvalue { j: tid as i64 }];
            // SAFETY: the method is the bean's and takes one `long`. The result is null or a new local reference.
            let info = unsafe {
                let info = ((*jni.functions()).CallObjectMethodA)(
                    jni.env,
                    self.bean.raw(),
                    self.get_thread_info,
                    arguments.as_ptr(),
                );
                jni.succeeded().then(|| jni.object(info))??
            };
            let info = Objects { jvmti, jni }.instance(info)?;
            Some(LockOwner {
                tid: info.integer_at("lockOwnerId")?.try_into().ok()?,
                name: info.text_at("lockOwnerName", MOST_UNITS)?,
                lock_class: info.text_at("lock.className", MOST_UNITS)?,
                lock_hash: info.integer_at("lock.identityHashCode")? as i32,
            })
        })
    }
}
