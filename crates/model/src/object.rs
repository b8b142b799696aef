//! One object of a running JVM or of a heap dump, as far as it may be shown.

use serde::{Deserialize, Serialize};

use crate::secrets::{is_secret, key_field_of};

/// Of one collection or object, unless a page of them is asked for.
pub const MOST_ITEMS: usize = 20;
pub const MOST_ITEMS_OF_PAGE: usize = 100;
pub const MOST_TEXT_UNITS: usize = 256;

/// The loaders whose classes are never unloaded, beside the boot loader.
const PERMANENT_LOADERS: [&str; 5] = [
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "sun.misc.Launcher$AppClassLoader",
    "sun.misc.Launcher$ExtClassLoader",
    "dalvik.system.PathClassLoader",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    Null,
    Boolean(bool),
    Char(u16),
    Integer(i64),
    /// As text, since JSON has no NaN.
    Float(String),
    Redacted,
    Object(ObjectRef),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRef {
    /// From 1.
    pub id: u64,
    pub class_id: u64,
    pub class: String,
    pub kind: ObjectKind,
    /// Of a string, an array or a collection.
    pub length: Option<u64>,
    /// The start of a string, an enum's name, or the name of the class that it stands for.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ObjectKind {
    #[default]
    Plain,
    Text,
    List,
    Map,
    /// It stands for the class with this id, and its fields are the static ones.
    Class(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectDetails {
    pub object: ObjectRef,
    pub bytes: u64,
    /// Those of a subclass come first.
    pub fields: Vec<(String, Value)>,
    /// One page. Only those of a map have keys.
    pub items: Vec<(Option<Value>, Value)>,
}

/// A part of a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub offset: usize,
    pub count: usize,
}

/// One reference that a walk over a live heap has found. Objects are named by their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WalkedReference {
    /// Zero for a root.
    pub from: u32,
    pub to: u32,
    /// These two are the target's.
    pub class_id: u32,
    pub words: u32,
    /// An array's index, or one of the constants.
    pub place: u32,
}

impl Default for Page {
    fn default() -> Self {
        Self { offset: 0, count: MOST_ITEMS }
    }
}

impl Page {
    pub const NONE: Self = Self { offset: 0, count: 0 };

    pub fn within(self, length: usize) -> std::ops::Range<usize> {
        self.offset.min(length)..self.offset.saturating_add(self.count.min(MOST_ITEMS_OF_PAGE)).min(length)
    }
}

impl Value {
    pub fn of_float(number: impl Into<f64> + std::fmt::Debug) -> Self {
        Self::Float(format!("{number:?}").replace("inf", "Infinity"))
    }

    fn names_secret(&self) -> bool {
        matches!(self, Self::Object(ObjectRef { text: Some(text), .. }) if is_secret(text))
    }
}

impl ObjectDetails {
    /// Hides what fields and keys with the names of secrets hold, also in a map's own entries.
    pub fn redacted(mut self) -> Self {
        let keys = self.fields.iter().filter(|(_, key)| key.names_secret());
        let secret_keys: Vec<_> = keys.map(|(name, _)| name.clone()).collect();
        for (name, value) in &mut self.fields {
            if is_secret(name) || key_field_of(name).is_some_and(|key| secret_keys.iter().any(|name| name == key)) {
                *value = Value::Redacted;
            }
        }
        // Some maps keep each value after its key in one array.
        let may_alternate = self.object.class == "java.lang.Object[]";
        let mut follows_secret = false;
        for (key, value) in &mut self.items {
            let is_value = std::mem::replace(&mut follows_secret, may_alternate && value.names_secret());
            if is_value || key.as_ref().is_some_and(Value::names_secret) {
                *value = Value::Redacted;
            }
        }
        self
    }
}

impl WalkedReference {
    pub const BYTES: usize = 20;
    pub const WORD_BYTES: u64 = 8;
    pub const FIELD: u32 = u32::MAX;
    /// It does not keep its target alive.
    pub const WEAK: u32 = u32::MAX - 1;
    /// A root on a thread's stack.
    pub const LOCAL: u32 = u32::MAX - 2;

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let fields = [self.from, self.to, self.class_id, self.words, self.place];
        std::array::from_fn(|at| fields[at / 4].to_le_bytes()[at % 4])
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [from, to, class_id, words, place] =
            std::array::from_fn(|field| u32::from_le_bytes(bytes.as_chunks().0[field]));
        Self { from, to, class_id, words, place }
    }
}

/// By the name of the loader's class.
pub fn is_permanent_loader(class: &str) -> bool {
    PERMANENT_LOADERS.contains(&class)
}

/// Whether a field of `java.lang.ref.Reference` leaves its target to the collector.
pub fn is_weak_field(name: &str) -> bool {
    matches!(name, "referent" | "discovered")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Value {
        Value::Object(ObjectRef { text: Some(text.to_owned()), ..ObjectRef::default() })
    }

    #[test]
    fn a_value_under_a_secret_key_is_hidden_however_a_map_keeps_it() {
        for [key, value] in [["key", "value"], ["key", "val"], ["k", "v"], ["k0", "v0"]] {
            let entry = |name| ObjectDetails {
                fields: vec![(key.into(), text(name)), (value.into(), text("hunter2"))],
                ..ObjectDetails::default()
            };
            assert_eq!(entry("password").redacted().fields[1].1, Value::Redacted);
            assert_eq!(entry("colour").redacted().fields[1].1, text("hunter2"));
        }
        let table = ObjectDetails {
            object: ObjectRef { class: "java.lang.Object[]".into(), ..ObjectRef::default() },
            items: ["token", "hunter2", "colour", "red"].map(|item| (None, text(item))).into(),
            ..ObjectDetails::default()
        };
        let shown: Vec<_> = table.redacted().items.into_iter().map(|(_, item)| item).collect();
        assert_eq!(shown, [text("token"), Value::Redacted, text("colour"), text("red")]);
    }
}
