//! What Java's names and access flags say.

use callreel_model::descriptor::{Type, primitive_code};
use callreel_model::packages;

pub const STATIC: u32 = 0x8;
pub const FINAL: u32 = 0x10;
pub const BRIDGE: u32 = 0x40;
pub const NATIVE: u32 = 0x100;
pub const INTERFACE: u32 = 0x200;
pub const ABSTRACT: u32 = 0x400;

/// No package has this name, because it is a keyword.
pub const DEFAULT_PACKAGE: &str = "default";

/// In the names of the classes that the JVM and Android's D8 make to stand for a lambda or a method reference.
const LAMBDA_CLASS_MARKS: [&str; 2] = ["$$Lambda", "$$ExternalSyntheticLambda"];

/// Each has its own list in a class, and its own word in ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Functions,
    /// The bodies of lambdas.
    Closures,
    /// The methods that forward the call of a method reference. A lambda is such a reference to its body.
    ImplicitClosures,
    /// Bridges and accessors.
    Dispatchers,
}

impl Group {
    pub const ALL: [Self; 4] = [Self::Functions, Self::Closures, Self::ImplicitClosures, Self::Dispatchers];

    /// A trace has no access flags, and without them a bridge looks like any other method.
    pub fn of(class: &str, method: &str, access: Option<u32>) -> Self {
        let is_accessor = method.strip_prefix("access$").is_some_and(|rest| !rest.is_empty());
        if host_of_lambda_class(class).is_some() && !method.starts_with('<') && method != "get$Lambda" {
            Self::ImplicitClosures
        } else if is_accessor || method.starts_with("-$$Nest$") || access.is_some_and(|flags| flags & BRIDGE != 0) {
            Self::Dispatchers
        } else if method.starts_with("lambda$") || method.contains("$lambda") || method.starts_with("$anonfun$") {
            Self::Closures
        } else {
            Self::Functions
        }
    }

    pub fn word(self) -> &'static str {
        ["functions", "closures", "implicit_closures", "dispatchers"][self as usize]
    }
}

/// The class in whose source the lambda or the method reference is written.
pub fn host_of_lambda_class(class: &str) -> Option<&str> {
    let host = LAMBDA_CLASS_MARKS.iter().find_map(|mark| Some(class.split_once(mark)?.0))?;
    // Older releases of D8 put the host last, after a dash.
    Some(if host.is_empty() || host.ends_with('-') { class } else { host })
}

/// The package and the rest.
pub fn split_package(class: &str) -> (&str, &str) {
    // A hidden class's name ends with a slash or a dot, and its address.
    let end = class.find('/').or(class.find(".0x")).unwrap_or(class.len());
    match class[..end].rfind('.') {
        Some(dot) => (&class[..dot], &class[dot + 1..]),
        None if primitive_code(class.trim_end_matches("[]")).is_some() => ("java.lang", class),
        None => (DEFAULT_PACKAGE, class),
    }
}

/// Where a class is likely to be written, if nothing says.
pub fn usual_source(class: &str) -> String {
    let (_, name) = split_package(class);
    format!("{}.java", name.split(['$', '[', '/']).find(|part| !part.is_empty()).unwrap_or(name))
}

pub fn is_platform(class: &str) -> bool {
    packages::is_platform(class) || split_package(class).0 == "java.lang"
}

/// The types in a field's or a method's descriptor, as in source code, up to the first that is malformed.
pub fn types(descriptor: &str) -> Vec<String> {
    let mut rest = descriptor;
    let next = || {
        let (first, after) = Type::split_first(rest.trim_start_matches(['(', ')']))?;
        rest = after;
        Some(first.source_name())
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_are_found_in_every_kind_of_class_name() {
        let names = ["a.b.C$D", "a.C$$Lambda/0x01", "a.C$$Lambda.0x01", "a.C[]", "int[][]", "C", ""];
        assert_eq!(names.map(|name| split_package(name).0), ["a.b", "a", "a", "a", "java.lang", "default", "default"]);
        assert_eq!(names.map(usual_source)[..4], ["C.java"; 4]);
    }

    #[test]
    fn descriptors_give_their_types_until_they_go_wrong() {
        assert_eq!(types("(I[[La/B$C;)V"), ["int", "a.B$C[][]", "void"]);
        assert_eq!(types("(JéI)V"), ["long"]);
        assert_eq!(types("Lunfinished"), [""; 0]);
    }
}
