//! What a client calls to test itself.

use callreel_model::object::Page;
use serde_json::{Value, json};

use super::vm::isolate_ref;
use crate::server::envelope::Reply;
use crate::server::fault::Result;
use crate::server::state::State;

pub fn echo(_: &mut State, text: Option<String>) -> Result<Value> {
    Ok(json!({"type": "_EchoResponse", "text": text}))
}

pub fn trigger_echo_event(state: &mut State, text: Option<String>) -> Result<Value> {
    state.notify("_Echo", "_Echo", json!({"isolate": isolate_ref(state), "text": text}));
    echo(state, text)
}

pub fn malformed_json(_: &mut State, (): ()) -> Result<Reply> {
    Ok(Reply::unchecked(r#"{"malformed":"on purpose",{}}"#))
}

/// It has no type.
pub fn malformed_object(_: &mut State, (): ()) -> Result<Value> {
    Ok(json!({"bart": "simpson"}))
}

/// The latest objects that replies have named, as far as they still exist.
pub fn id_zone(state: &mut State, (): ()) -> Result<Value> {
    let mut objects = Vec::new();
    for id in state.heap.latest_issued() {
        objects.extend(
            state.heap.details(id, Page::NONE)?.map(|details| state.instance(&details, Page::NONE)).transpose()?,
        );
    }
    Ok(json!({"type": "_IdZone", "name": "default", "objects": objects}))
}
