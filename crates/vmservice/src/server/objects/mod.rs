//! Java's packages, files, classes and members as the protocol's libraries, scripts, classes, functions and fields.

pub(super) mod catalog;
pub(super) mod code;
mod frames;
pub(super) mod ids;
pub(super) mod names;
pub(super) mod refs;
mod values;

use serde_json::Value;

/// The keys of both objects. Those of `more` win.
pub(super) fn with(mut object: Value, more: Value) -> Value {
    if let (Some(keys), Value::Object(more)) = (object.as_object_mut(), more) {
        keys.extend(more);
    }
    object
}
