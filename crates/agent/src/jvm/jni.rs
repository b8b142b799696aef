//! The JNI functions that the agent uses. None leaves an exception pending.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use jvmti_bindings::sys::jni::{JNIEnv, JNINativeInterface_, JNINativeMethod, jobject, jvalue};

/// The calling thread's JNI environment, for the length of one call from the JVM.
#[derive(Clone, Copy)]
pub struct Jni<'a> {
    pub env: *mut JNIEnv,
    call: PhantomData<&'a ()>,
}

/// A local reference that is not null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object<'a>(NonNull<c_void>, PhantomData<&'a ()>);

impl Object<'_> {
    pub(super) fn raw(self) -> jobject {
        self.0.as_ptr()
    }
}

/// A native method: its name, its descriptor, and its code.
pub type Native = (&'static CStr, &'static CStr, *mut c_void);

impl<'a> Jni<'a> {
    /// # Safety
    /// `env` is what the JVM passed to the call that is running on this thread.
    pub unsafe fn new(env: *mut JNIEnv) -> Self {
        Self { env, call: PhantomData }
    }

    /// # Safety
    /// `raw` is null or a reference that is valid for this call.
    pub unsafe fn object(self, raw: jobject) -> Option<Object<'a>> {
        NonNull::new(raw).map(|raw| Object(raw, PhantomData))
    }

    pub fn functions(self) -> *const JNINativeInterface_ {
        // SAFETY: an environment starts with the pointer to its function table.
        unsafe { *self.env }
    }

    /// Clears any pending exception, and returns whether there was none.
    pub fn succeeded(self) -> bool {
        // SAFETY: both functions are allowed with and without a pending exception.
        unsafe {
            let has_failed = ((*self.functions()).ExceptionCheck)(self.env) != 0;
            if has_failed {
                ((*self.functions()).ExceptionClear)(self.env);
            }
            !has_failed
        }
    }

    pub(super) fn find_class(self, name: &CStr) -> Option<Object<'a>> {
        // SAFETY: the name is terminated, and the result is a new local reference.
        let class = unsafe { self.object(((*self.functions()).FindClass)(self.env, name.as_ptr())) };
        if self.succeeded() { class } else { None }
    }

    pub fn define_boot_class(self, bytes: &[u8]) -> Option<Object<'a>> {
        let start = bytes.as_ptr().cast();
        let length = bytes.len().try_into().ok()?;
        // SAFETY: the JVM copies the bytes, and takes the name from them. The result is a new local reference.
        let class = unsafe {
            self.object(((*self.functions()).DefineClass)(self.env, ptr::null(), ptr::null_mut(), start, length))
        };
        if self.succeeded() { class } else { None }
    }

    /// Runs the class's static initialiser, which looking up one of its static methods does.
    pub fn initialise(self, class: Object<'_>, method: &CStr, descriptor: &CStr) -> bool {
        // SAFETY: the class is a live reference, and the texts are terminated.
        unsafe { ((*self.functions()).GetStaticMethodID)(self.env, class.raw(), method.as_ptr(), descriptor.as_ptr()) };
        self.succeeded()
    }

    /// Calls a static method that takes and returns nothing.
    pub fn call_static(self, class: Object<'_>, method: &CStr) -> bool {
        // SAFETY: the class is a live reference, the method id was just found, and its descriptor has no arguments.
        unsafe {
            let id = ((*self.functions()).GetStaticMethodID)(self.env, class.raw(), method.as_ptr(), c"()V".as_ptr());
            if self.succeeded() {
                ((*self.functions()).CallStaticVoidMethodA)(self.env, class.raw(), id, ptr::null());
                return self.succeeded();
            }
        }
        false
    }

    pub fn class_of(self, object: Object<'_>) -> Option<Object<'a>> {
        // SAFETY: the object is a live reference, and the result is a new local one.
        unsafe { self.object(((*self.functions()).GetObjectClass)(self.env, object.raw())) }
    }

    pub fn is_same(self, one: Object<'_>, other: Object<'_>) -> bool {
        // SAFETY: both are live references.
        unsafe { ((*self.functions()).IsSameObject)(self.env, one.raw(), other.raw()) != 0 }
    }

    /// Has the loader find a class by its name with dots, as the JVM would when code of that loader first names it.
    pub fn class_for_name(self, loader: Object<'_>, name: &CStr) -> Option<Object<'a>> {
        let class_class = self.class_of(self.class_of(loader)?)?.raw();
        let descriptor = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        // SAFETY: the texts are terminated, the arguments match the descriptor, and each exception is cleared before the
        // next call. The result is a new local reference.
        unsafe {
            let functions = &*self.functions();
            let id = (functions.GetStaticMethodID)(self.env, class_class, c"forName".as_ptr(), descriptor.as_ptr());
            let name = self.succeeded().then(|| (functions.NewStringUTF)(self.env, name.as_ptr()))?;
            let arguments = [jvalue { l: name }, jvalue { z: 0 }, jvalue { l: loader.raw() }];
            let class = self
                .succeeded()
                .then(|| (functions.CallStaticObjectMethodA)(self.env, class_class, id, arguments.as_ptr()))?;
            self.succeeded().then(|| self.object(class))?
        }
    }

    /// Frees the local references that `work` makes.
    pub fn with_frame<T>(self, work: impl FnOnce(Jni<'_>) -> T) -> T {
        // SAFETY: the frame is popped only if it was pushed, and the result cannot hold a reference that was made in it.
        unsafe {
            let is_pushed = ((*self.functions()).PushLocalFrame)(self.env, 16) == 0;
            let result = work(self);
            if is_pushed {
                ((*self.functions()).PopLocalFrame)(self.env, ptr::null_mut());
            }
            result
        }
    }

    /// Only `-Xcheck:jni` minds how many local references a call holds.
    pub fn expect_references(self, count: usize) {
        // SAFETY: any count is allowed.
        unsafe { ((*self.functions()).EnsureLocalCapacity)(self.env, count.min(1 << 16) as i32) };
        self.succeeded();
    }

    /// # Safety
    /// Each function has the signature that JNI gives to its descriptor.
    pub unsafe fn bind(self, class: Object<'_>, natives: &[Native]) -> bool {
        let method = |(name, descriptor, code): &Native| JNINativeMethod {
            name: name.as_ptr(),
            signature: descriptor.as_ptr(),
            fnPtr: *code,
        };
        let methods: Vec<_> = natives.iter().map(method).collect();
        // SAFETY: the table is as long as its count says, and the caller vouches for the functions.
        unsafe { ((*self.functions()).RegisterNatives)(self.env, class.raw(), methods.as_ptr(), methods.len() as i32) };
        self.succeeded()
    }
}
