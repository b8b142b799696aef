//! JSON-RPC 2.0: from a message's text to calls, and from their results to text.

use serde::Serialize;
use serde_json::{Map, Value};

use super::fault::{Fault, Result};

/// Each reply may be large, and a batch's are held together.
const MAX_BATCH: usize = 32;

pub(super) type Arguments = Map<String, Value>;

/// A result as JSON text.
pub(super) struct Reply(String);

impl Reply {
    pub fn of(result: &impl Serialize) -> Self {
        Self(serde_json::to_string(result).expect("the keys of replies are strings"))
    }

    pub fn unchecked(text: &str) -> Self {
        Self(text.to_owned())
    }

    /// Both must be objects with members.
    pub fn joined(mut self, other: Self) -> Self {
        self.0.pop();
        self.0.extend([",", &other.0[1..]]);
        self
    }
}

impl From<Value> for Reply {
    fn from(result: Value) -> Self {
        Self::of(&result)
    }
}

/// `None` if the message wants no answer.
pub(super) fn answer(message: &[u8], mut call: impl FnMut(&str, &Arguments) -> Result<Reply>) -> Option<String> {
    match serde_json::from_slice(message) {
        Err(error) => Some(refusal(Fault::NotJson(error.to_string()))),
        Ok(Value::Array(batch)) if (1..=MAX_BATCH).contains(&batch.len()) => {
            let responses: Vec<_> = batch.iter().filter_map(|request| answer_one(request, &mut call)).collect();
            (!responses.is_empty()).then(|| format!("[{}]", responses.join(",")))
        }
        Ok(Value::Array(_)) => Some(refusal(Fault::NotARequest(format!("a batch has 1 to {MAX_BATCH} requests")))),
        Ok(request) => answer_one(&request, &mut call),
    }
}

fn answer_one(request: &Value, call: &mut impl FnMut(&str, &Arguments) -> Result<Reply>) -> Option<String> {
    let id = request.get("id");
    if !matches!(id, None | Some(Value::Null | Value::Number(_) | Value::String(_))) {
        return Some(refusal(Fault::NotARequest("an id is a string or a number".into())));
    }
    let Some(method) = request["method"].as_str() else {
        let fault = Fault::NotARequest("a request is an object that names its 'method'".into());
        return Some(response(&request["id"], "", Err(fault)));
    };
    let outcome = match &request["params"] {
        Value::Null => call(method, &Map::new()),
        Value::Object(arguments) => call(method, arguments),
        _ => Err(Fault::ParametersNotNamed),
    };
    id.map(|id| response(id, method, outcome))
}

/// The response to a message whose id is not known.
pub(super) fn refusal(fault: Fault) -> String {
    response(&Value::Null, "", Err(fault))
}

pub(super) fn response(id: &Value, method: &str, outcome: Result<Reply>) -> String {
    let (key, Reply(mut json)) = outcome.map(|reply| ("result", reply)).unwrap_or_else(|fault| {
        let (key, value) = fault.into_member(method);
        (key, value.into())
    });
    // In place, since fresh memory for a copy of a large result costs more than moving it.
    json.insert_str(0, &format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":"#));
    json + "}"
}
