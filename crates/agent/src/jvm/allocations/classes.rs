//! What the JVM knows of its classes. Nothing here initialises one.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr::null_mut;

use callreel_control::{Member, SourceFile};
use callreel_recorder::raw::lock;
use jvmti_bindings::sys::jni::jlong;
use jvmti_bindings::sys::jvmti::*;

use super::Heap;
use crate::jvm::jvmti::call;
use crate::jvm::{Jni, JvmMethod, Object};

impl Heap {
    /// From 1, and the same for the class's life. It does not keep the class from being unloaded.
    pub fn class_id(&self, class: Object<'_>) -> Option<u64> {
        let tag = || {
            let mut tag = 0;
            // SAFETY: the object is a live reference, and the JVM writes one integer.
            unsafe { call!(self.jvmti, GetTag, class.raw(), &mut tag) }.ok().map(|()| tag as u64)
        };
        if let id @ 1.. = tag()? {
            return Some(id);
        }
        let mut last_id = lock(&self.last_class_id);
        if tag()? == 0 {
            *last_id += 1;
            // SAFETY: the object is a live reference.
            unsafe { call!(self.jvmti, SetTag, class.raw(), *last_id as jlong) }.ok()?;
        }
        tag()
    }

    pub fn class_with_id<'a>(&self, jni: Jni<'a>, id: u64) -> Option<Object<'a>> {
        let tag = id as jlong;
        let mut count = 0;
        let mut classes = null_mut();
        // SAFETY: the JVM reads one tag, and returns an array of `count` local references.
        unsafe {
            call!(self.jvmti, GetObjectsWithTags, 1, &tag, &mut count, &mut classes, null_mut()).ok()?;
            self.jvmti.take_objects(jni, classes, count).pop()
        }
    }

    pub fn declaring_class<'a>(&self, jni: Jni<'a>, method: JvmMethod) -> Option<Object<'a>> {
        let mut class = null_mut();
        // SAFETY: the JVM checks the id, and on success has made a local reference.
        unsafe {
            call!(self.jvmti, GetMethodDeclaringClass, method.raw(), &mut class).ok().and_then(|()| jni.object(class))
        }
    }

    /// `interface` is one of the JDK's, in internal form.
    pub fn implements(&self, jni: Jni<'_>, class: Object<'_>, interface: &CStr) -> bool {
        jni.find_class(interface).is_some_and(|interface| self.jvmti.is_subtype(jni, class, interface))
    }

    pub fn is_linked(&self, class: Object<'_>) -> bool {
        self.jvmti
            .status(class)
            .is_some_and(|status| status & (JVMTI_CLASS_STATUS_PREPARED | JVMTI_CLASS_STATUS_ARRAY) != 0)
    }

    pub fn modifiers(&self, class: Object<'_>) -> u32 {
        let mut modifiers = 0;
        // SAFETY: the JVM checks that the reference is a class, and writes one integer.
        let _ = unsafe { call!(self.jvmti, GetClassModifiers, class.raw(), &mut modifiers) };
        modifiers as u32
    }

    pub fn source_file(&self, class: Object<'_>) -> Option<String> {
        let mut name = null_mut();
        // SAFETY: the JVM checks that the reference is a class, and on success has allocated the text for us.
        unsafe {
            call!(self.jvmti, GetSourceFileName, class.raw(), &mut name).ok().and_then(|()| self.jvmti.take_text(name))
        }
    }

    /// Whether one of the class's constants holds this text, as the name of a method that it calls does.
    pub fn mentions(&self, class: Object<'_>, text: &str) -> bool {
        self.constants(class).1.windows(text.len()).any(|window| window == text.as_bytes())
    }

    /// Their count, and their bytes as a class file has them.
    pub fn constants(&self, class: Object<'_>) -> (u16, Vec<u8>) {
        let mut count = 0;
        let mut length = 0;
        let mut bytes = null_mut();
        // SAFETY: the JVM returns an array of `length` bytes, or leaves it empty.
        unsafe {
            let _ = call!(self.jvmti, GetConstantPool, class.raw(), &mut count, &mut length, &mut bytes);
            (count as u16, self.jvmti.take_array(bytes, length))
        }
    }

    /// Each offset in its code at which a line begins, with that line.
    pub fn lines(&self, method: JvmMethod) -> Vec<(usize, u32)> {
        let mut count = 0;
        let mut rows = null_mut();
        // SAFETY: the JVM checks the id, and returns an array of `count` rows or leaves it empty.
        let rows = unsafe {
            let _ = call!(self.jvmti, GetLineNumberTable, method.raw(), &mut count, &mut rows);
            self.jvmti.take_array(rows, count)
        };
        rows.into_iter().map(|row| (row.start_location as usize, row.line_number as u32)).collect()
    }

    /// The loaded classes that were compiled from it.
    pub fn classes_of<'a>(&self, jni: Jni<'a>, source: &SourceFile) -> Vec<Object<'a>> {
        let is_in_package = |class| self.jvmti.class_name(class).is_some_and(|name| source.may_hold(&name));
        let mut classes = self.jvmti.loaded_classes(jni);
        classes.retain(|class| is_in_package(*class) && self.source_file(*class).as_ref() == Some(&source.name));
        classes
    }

    pub fn fields(&self, class: Object<'_>) -> Vec<Member> {
        let jvmti = self.jvmti;
        let class = class.raw();
        let mut count = 0;
        let mut fields = null_mut();
        // SAFETY: the JVM returns an array of `count` ids or leaves it empty, and on success has allocated the texts.
        unsafe {
            let _ = call!(jvmti, GetClassFields, class, &mut count, &mut fields);
            let describe = |field| {
                let mut name = null_mut();
                let mut descriptor = null_mut();
                let mut modifiers = 0;
                call!(jvmti, GetFieldModifiers, class, field, &mut modifiers).ok()?;
                call!(jvmti, GetFieldName, class, field, &mut name, &mut descriptor, null_mut()).ok()?;
                member(jvmti.take_text(name), jvmti.take_text(descriptor), modifiers)
            };
            jvmti.take_array(fields, count).into_iter().filter_map(describe).collect()
        }
    }

    pub fn methods(&self, class: Object<'_>) -> Vec<Member> {
        let jvmti = self.jvmti;
        let mut count = 0;
        let mut methods = null_mut();
        // SAFETY: the JVM returns an array of `count` ids or leaves it empty, and on success has allocated the texts.
        unsafe {
            let _ = call!(jvmti, GetClassMethods, class.raw(), &mut count, &mut methods);
            let describe = |method| {
                let mut name = null_mut();
                let mut descriptor = null_mut();
                let mut modifiers = 0;
                call!(jvmti, GetMethodModifiers, method, &mut modifiers).ok()?;
                call!(jvmti, GetMethodName, method, &mut name, &mut descriptor, null_mut()).ok()?;
                let lines: BTreeSet<_> = self.lines(JvmMethod::new(method)).into_iter().map(|(_, line)| line).collect();
                let member = member(jvmti.take_text(name), jvmti.take_text(descriptor), modifiers)?;
                Some(Member { lines: lines.into_iter().collect(), ..member })
            };
            jvmti.take_array(methods, count).into_iter().filter_map(describe).collect()
        }
    }
}

fn member(name: Option<String>, descriptor: Option<String>, modifiers: i32) -> Option<Member> {
    Some(Member { name: name?, descriptor: descriptor?, modifiers: modifiers as u32, lines: Vec::new() })
}
