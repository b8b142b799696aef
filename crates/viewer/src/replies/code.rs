//! What the JIT compiler made of each method.

use std::collections::BTreeMap;

use callreel_analysis::Selection;
use callreel_analysis::code::{Version, recompilations};
use callreel_model::MethodIndex;
use serde_json::{Value, json};

use super::name_parts;

fn by_method(selection: &Selection) -> BTreeMap<MethodIndex, Vec<Version<'_>>> {
    let mut methods = BTreeMap::<_, Vec<_>>::new();
    selection
        .code_versions()
        .into_iter()
        .for_each(|(method, version)| methods.entry(method).or_default().push(version));
    methods
}

pub fn compiled(selection: &Selection) -> Value {
    let rows = by_method(selection).into_iter().map(|(method, versions)| {
        let described = versions.iter().map(|version| {
            let code = version.code;
            json!([code.tier, code.is_osr, version.bytes().len(), code.loaded_ns, version.unloaded_ns])
        });
        let repeats = recompilations(versions.iter().map(|version| version.code));
        json!([method.0, name_parts(selection.method(method)), repeats, described.collect::<Value>()])
    });
    rows.collect()
}

/// Null if the method has no such version. Addresses are text because JavaScript's numbers cannot hold them all.
pub fn disassembly(selection: &Selection, method: MethodIndex, number: usize) -> Value {
    let version = by_method(selection).remove(&method).and_then(|versions| versions.get(number).copied());
    version.map_or(Value::Null, |version| {
        version.disassemble().into_iter().map(|it| json!([format!("{:#x}", it.address), it.hex(), it.text])).collect()
    })
}
