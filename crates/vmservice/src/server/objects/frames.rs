//! A stopped thread's frames, and places in source files.

use callreel_control::{Location, Pause};
use callreel_model::Method;
use serde_json::{Value, json};

use super::catalog::FunctionKey;
use crate::server::fault::Result;
use crate::server::state::State;

impl State {
    /// Its function, and its `SourceLocation`.
    pub fn locate(&mut self, Location { method, source, line }: &Location) -> (FunctionKey, Value) {
        let method = Method {
            class: method.class.clone(),
            name: method.name.clone(),
            signature: method.descriptor.clone(),
            source: source.clone(),
        };
        let function = self.catalog.function(&method);
        (function, self.catalog.location(self.catalog[function].script, (*line).max(1) as usize))
    }

    pub fn frame(&mut self, pause: &Pause, index: usize) -> Result<Value> {
        let (at, class_id) = &pause.frames[index];
        let class = self.catalog.class_with_id(*class_id, &at.method.class);
        self.learn(class)?;
        let (function, location) = self.locate(at);
        let variable = |(name, value): &(String, _)| {
            let positions =
                json!({"declarationTokenPos": at.line, "scopeStartTokenPos": at.line, "scopeEndTokenPos": at.line});
            super::with(json!({"type": "BoundVariable", "name": name, "value": self.value_ref(value)}), positions)
        };
        let variables: Value = pause.variables.iter().filter(|_| index == 0).map(variable).collect();
        Ok(json!({
            "type": "Frame",
            "index": index,
            "kind": "Regular",
            "function": self.catalog.function_ref(function),
            // DevTools names a frame by its code, of which we know no address.
            "code": {"type": "@Code", "id": "code/0", "fixedId": true, "kind": "Dart", "name": self.catalog.label(function),
                     "function": self.catalog.function_ref(function)},
            "location": location,
            "vars": variables,
        }))
    }
}
