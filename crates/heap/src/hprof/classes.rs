//! A dump's classes, and where their objects keep references.

use std::sync::Arc;

use callreel_model::descriptor::primitive_name;
use callreel_model::object::is_weak_field;

use super::records::Type;

/// No real class has as many superclasses.
pub const MOST_DEPTH: usize = 1_000;

#[derive(Default)]
pub struct Class {
    /// Its number among the objects. `None` if the dump only mentions it.
    pub object: Option<u32>,
    pub superclass: Option<u32>,
    /// Its own.
    pub fields: Vec<Field>,
    /// With their bits.
    pub statics: Vec<(Field, u64)>,
    /// Nothing can unload it, so it counts as a root.
    pub(crate) is_permanent: bool,
    pub(crate) loader: u64,
    pub(crate) declared_bytes: u32,
    /// With those that it inherits. Only for a class that has objects.
    pub(crate) references: Vec<Slot>,
    /// Where a `Finalizer` has the field that is set once its referent waits for `finalize`, and so cannot be freed.
    pub(crate) next_of_finalizer: Option<u32>,
}

#[derive(Clone)]
pub struct Field {
    pub name: Arc<str>,
    pub(crate) kind: Type,
}

/// A field among the bytes of an object's record.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u32,
    pub class: u32,
    pub field: u16,
    pub is_weak: bool,
}

impl Field {
    /// A dump does not say of which class a reference is declared.
    pub fn descriptor(&self) -> &'static str {
        ["Ljava/lang/Object;", "", "Z", "C", "F", "D", "B", "S", "I", "J"][self.kind as usize - 2]
    }

    /// HotSpot and Android both show some of a class's own data as static fields.
    pub fn is_made_up(&self) -> bool {
        self.name.starts_with('<') || self.name.starts_with("$class")
    }
}

/// The class and its superclasses.
pub fn lineage(classes: &[Class], class: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(class), |class| classes[*class as usize].superclass).take(MOST_DEPTH)
}

/// In the order of an object's record.
pub fn slots<'a>(
    classes: &'a [Class],
    names: &'a [String],
    class: u32,
    id_bytes: usize,
) -> impl Iterator<Item = (Slot, &'a Field)> {
    let mut end = 0_u32;
    let own = |class: u32| {
        classes[class as usize].fields.iter().enumerate().map(move |(position, field)| (class, position, field))
    };
    lineage(classes, class).flat_map(own).map(move |(class, position, field)| {
        let offset = end;
        end = end.saturating_add(field.kind.bytes(id_bytes) as u32);
        let is_weak = is_weak_field(&field.name) && names[class as usize] == "java.lang.ref.Reference";
        (Slot { offset, class, field: position as u16, is_weak }, field)
    })
}

/// From HotSpot's `[Ljava/lang/String;`. A hidden class loses its address, which differs from run to run.
pub fn source_name(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = match element.strip_prefix('L').and_then(|class| class.strip_suffix(';')) {
        Some(class) if dimensions > 0 => class,
        _ => primitive_name(element).filter(|_| dimensions > 0).unwrap_or(element),
    };
    let stem = element.split_once("+0x").or(element.split_once("/0x")).map_or(element, |(stem, _)| stem);
    stem.replace('/', ".") + &"[]".repeat(dimensions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_source_code() {
        let names = ["[[La/B$C;", "[B", "B", "a/B$$Lambda+0x7f01", "byte[]", "a.B"];
        assert_eq!(names.map(source_name), ["a.B$C[][]", "byte[]", "B", "a.B$$Lambda", "byte[]", "a.B"]);
    }
}
