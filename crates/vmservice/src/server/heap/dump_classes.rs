//! A dump's classes, as a live JVM would describe them.

use callreel_control::{ClassDetails, LoadedClass, Member};
use callreel_heap::{Dump, Field};

use crate::server::objects::names::STATIC;

pub fn loaded_classes(dump: &Dump) -> impl Iterator<Item = LoadedClass> {
    (0..dump.classes.len()).map(|number| loaded_class(dump, number))
}

fn loaded_class(dump: &Dump, number: usize) -> LoadedClass {
    LoadedClass { id: number as u64 + 1, name: dump.census.class_names[number].clone(), is_traced: false }
}

/// A dump has neither methods nor interfaces, and of the modifiers only `static`.
pub fn describe(dump: &Dump, id: u64) -> ClassDetails {
    let number = id as usize - 1;
    let class = &dump.classes[number];
    let member = |field: &Field, modifiers| Member {
        name: field.name.to_string(),
        descriptor: field.descriptor().into(),
        modifiers,
        lines: Vec::new(),
    };
    let statics = class.statics.iter().filter(|(field, _)| !field.is_made_up()).map(|(field, _)| member(field, STATIC));
    ClassDetails {
        class: loaded_class(dump, number),
        superclass: class.superclass.map(|superclass| loaded_class(dump, superclass as usize)),
        is_linked: true,
        fields: statics.chain(class.fields.iter().map(|field| member(field, 0))).collect(),
        ..ClassDetails::default()
    }
}
