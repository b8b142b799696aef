//! Lists of objects, and the way from an id back to its object.

use callreel_analysis::code::Version;
use callreel_analysis::text::readable_name;
use callreel_model::object::Page;
use serde_json::{Value, json};

use super::instances;

use crate::server::fault::{Fault, Result};
use crate::server::objects::catalog::{ClassKey, FunctionKey, LibraryKey, ScriptKey};
use crate::server::objects::ids::Id;
use crate::server::objects::names::{ABSTRACT, FINAL, INTERFACE};
use crate::server::objects::refs::{has, in_full};

use crate::server::state::State;

pub fn class_list(state: &mut State, (): ()) -> Result<Value> {
    let classes = state.classes()?.into_iter().map(|class| state.catalog.class_ref(class));
    Ok(json!({"type": "ClassList", "classes": classes.collect::<Value>()}))
}

pub fn scripts(state: &mut State, (): ()) -> Result<Value> {
    state.snapshot()?;
    let scripts = state.catalog.scripts().map(|script| state.catalog.script_ref(script));
    Ok(json!({"type": "ScriptList", "scripts": scripts.collect::<Value>()}))
}

/// Our URIs stand for no files. DevTools also needs these nulls to add up allocation traces rightly.
pub fn no_uris(_: &mut State, uris: Vec<String>) -> Result<Value> {
    Ok(json!({"type": "UriList", "uris": vec![Value::Null; uris.len()]}))
}

pub fn object(state: &mut State, (id, offset, count): (Id, Option<usize>, Option<usize>)) -> Result<Value> {
    let page = Page { offset: offset.unwrap_or(0), count: count.unwrap_or(Page::default().count) };
    let catalog = &state.catalog;
    Ok(match id {
        Id::Library(key) => library(state, key)?,
        Id::Script(key) => script(state, key)?,
        Id::Breakpoint(id) => state.breakpoint(id)?,
        Id::Class(key) => class(state, key)?,
        Id::Type(class) => in_full(catalog.type_ref(class), Value::Null),
        Id::Field(class, index) => in_full(catalog.field_ref(class, index), Value::Null),
        Id::Function(key) => function(state, key)?,
        Id::Code { loaded_ns, address } => code(state, loaded_ns, address)?,
        Id::Primitive(primitive) => in_full(state.primitive_ref(primitive), Value::Null),
        Id::Object(id) => instances::object(state, id, page)?,
        Id::Instances(class) => instances::list(state, class, page)?,
    })
}

fn library(state: &mut State, key: LibraryKey) -> Result<Value> {
    let classes = state.classes()?;
    let catalog = &state.catalog;
    let classes = classes.into_iter().filter(|class| catalog[*class].library == key);
    let scripts = catalog.scripts().filter(|script| catalog[*script].library == key);
    let more = json!({
        "debuggable": state.debugger.as_ref().is_some_and(|debugger| !debugger.undebuggable.contains(&key)),
        "classes": classes.map(|class| catalog.class_ref(class)).collect::<Value>(),
        "scripts": scripts.map(|script| catalog.script_ref(script)).collect::<Value>(),
        "dependencies": [],
        "variables": [],
        "functions": [],
    });
    Ok(in_full(catalog.library_ref(key), more))
}

/// Each line is one token, whose position is the line's number. Without its source, a script names its functions.
fn script(state: &mut State, key: ScriptKey) -> Result<Value> {
    state.describe_script(key)?;
    let catalog = &state.catalog;
    let functions = || catalog[key].functions.iter().map(|function| (&catalog[*function], catalog.method(*function)));
    let file = catalog.source_file(key);
    let text = state.sources.text(&file.package, &file.name);
    let last_line =
        functions().map(|(it, _)| it.lines.last().map_or(it.line, |last| *last as usize)).max().unwrap_or(0);
    let outline = || {
        let mut lines = vec![String::new(); last_line];
        for (function, method) in functions().rev() {
            lines[function.line - 1] = readable_name(method).replace(['\n', '\r'], " ");
        }
        lines.into_iter().map(|line| line + "\n").collect()
    };
    let text: String = text.unwrap_or_else(outline);
    let more = json!({
        "library": catalog.library_ref(catalog[key].library),
        "lineOffset": 0,
        "columnOffset": 0,
        "tokenPosTable": (1..=text.lines().count().max(last_line)).map(|line| json!([line, line, 1])).collect::<Value>(),
        "source": text,
    });
    Ok(in_full(catalog.script_ref(key), more))
}

fn class(state: &mut State, key: ClassKey) -> Result<Value> {
    state.describe(key)?;
    let catalog = &state.catalog;
    let class = &state.catalog[key];
    let (details, access) = (class.details.as_ref(), class.details.as_ref().map(|details| details.access));
    let superclass = details.and_then(|details| details.superclass);
    let interfaces = details.iter().flat_map(|details| &details.interfaces);
    let is_subclass = |other: &ClassKey| catalog[*other].details.as_ref().is_some_and(|it| it.superclass == Some(key));
    let more = json!({
        "abstract": has(access, ABSTRACT),
        "const": false,
        "isInterfaceClass": has(access, INTERFACE),
        "isFinal": has(access, FINAL),
        "traceAllocations": class.traces_allocations,
        "super": superclass.map(|class| catalog.class_ref(class)),
        "superType": superclass.map(|class| catalog.type_ref(class)),
        "interfaces": interfaces.map(|class| catalog.type_ref(*class)).collect::<Value>(),
        "fields": (0..class.fields().len()).map(|index| catalog.field_ref(key, index)).collect::<Value>(),
        "functions": class.functions.iter().flatten().map(|function| catalog.function_ref(*function)).collect::<Value>(),
        "subclasses": catalog.classes().filter(is_subclass).map(|class| catalog.class_ref(class)).collect::<Value>(),
    });
    Ok(in_full(catalog.class_ref(key), more))
}

fn function(state: &mut State, key: FunctionKey) -> Result<Value> {
    let trace = state.snapshot()?;
    let catalog = &state.catalog;
    let usage = trace.usage()?.get(&key);
    let calls = usage.and_then(|usage| usage.calls());
    let versions: Vec<_> = trace.codes().filter(|(function, _)| *function == key).map(|(_, it)| it).collect();
    // A version for one running loop is not what a call enters, so it is the last choice.
    let latest = |is_wanted: fn(&Version) -> bool| {
        let alive = versions.iter().filter(|version| version.is_alive() && is_wanted(version));
        alive.max_by_key(|version| !version.code.is_osr).map(|version| catalog.code_ref(key, *version))
    };
    let unoptimized = latest(|version| version.is_optimized() == Some(false));

    let more = json!({
        "location": catalog.location(catalog[key].script, catalog[key].line),
        "is_static": catalog.is_static(key),
        "is_const": false,
        "is_optimizable": null,
        "is_inlinable": null,
        "usage_counter": calls,
        "_usageCounter": calls,
        "_lowerBound": usage.is_some_and(|usage| usage.is_lower_bound()),
        "optimized_call_site_count": null,
        "deoptimizations": null,
        "code": latest(|_| true),
        "unoptimized_code": unoptimized,
        "_unoptimizedCode": unoptimized,
        "_versions": versions.iter().map(|version| catalog.code_ref(key, *version)).collect::<Value>(),
    });
    Ok(in_full(catalog.function_ref(key), more))
}

fn code(state: &mut State, loaded_ns: Option<u64>, address: u64) -> Result<Value> {
    let trace = state.snapshot()?;
    let is_it = |version: &Version| match loaded_ns {
        Some(ns) => (version.code.loaded_ns.unwrap_or(0), version.code.address) == (ns, address),
        None => version.code.address == address || (version.code.address..version.end_address()).contains(&address),
    };
    let found = trace.codes().rfind(|(_, version)| is_it(version));
    let unknown = || Fault::BadParameter("objectId", Id::Code { loaded_ns, address }.text(&state.catalog));
    found.map(|(function, version)| state.catalog.code(function, version)).ok_or_else(unknown)
}
