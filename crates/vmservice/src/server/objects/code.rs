//! Compiled code as the protocol's objects.

use callreel_analysis::code::Version;
use serde_json::{Value, json};

use super::catalog::{Catalog, FunctionKey};
use super::ids::Id;
use super::refs::in_full;

impl Catalog {
    pub fn code_ref(&self, function: FunctionKey, version: Version) -> Value {
        let is_optimized = version.is_optimized();
        let name = format!("{}{}", if is_optimized == Some(true) { "*" } else { "" }, self.label(function));
        let keys = json!({
            "name": name,
            "user_name": name,
            "kind": "Dart",
            "_optimized": is_optimized,
            "is_optimized": is_optimized,
            "is_alive": version.is_alive(),
            "start": format!("{:x}", version.code.address),
            "end": format!("{:x}", version.end_address()),
            "function": self.function_ref(function),
        });
        let id = Id::Code { loaded_ns: Some(version.code.loaded_ns.unwrap_or(0)), address: version.code.address };
        self.reference("@Code", id, keys)
    }

    pub fn code(&self, function: FunctionKey, version: Version) -> Value {
        let instructions = version.disassemble();
        let rows = instructions.iter().map(|it| [format!("{:016x}", it.address), it.hex(), it.text.clone()]);
        let rows: Vec<[Value; 3]> = rows.map(|row| row.map(Value::from)).collect();
        // Today's rows have a fourth entry, for an object that the instruction refers to.
        let todays_rows: Vec<_> = rows.iter().flat_map(|row| row.iter().chain([&Value::Null])).collect();
        let more = json!({
            "_startAddress": format!("{:x}", version.code.address),
            "_endAddress": format!("{:x}", version.end_address()),
            "_alive": version.is_alive(),
            "_tier": version.code.tier,
            "disassembly": rows.as_flattened(),
            "_disassembly": todays_rows,
        });
        in_full(self.code_ref(function, version), more)
    }

    /// Stands for whichever code ran in a sample, which a trace does not say. It has no id, being no one object.
    pub fn any_code_ref(&self, function: FunctionKey) -> Value {
        json!({"type": "@Code", "kind": "Dart", "name": self.label(function), "function": self.function_ref(function)})
    }
}
