//! What `serve --debug` asks of an agent. All that a connection has set ends with it.

use callreel_model::object::Value;
use serde::{Deserialize, Serialize};

use super::SourceFile;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DebugRequest {
    /// Fails unless the breakpoint is in place, or awaits its class.
    Add {
        id: u64,
        place: BreakAt,
    },
    Remove {
        id: u64,
    },
    PauseOn(ExceptionPause),
    Debuggable {
        package: String,
        is_on: bool,
    },
    /// Lets the thread go on if the pause with this number still holds it.
    Resume {
        pause: u64,
    },
    Status,
    Pause,
    Evaluate {
        scope: Scope,
        expression: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BreakAt {
    Line(SourceFile, u32),
    Entry(MethodName),
    /// With the id of a receiver or a lambda. Without a method, any call of it.
    Activation(u64, Option<MethodName>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MethodName {
    pub class: String,
    pub name: String,
    pub descriptor: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExceptionPause {
    #[default]
    None,
    Unhandled,
    All,
}

/// Where the first name of a path is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    Frame(usize),
    Object(u64),
    Class(u64),
    /// A path must begin with the name of a class.
    Anywhere,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugStatus {
    /// The number of the pause that holds a thread now. They count from 1.
    pub pause: Option<u64>,
    /// How many pauses the time limit has ended.
    pub expired: u64,
    /// Each breakpoint that is in place, by its id.
    pub resolved: Vec<(u64, Location)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub method: MethodName,
    pub source: String,
    /// Zero if the class has no line numbers.
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub number: u64,
    pub thread: String,
    /// Their ids.
    pub breakpoints: Vec<u64>,
    pub exception: Option<Value>,
    /// Innermost first, each with the id of its class.
    pub frames: Vec<(Location, u64)>,
    pub is_cut: bool,
    /// Of the innermost frame.
    pub variables: Vec<(String, Value)>,
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoValue {
    Expression(String),
    NotPaused,
    /// The object or class of its scope.
    Gone,
}
