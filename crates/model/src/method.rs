//! Methods and their ids.

/// A method's number in a trace file. Ours are small and dense; Android's are often addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodId(pub u64);

/// The names of one method.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Method {
    /// With dots, such as `com.acme.Order$Line`.
    pub class: String,
    pub name: String,
    /// A JVM descriptor, such as `(I)J`.
    pub signature: String,
    /// The source file's name; empty if unknown.
    pub source: String,
}
