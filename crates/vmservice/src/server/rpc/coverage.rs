//! Which functions ran, and which they called. A function's place is its line in its script.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::profile::Profile;
use super::samples::MAX_FRAMES;
use crate::server::data::snapshot::{Snapshot, Usage};
use crate::server::data::window::Window;
use crate::server::fault::Result;
use crate::server::objects::catalog::{Catalog, ClassKey, FunctionKey, LibraryKey, ScriptKey};
use crate::server::objects::ids::Id;
use crate::server::objects::with;
use crate::server::params::{id, one_of, texts};
use crate::server::state::State;

const REPORTS: &[&str] = &["Coverage", "_CallSites", "_Profile", "PossibleBreakpoints", "BranchCoverage"];

#[derive(Clone, Copy)]
pub enum Target {
    Library(LibraryKey),
    Script(ScriptKey),
    Class(ClassKey),
    Function(FunctionKey),
}

impl Target {
    fn holds(self, catalog: &Catalog, function: FunctionKey) -> bool {
        match self {
            Self::Library(library) => catalog[catalog[function].owner].library == library,
            Self::Script(script) => catalog[function].script == script,
            Self::Class(class) => catalog[function].owner == class,
            Self::Function(key) => function == key,
        }
    }
}

pub fn target(value: &Value, state: &State) -> Option<Target> {
    Some(match id(value, state)? {
        Id::Library(key) => Target::Library(key),
        Id::Script(key) => Target::Script(key),
        Id::Class(key) => Target::Class(key),
        Id::Function(key) => Target::Function(key),
        _ => return None,
    })
}

pub fn script(value: &Value, state: &State) -> Option<Target> {
    target(value, state).filter(|target| matches!(target, Target::Script(_)))
}

pub fn reports(value: &Value, state: &State) -> Option<Vec<&'static str>> {
    texts(value, state)?.iter().map(|name| one_of(REPORTS, name)).collect()
}

/// Only the functions of which the trace says something, in the order of their lines.
fn by_script(
    trace: &Snapshot,
    catalog: &Catalog,
    target: Option<Target>,
) -> Result<BTreeMap<ScriptKey, Vec<(FunctionKey, Usage)>>> {
    let mut scripts = BTreeMap::<_, Vec<_>>::new();
    for (&function, &usage) in trace.usage()? {
        if target.is_none_or(|target| target.holds(catalog, function)) {
            scripts.entry(catalog[function].script).or_default().push((function, usage));
        }
    }
    scripts.values_mut().for_each(|functions| functions.sort_unstable_by_key(|(function, _)| *function));
    Ok(scripts)
}

/// A trace does not say where in a method a call was made, so all its calls of one name are one site.
fn sites(trace: &Snapshot, catalog: &Catalog, caller: FunctionKey) -> Result<Vec<Value>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for &(callee, usage) in trace.callees()?.get(&caller).into_iter().flatten() {
        let owner = catalog.class_ref(catalog[callee].owner);
        by_name.entry(&catalog.method(callee).name).or_default().push(json!({
            "receiver": owner,
            "receiverContainer": owner,
            "target": catalog.function_ref(callee),
            "count": usage.calls(),
            "_lowerBound": usage.is_lower_bound(),
        }));
    }
    let line = catalog[caller].line;
    let site = |(name, entries)| json!({"name": name, "tokenPos": line, "line": line, "cacheEntries": entries});
    Ok(by_name.into_iter().map(site).collect())
}

pub fn report(state: &mut State, (reports, target): (Vec<&str>, Option<Target>)) -> Result<Value> {
    if let (Some(Target::Script(script)), ["PossibleBreakpoints"]) = (target, &reports[..]) {
        return possible_breakpoints(state, script);
    }
    let everything = Window { ns: 0..u64::MAX, is_everything: true };
    let profile = reports.contains(&"_Profile").then(|| Profile::of_cpu(state, everything, MAX_FRAMES)).transpose()?;
    let trace = profile.as_ref().map_or_else(|| state.snapshot(), |profile| Ok(profile.trace.clone()))?;
    let ticks: BTreeMap<_, _> = profile.iter().flat_map(|profile| profile.functions.iter().copied()).collect();
    let catalog = &state.catalog;
    let mut ranges = Vec::new();
    let scripts = by_script(&trace, catalog, target)?;
    for (script_index, functions) in scripts.values().enumerate() {
        for &(function, usage) in functions {
            let line = catalog[function].line;
            let mut range = json!({
                "scriptIndex": script_index,
                "startPos": line,
                "endPos": line,
                "compiled": true,
                "_function": catalog.function_ref(function),
                "_calls": usage.calls(),
                "_lowerBound": usage.is_lower_bound(),
            });
            for report in &reports {
                let more = match *report {
                    "Coverage" if usage.ran() => json!({"coverage": {"hits": [line], "misses": []}}),
                    "Coverage" => json!({"coverage": {"hits": [], "misses": [line]}}),
                    "BranchCoverage" => json!({"branchCoverage": {"hits": [], "misses": []}}),
                    "PossibleBreakpoints" => json!({"possibleBreakpoints": catalog[function].lines}),
                    "_CallSites" => json!({"callSites": sites(&trace, catalog, function)?}),
                    _ => profile.as_ref().zip(ticks.get(&function)).map_or(Value::Null, |(profile, ticks)| {
                        json!({"profile": {
                            "metadata": {"sampleCount": profile.taken.samples.len()},
                            "positions": [line],
                            "exclusiveTicks": [ticks.exclusive],
                            "inclusiveTicks": [ticks.inclusive],
                        }})
                    }),
                };
                range = with(range, more);
            }
            ranges.push(range);
        }
    }
    let scripts: Value = scripts.keys().map(|script| catalog.script_ref(*script)).collect();
    let mut report = json!({"type": "SourceReport", "scripts": scripts, "_notes": trace.caveats()});
    report["ranges"] = ranges.into();
    Ok(report)
}

/// Also of the functions that have not run.
fn possible_breakpoints(state: &mut State, script: ScriptKey) -> Result<Value> {
    state.describe_script(script)?;
    let catalog = &state.catalog;
    let range = |function: &FunctionKey| {
        let lines = &catalog[*function].lines;
        Some(
            json!({"scriptIndex": 0, "startPos": lines.first()?, "endPos": lines.last()?, "compiled": true, "possibleBreakpoints": lines}),
        )
    };
    let ranges: Value = catalog[script].functions.iter().filter_map(range).collect();
    Ok(json!({"type": "SourceReport", "scripts": [catalog.script_ref(script)], "ranges": ranges}))
}

/// Pairs of a line and its calls, which are null if the function was only seen.
pub fn hits(state: &mut State, target: Option<Target>) -> Result<Value> {
    code_coverage(state, target, "hits", |_, catalog, function, usage| {
        Ok(vec![catalog[function].line.into(), usage.calls().into()])
    })
}

pub fn call_sites(state: &mut State, target: Option<Target>) -> Result<Value> {
    code_coverage(state, target, "callSites", |trace, catalog, function, _| sites(trace, catalog, function))
}

/// The reply of 2015: for each script, one list of what `items` gives for its functions.
fn code_coverage(
    state: &mut State,
    target: Option<Target>,
    key: &str,
    items: fn(&Snapshot, &Catalog, FunctionKey, Usage) -> Result<Vec<Value>>,
) -> Result<Value> {
    let trace = state.snapshot()?;
    let catalog = &state.catalog;
    let mut scripts = Vec::new();
    for (script, functions) in by_script(&trace, catalog, target)? {
        let lists = functions.into_iter().map(|(function, usage)| items(&trace, catalog, function, usage));
        let mut entry = json!({"source": catalog[script].uri, "script": catalog.script_ref(script)});
        entry[key] = lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        scripts.push(entry);
    }
    let mut coverage = json!({"type": "CodeCoverage", "_notes": trace.caveats()});
    coverage["coverage"] = scripts.into();
    Ok(coverage)
}
