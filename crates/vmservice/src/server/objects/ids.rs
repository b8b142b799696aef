//! Ids as text, both ways.

use super::catalog::{Catalog, ClassKey, FunctionKey, LibraryKey, ScriptKey};
use super::names::Group;

/// A JVM is one isolate in one group, since its threads share a heap.
pub const ISOLATE: &str = "isolates/1";
pub const GROUP: &str = "isolateGroups/1";

/// Whether `id` is `only`, or `None` if it is not even an id of that kind.
pub fn is_only(id: &str, only: &str) -> Option<bool> {
    let (kind, number) = id.split_once('/')?;
    (only.split('/').next() == Some(kind) && number.parse::<i128>().is_ok()).then_some(id == only)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Id {
    Library(LibraryKey),
    Script(ScriptKey),
    Class(ClassKey),
    Type(ClassKey),
    Field(ClassKey, usize),
    Function(FunctionKey),
    /// Without a time, it stands for the latest code at that address.
    Code {
        loaded_ns: Option<u64>,
        address: u64,
    },
    Primitive(Primitive),
    Object(u64),
    Breakpoint(u64),
    /// The list of a class's instances.
    Instances(ClassKey),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    Null,
    Boolean(bool),
    Char(u16),
    Integer(i64),
    Float(f64),
}

impl ClassKey {
    /// Dart has no class 0.
    pub fn number(self) -> usize {
        self.0 + 1
    }
}

impl Id {
    /// `None` if it is malformed or the catalog lacks it. Code is not in the catalog, and so is not checked.
    pub fn parse(text: &str, catalog: &Catalog) -> Option<Self> {
        let index = |text: &str, length: usize| usize::try_from(number(text, 10)?).ok().filter(|index| *index < length);
        let library = |text| index(text, catalog.libraries().len()).map(LibraryKey);
        let class = |text| index(text, catalog.classes().len() + 1)?.checked_sub(1).map(ClassKey);
        Some(match text.split('/').collect::<Vec<_>>()[..] {
            ["libraries", key] => Self::Library(library(key)?),
            ["libraries", owner, "scripts", key] => {
                let script = ScriptKey(index(key, catalog.scripts().len())?);
                (catalog[script].library == library(owner)?).then_some(Self::Script(script))?
            }
            ["classes", key] => Self::Class(class(key)?),
            ["classes", key, "types", "0"] => Self::Type(class(key)?),
            ["classes", key, "fields", field] => {
                Self::Field(class(key)?, index(field, catalog[class(key)?].fields().len())?)
            }
            ["classes", key, word, function] => {
                let group = Group::ALL.into_iter().find(|group| group.word() == word)?;
                let functions = &catalog[class(key)?].functions[group as usize];
                Self::Function(functions[index(function, functions.len())?])
            }
            ["code", place] => match place.split_once('-') {
                Some((time, address)) => {
                    Self::Code { loaded_ns: Some(number(time, 16)?), address: number(address, 16)? }
                }
                None => Self::Code { loaded_ns: None, address: number(place, 16)? },
            },
            ["breakpoints", key] => Self::Breakpoint(number(key, 10)?),
            ["objects", "null"] => Self::Primitive(Primitive::Null),
            ["objects", key, ..] => match key.split_once('-') {
                Some(("bool", flag)) => Self::Primitive(Primitive::Boolean(flag.parse().ok()?)),
                Some(("char", unit)) => Self::Primitive(Primitive::Char(unit.parse().ok()?)),
                Some(("int", number)) => Self::Primitive(Primitive::Integer(number.parse().ok()?)),
                Some(("double", number)) => Self::Primitive(Primitive::Float(number.parse().ok()?)),
                Some(("instances", key)) => Self::Instances(class(key)?),
                _ => Self::Object(number(key, 10)?),
            },
            _ => return None,
        })
    }

    pub fn text(self, catalog: &Catalog) -> String {
        match self {
            Self::Library(library) => format!("libraries/{}", library.0),
            Self::Script(script) => format!("libraries/{}/scripts/{}", catalog[script].library.0, script.0),
            Self::Class(class) => format!("classes/{}", class.number()),
            Self::Type(class) => format!("classes/{}/types/0", class.number()),
            Self::Field(class, index) => format!("classes/{}/fields/{index}", class.number()),
            Self::Function(function) => {
                let function = &catalog[function];
                format!("classes/{}/{}/{}", function.owner.number(), function.group.word(), function.index)
            }
            Self::Code { loaded_ns: Some(ns), address } => format!("code/{ns:x}-{address:x}"),
            Self::Code { loaded_ns: None, address } => format!("code/{address:x}"),
            Self::Primitive(Primitive::Null) => "objects/null".into(),
            Self::Primitive(Primitive::Boolean(flag)) => format!("objects/bool-{flag}"),
            Self::Primitive(Primitive::Char(unit)) => format!("objects/char-{unit}"),
            Self::Primitive(Primitive::Integer(number)) => format!("objects/int-{number}"),
            Self::Primitive(Primitive::Float(number)) => format!("objects/double-{number:?}"),
            Self::Breakpoint(id) => format!("breakpoints/{id}"),
            Self::Object(id) => format!("objects/{id}"),
            Self::Instances(class) => format!("objects/instances-{}", class.number()),
        }
    }
}

/// Digits alone: Rust would also take a sign.
fn number(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix).ok().filter(|_| !text.starts_with('+'))
}
