//! Classes that are loaded, linked or redefined.

use std::ffi::{CStr, c_char};

use callreel_model::utf8::decode_modified_utf8;
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jint, jobject, jthread};
use jvmti_bindings::sys::jvmti::jvmtiEnv;

use super::with_agent;
use crate::calls;
use crate::class_files::{self, ClassLoad};
use crate::jvm::{self, Jni};
use crate::retransform::{hot_patches, late_classes};

pub unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
    loader: jobject,
    name: *const c_char,
    _protection_domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if length <= 0 {
        return;
    }
    // SAFETY: the arguments are as JVMTI specifies for this event, and the new bytes come from its allocator.
    with_agent(|agent| unsafe {
        let jni = Jni::new(env);
        if !redefined.is_null() && agent.jvmti.java_version() < 17 {
            // Its `-Xcheck:jni` counts the references of whoever asked for the redefinition as ours.
            jni.expect_references(4_096);
        }
        let name = (!name.is_null()).then(|| decode_modified_utf8(CStr::from_ptr(name).to_bytes()));
        let bytes = std::slice::from_raw_parts(bytes, length as usize);
        let changed = class_files::on_load(
            agent,
            jni,
            ClassLoad { loader: jni.object(loader), name, bytes, redefined: jni.object(redefined) },
        )?;
        let changed_length = changed.len().try_into().ok()?;
        *new_bytes = agent.jvmti.copy_for_jvm(&changed)?;
        *new_length = changed_length;
        Some(())
    });
}

pub unsafe extern "system" fn linked(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread, class: jclass) {
    // SAFETY: the JVM passed the environment and the reference to this call.
    with_agent(|agent| unsafe { late_classes::on_link(agent, Jni::new(env), Jni::new(env).object(class)?) });
}

pub unsafe extern "system" fn last_class_file_load(
    jvmti: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
    loader: jobject,
    name: *const c_char,
    domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if !redefined.is_null() {
        // SAFETY: the arguments are those of this event.
        jvm::if_deferred(|| unsafe {
            class_file_load(jvmti, env, redefined, loader, name, domain, length, bytes, new_length, new_bytes);
        });
    }
}

pub unsafe extern "system" fn redefined(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jclass,
    _loader: jobject,
    _name: *const c_char,
    _protection_domain: jobject,
    length: jint,
    bytes: *const u8,
    new_length: *mut jint,
    new_bytes: *mut *mut u8,
) {
    if redefined.is_null() || length <= 0 {
        return;
    }
    // SAFETY: the arguments are as JVMTI specifies for this event, and the new bytes come from its allocator.
    with_agent(|agent| unsafe {
        let jni = Jni::new(env);
        let bytes = std::slice::from_raw_parts(bytes, length as usize);
        // Before JDK 17, `-Xcheck:jni` counts the references of whoever asked for the redefinition as ours.
        jni.expect_references(4_096);
        let changed = hot_patches::on_redefinition(agent.jvmti, jni, jni.object(redefined)?, bytes)?;
        *new_bytes = agent.jvmti.copy_for_jvm(&changed)?;
        *new_length = changed.len() as jint;
        Some(())
    });
}

pub unsafe extern "system" fn linked_while_sampling(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jthread, class: jclass) {
    with_agent(|agent| {
        // SAFETY: the JVM passed the environment and the class to this call.
        let (jni, class) = unsafe { (Jni::new(env), Jni::new(env).object(class)?) };
        calls::make_method_ids(agent.jvmti, jni, class);
        Some(())
    });
}

/// `AsyncGetCallTrace` refuses to work unless some agent takes this event.
pub extern "system" fn loaded(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jthread, _: jclass) {}
