//! The JVMTI functions that the agent uses.

use std::ffi::{CStr, c_char};
use std::ptr;

use callreel_model::utf8::decode_modified_utf8;
use jvmti_bindings::sys::jni::{JavaVM, jint, jobject};
use jvmti_bindings::sys::jvmti::*;

use super::{Callbacks, Environment, Jni, Object};
use crate::error::{Refused, Result};

/// Calls a function of the environment's table. Must be used where `unsafe` is allowed.
macro_rules! call {
    ($jvmti:expr, $function:ident $(, $argument:expr)* $(,)?) => {
        match (*(*$jvmti.env).functions).$function.map(|function| function($jvmti.env $(, $argument)*)) {
            Some(JVMTI_ERROR_NONE) => Ok(()),
            error => Err($crate::error::Refused { function: stringify!($function), error }),
        }
    };
}
pub(super) use call;

#[derive(Clone, Copy)]
pub struct Jvmti {
    pub vm: *mut JavaVM,
    pub(super) env: *mut jvmtiEnv,
    pub(super) callbacks: &'static Callbacks,
    java_version: u32,
}

// SAFETY: one JVMTI environment serves all threads for the JVM's life.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

impl Jvmti {
    /// # Safety
    /// `vm` is what the JVM passed to the agent's entry point.
    pub unsafe fn new(vm: *mut JavaVM, callbacks: &'static Callbacks) -> Option<Self> {
        let mut env = ptr::null_mut();
        let mut version = 0;
        // SAFETY: each call writes one value, and the environment is used only if the JVM gave one.
        unsafe {
            if ((**vm).GetEnv)(vm, &mut env, JVMTI_VERSION_1_2) != 0 {
                return None;
            }
            let jvmti = Self { vm, env: env.cast(), callbacks, java_version: 0 };
            call!(jvmti, GetVersionNumber, &mut version).ok()?;
            // JVMTI's version has been Java's since 9, and was 1.2 before.
            let major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
            Some(Self { java_version: major.max(8) as u32, ..jvmti })
        }
    }

    /// Another environment, with its callbacks but no capabilities or events yet. Keep it, or dispose of it.
    pub(super) fn new_environment(self, purpose: Environment) -> Result<Self> {
        // SAFETY: the JVM passed `vm` to the agent's entry point.
        let jvmti = unsafe { Self::new(self.vm, self.callbacks) }.ok_or("the JVM refused another JVMTI environment")?;
        jvmti.set_callbacks(purpose)?;
        Ok(jvmti)
    }

    pub fn java_version(self) -> u32 {
        self.java_version
    }

    pub(super) fn has_virtual_threads(self) -> bool {
        self.java_version >= 21
    }

    pub(super) fn add_capabilities(self, choose: impl FnOnce(&mut jvmtiCapabilities)) -> Result<(), Refused> {
        let mut capabilities = jvmtiCapabilities::default();
        choose(&mut capabilities);
        // SAFETY: the JVM only reads the structure.
        unsafe { call!(self, AddCapabilities, &capabilities) }
    }

    pub(super) fn set_callbacks(self, purpose: Environment) -> Result<(), Refused> {
        let callbacks = (self.callbacks.of)(purpose);
        // SAFETY: the JVM copies no more than the size given, and no more than it knows.
        unsafe { call!(self, SetEventCallbacks, &callbacks, size_of_val(&callbacks) as jint) }
    }

    pub(super) fn enable(self, event: jvmtiEvent) -> Result<(), Refused> {
        self.switch(event, true)
    }

    pub(super) fn switch(self, event: jvmtiEvent, is_on: bool) -> Result<(), Refused> {
        let mode = if is_on { JVMTI_ENABLE } else { JVMTI_DISABLE };
        // SAFETY: a null thread stands for all threads.
        unsafe { call!(self, SetEventNotificationMode, mode, event, ptr::null_mut()) }
    }

    /// Enables one of HotSpot's own events, or with no callback disables it.
    ///
    /// # Safety
    /// The callback takes that event's parameters.
    pub(super) unsafe fn switch_extension(
        self,
        id: &str,
        callback: Option<jvmtiExtensionEvent>,
    ) -> Result<(), Refused> {
        let mut count = 0;
        let mut events = ptr::null_mut();
        let mut index = None;
        // SAFETY: the JVM returns an array of `count` events. Each part is freed once, after its last use.
        unsafe {
            call!(self, GetExtensionEvents, &mut count, &mut events)?;
            for event in self.take_array(events, count) {
                if self.take_text(event.id).is_some_and(|found| found == id) {
                    index = Some(event.extension_event_index);
                }
                self.take_text(event.short_description);
                self.take_array(event.params, event.param_count).iter().for_each(|param| self.free(param.name));
            }
            let index = index.ok_or(Refused { function: "the events of virtual threads", error: None })?;
            call!(self, SetExtensionEventCallback, index, callback)?;
            self.switch(index as jvmtiEvent, callback.is_some())
        }
    }

    pub fn property(self, name: &CStr) -> Option<String> {
        let mut value = ptr::null_mut();
        // SAFETY: the name is terminated, and on success the JVM has allocated the value for us.
        unsafe { call!(self, GetSystemProperty, name.as_ptr(), &mut value).ok().and_then(|()| self.take_text(value)) }
    }

    pub fn loaded_classes<'a>(self, jni: Jni<'a>) -> Vec<Object<'a>> {
        let mut count = 0;
        let mut classes = ptr::null_mut();
        // SAFETY: the JVM returns an array of `count` local references, or leaves it empty.
        unsafe {
            let _ = call!(self, GetLoadedClasses, &mut count, &mut classes);
            self.take_objects(jni, classes, count)
        }
    }

    pub fn platform_threads<'a>(self, jni: Jni<'a>) -> Vec<Object<'a>> {
        let mut count = 0;
        let mut threads = ptr::null_mut();
        // SAFETY: the JVM returns an array of `count` local references, or leaves it empty.
        unsafe {
            let _ = call!(self, GetAllThreads, &mut count, &mut threads);
            self.take_objects(jni, threads, count)
        }
    }

    /// A local reference, or null once the JVM has ended.
    pub fn current_thread(self) -> jobject {
        let mut thread = ptr::null_mut();
        // SAFETY: the call writes one reference.
        let _ = unsafe { call!(self, GetCurrentThread, &mut thread) };
        thread
    }

    /// With dots. `None` for arrays, primitives and hidden classes.
    pub fn class_name(self, class: Object<'_>) -> Option<String> {
        self.any_class_name(class).filter(|(_, is_hidden)| !is_hidden).map(|(name, _)| name)
    }

    /// With dots, and whether the class is hidden. `None` for arrays and primitives.
    pub(super) fn any_class_name(self, class: Object<'_>) -> Option<(String, bool)> {
        let mut signature = ptr::null_mut();
        // SAFETY: the JVM checks that the reference is a class, and on success has allocated the text for us.
        let signature = unsafe {
            call!(self, GetClassSignature, class.raw(), &mut signature, ptr::null_mut()).ok()?;
            self.take_text(signature)?
        };
        let name = signature.strip_prefix('L')?.strip_suffix(';')?;
        // A hidden class has a suffix after a dot, or before JDK 15 after a slash.
        let is_suffix =
            |(_, last): &(&str, &str)| last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        let stem = name.split_once('.').or(name.rsplit_once('/').filter(is_suffix)).map(|(stem, _)| stem);
        Some((stem.unwrap_or(name).replace('/', "."), stem.is_some()))
    }

    /// The JVM makes an id for each method that it lists. Returns how many there are.
    pub fn make_method_ids(self, class: Object<'_>) -> usize {
        let mut count = 0;
        let mut methods = ptr::null_mut();
        // SAFETY: the JVM refuses a class that is not prepared, and otherwise allocates the array for us.
        unsafe {
            if call!(self, GetClassMethods, class.raw(), &mut count, &mut methods).is_ok() {
                self.free(methods);
            }
        }
        count as usize
    }

    pub fn hash_code(self, object: Object<'_>) -> i32 {
        let mut hash = 0;
        // SAFETY: the object is a live reference, and the JVM writes one integer.
        let _ = unsafe { call!(self, GetObjectHashCode, object.raw(), &mut hash) };
        hash
    }

    /// `None` stands for the boot loader.
    pub fn loader_of<'a>(self, jni: Jni<'a>, class: Object<'_>) -> Option<Object<'a>> {
        let mut loader = ptr::null_mut();
        // SAFETY: the JVM checks that the reference is a class, and writes a new local reference or null.
        unsafe { call!(self, GetClassLoader, class.raw(), &mut loader).ok().and_then(|()| jni.object(loader)) }
    }

    pub fn is_modifiable(self, class: Object<'_>) -> bool {
        let mut answer = 0;
        // SAFETY: the JVM checks that the reference is a class, and writes one boolean.
        unsafe { call!(self, IsModifiableClass, class.raw(), &mut answer) }.is_ok_and(|()| answer != 0)
    }

    pub fn retransform(self, classes: &[Object<'_>]) -> Result<(), Refused> {
        // SAFETY: an `Object` has the layout of a reference, and the JVM checks that each is a class.
        unsafe { call!(self, RetransformClasses, classes.len() as jint, classes.as_ptr().cast()) }
    }

    /// A copy that the JVM will free.
    pub fn copy_for_jvm(self, bytes: &[u8]) -> Option<*mut u8> {
        let mut copy = ptr::null_mut();
        // SAFETY: on success the new memory has room for the bytes.
        unsafe {
            call!(self, Allocate, bytes.len() as i64, &mut copy).ok()?;
            ptr::copy_nonoverlapping(bytes.as_ptr(), copy, bytes.len());
        }
        Some(copy)
    }

    /// A copy of the JNI function table, as long as this JVM's, to be given to [`Jvmti::free`].
    pub(super) fn copy_jni_functions(self) -> Option<*mut jvmti_bindings::sys::jni::JNINativeInterface_> {
        let mut table = ptr::null_mut();
        // SAFETY: the call writes one pointer.
        unsafe { call!(self, GetJNIFunctionTable, &mut table) }.ok().map(|()| table)
    }

    /// # Safety
    /// JVMTI allocated `memory`, or it is null, and it is not used again.
    pub(super) unsafe fn free<T>(self, memory: *mut T) {
        // SAFETY: by the caller's promise.
        let _ = unsafe { call!(self, Deallocate, memory.cast()) };
    }

    /// # Safety
    /// As for `free`, and the text is terminated.
    pub(super) unsafe fn take_text(self, text: *mut c_char) -> Option<String> {
        // SAFETY: by the caller's promise.
        unsafe {
            let copy = (!text.is_null()).then(|| decode_modified_utf8(CStr::from_ptr(text).to_bytes()));
            self.free(text);
            copy
        }
    }

    /// # Safety
    /// As for `free`, and the array holds `count` items.
    pub(super) unsafe fn take_array<T: Copy>(self, items: *mut T, count: jint) -> Vec<T> {
        // SAFETY: by the caller's promise.
        unsafe {
            let copy = (0..count as usize).map(|index| items.add(index).read()).collect();
            self.free(items);
            copy
        }
    }

    /// # Safety
    /// As for `take_array`, and the items are local references of this call.
    pub(super) unsafe fn take_objects<'a>(self, jni: Jni<'a>, objects: *mut jobject, count: jint) -> Vec<Object<'a>> {
        // Each may bring its loader and that loader's class.
        jni.expect_references(3 * count as usize);
        // SAFETY: by the caller's promise.
        unsafe { self.take_array(objects, count).into_iter().filter_map(|object| jni.object(object)).collect() }
    }
}
