//! The ways in which a request fails, and the protocol's code for each.

use callreel_source::SourceError;
use serde_json::{Value, json};

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug)]
pub(super) enum Fault {
    NotJson(String),
    NotARequest(String),
    NoSuchMethod(String),
    MissingParameter(&'static str),
    BadParameter(&'static str, String),
    ParametersNotNamed,
    /// The protocol answers this with a result, not an error: a sentinel of this kind.
    Gone(&'static str),
    Disabled(&'static str),
    CannotAddBreakpoint(String),
    MustBePaused,
    CannotResume(&'static str),
    BadExpression(String),
    AlreadyListening,
    NotListening,
    Internal(String),
}

impl From<super::jvm::JvmError> for Fault {
    fn from(error: super::jvm::JvmError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<SourceError> for Fault {
    fn from(error: SourceError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl Fault {
    pub const NEEDS_DEBUG: Self =
        Self::Disabled("Debugging needs a running JVM and the flag --debug: callreel serve --pid PID --debug");
    pub const NO_ISOLATE: Self = Self::Gone("Collected");

    /// The key and the value that a response carries.
    pub fn into_member(self, method: &str) -> (&'static str, Value) {
        let invalid = |details| (-32602, "Invalid params", details);
        let (code, message, details) = match self {
            Self::Gone(kind) => return ("result", sentinel(kind)),
            Self::NotJson(reason) => (-32700, "Parse error", reason),
            Self::NotARequest(reason) => (-32600, "Invalid Request", reason),
            Self::NoSuchMethod(reason) => (-32601, "Method not found", reason),
            Self::MissingParameter(name) => invalid(format!("{method} expects the '{name}' parameter")),
            Self::BadParameter(name, value) => invalid(format!("{method}: invalid '{name}' parameter: {value}")),
            Self::ParametersNotNamed => invalid(format!("{method} expects its parameters in an object")),
            Self::Disabled(reason) => (100, "Feature is disabled", reason.into()),
            Self::CannotAddBreakpoint(reason) => (102, "Cannot add breakpoint", format!("{method}: {reason}")),
            Self::MustBePaused => (106, "Isolate must be paused", "no thread is stopped".into()),
            Self::CannotResume(reason) => (107, "Cannot resume execution", reason.into()),
            Self::BadExpression(reason) => (113, "Expression compilation error", reason),
            Self::AlreadyListening => (103, "Stream already subscribed", "this connection listens already".into()),
            Self::NotListening => (104, "Stream not subscribed", "this connection does not listen to it".into()),
            Self::Internal(reason) => (-32603, "Internal error", reason),
        };
        ("error", json!({"code": code, "message": message, "data": {"details": details}}))
    }
}

fn sentinel(kind: &str) -> Value {
    json!({"type": "Sentinel", "kind": kind, "valueAsString": format!("<{}>", kind.to_lowercase())})
}
