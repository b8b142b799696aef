//! The page as one file, with the answers about sums inside it.

use callreel_analysis::text::Plain;
use callreel_analysis::{Allocations, CallGraph, CallTree, Caveat, Filters, MethodTable, Profile, Selection};
use callreel_model::Clocks;
use callreel_source::Progress;
use serde_json::{Map, Value, json};

use crate::page;
use crate::question::Refusal;
use crate::replies::histograms::Histograms;
use crate::replies::marks::Marks;
use crate::replies::tree::{Paths, Weight};
use crate::replies::{Clock, allocations, findings, methods, notes, overview};
use crate::scope::Scope;

/// For each tree. They keep the file to a few megabytes.
const TREE_ROWS: usize = 8000;
/// The heaviest classes get sites and stacks of their own.
const ALLOCATED_CLASSES: usize = 10;
const CLOCKS: [(&str, Clock); 2] = [("wall", Clock::Wall), ("cpu", Clock::Cpu)];
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// Sums any number of selections by method name.
pub struct Standalone {
    facts: Vec<Value>,
    scope: Scope,
    names: MethodTable,
    marks: Marks,
    profile: Profile,
    tree: CallTree,
    graph: CallGraph,
    histograms: [Histograms; 2],
    allocations: Allocations,
    /// Of a single trace.
    explanation: Option<Value>,
}

impl Default for Standalone {
    fn default() -> Self {
        let (facts, scope, names, marks, tree, graph, histograms, allocations) = Default::default();
        Self {
            facts,
            scope,
            names,
            marks,
            profile: Profile::with_spreads(),
            tree,
            graph,
            histograms,
            allocations,
            explanation: None,
        }
    }
}

impl Standalone {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), Refusal> {
        self.facts.push(overview::facts(selection));
        self.scope = Scope::of(selection.filters());
        selection.methods().iter().for_each(|method| _ = self.names.intern(method));
        self.marks.add(selection, &self.names)?;
        self.profile.add(selection, progress)?;
        self.tree.add(selection, progress)?;
        self.graph.add(selection, progress)?;
        self.allocations.add(selection);
        let as_recorded = selection.refiltered(&Filters { compensate: false, ..selection.filters().clone() })?;
        let can_explain = self.facts.len() == 1 && selection.trace().facts().calls > 0;
        self.explanation = can_explain.then(|| findings::explain(&as_recorded, &self.names, progress)).transpose()?;
        for ((_, clock), histograms) in CLOCKS.into_iter().zip(&mut self.histograms) {
            if selection.clocks() != if clock == Clock::Wall { Clocks::Cpu } else { Clocks::Wall } {
                histograms.add(selection, clock, &self.names, progress)?;
            }
        }
        Ok(())
    }

    /// `caveats` are those of all the selections.
    pub fn html(&self, title: &str, caveats: &[Caveat]) -> String {
        // In a script element only `<` can end the data or start a comment, and JSON has it only inside strings.
        let data = Value::Object(self.answers(title, caveats)).to_string().replace('<', "\\u003c");
        let head = format!(
            "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<style>{}</style>",
            page::STYLE
        );
        let body = format!(
            "<script type=\"application/json\" id=\"answers\">{data}</script>\n<script>{}</script>",
            page::SCRIPT
        );
        page::html(&head, &body)
    }

    /// By the keys that `web/src/api.ts` makes of its questions.
    fn answers(&self, title: &str, caveats: &[Caveat]) -> Map<String, Value> {
        let (names, trace) = (&self.names, self.merged_facts(title, caveats));
        let mut answers = Map::new();
        let mut weights = vec![("calls", Weight::Calls)];
        for ((name, clock), histograms) in CLOCKS.into_iter().zip(&self.histograms) {
            if trace["clocks"].as_array().is_some_and(|clocks| clocks.contains(&name.into())) {
                answers.insert(format!("spreads {name}"), methods::spreads(&self.profile, names, clock, None));
                answers.insert(format!("histograms {name}"), histograms.json(None));
                weights.push((name, Weight::Time(clock)));
            }
        }
        let paths = Paths::new(&self.tree, names, self.marks.clone());
        for ((name, weight), is_bottom_up) in weights.into_iter().flat_map(|weight| [(weight, false), (weight, true)]) {
            answers.insert(format!("tree {name} {is_bottom_up}"), paths.json(&[], is_bottom_up, weight, TREE_ROWS));
        }
        answers.extend(self.explanation.clone().map(|explanation| ("explain".into(), explanation)));
        answers.insert("methods".into(), methods::table(&self.profile, names, caveats));
        answers.insert("edges".into(), methods::edges(&self.graph, names, None));
        let called = methods::names(&self.profile, names, &self.marks);
        answers.insert("allocations".into(), allocations::allocations(&self.allocations, None));
        for row in self.allocations.by_class().iter().take(ALLOCATED_CLASSES) {
            let class = Plain(row.class).to_string();
            answers.insert(format!("allocations {class}"), allocations::allocations(&self.allocations, Some(&class)));
        }
        let overview =
            json!({"trace": trace, "timeline": null, "old": null, "initial": self.scope.json(), "names": called});
        answers.insert("session".into(), json!({"edition": 0, "isLive": false, "overview": overview}));
        answers
    }

    fn merged_facts(&self, title: &str, caveats: &[Caveat]) -> Value {
        let mut merged = self.facts.first().cloned().unwrap_or_default();
        for facts in self.facts.iter().skip(1) {
            for key in ["calls", "threads", "durationNs", "skippedCount"] {
                merged[key] =
                    [&merged, facts].iter().filter_map(|facts| facts[key].as_u64()).fold(0, u64::saturating_add).into();
            }
            for key in ["isSampled", "hasCounted", "hasStacks", "onlyCounts", "hasAllocations"] {
                merged[key] = (merged[key] == true || facts[key] == true).into();
            }
            if let (Some(clocks), Some(theirs)) = (merged["clocks"].as_array_mut(), facts["clocks"].as_array()) {
                clocks.retain(|clock| theirs.contains(clock));
            }
            merged["properties"] = json!([]);
        }
        (merged["name"], merged["notes"], merged["hasCode"]) = (title.into(), notes(caveats), false.into());
        merged
    }
}
