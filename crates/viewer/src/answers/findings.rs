//! `explain` and `diff`, in the JSON of those commands, with the ids that the page's links need.

use callreel_analysis::text::Plain;
use callreel_analysis::{CallTree, MethodTable, Selection};
use callreel_answers::{Diff, DiffSide, stable_method};
use callreel_model::{Method, MethodIndex, Pattern};
use callreel_source::Progress;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{name_parts, notes};
use crate::question::Refusal;

/// Paths with less than this part of either side's time are too narrow to draw.
const LEAST_PART: u64 = 4000;

pub fn explain(selection: &Selection, names: &MethodTable, progress: &dyn Progress) -> Result<Value, Refusal> {
    let explanation = callreel_answers::explain(selection, progress)?;
    let mut answer = json!(explanation);
    for (number, finding) in explanation.findings.iter().enumerate() {
        let id = finding.method.as_ref().and_then(|method| names.find(&method.into()));
        answer["findings"][number]["id"] = json!(id.map(|id| id.0));
    }
    Ok(plain(answer))
}

/// Why a method's slowest call took longer than a typical one. Overloads count as one method.
pub fn slowest(selection: &Selection, method: &Method, progress: &dyn Progress) -> Result<Value, Refusal> {
    let pattern: Pattern = format!("{}::{}", method.class, method.name).parse().map_err(Refusal::bad)?;
    let call = callreel_answers::slowest(selection, Some(&pattern), progress)?;
    let reasons: Vec<_> = call.reasons.iter().map(|reason| &reason.message).collect();
    Ok(plain(json!({"message": call.message, "reasons": reasons})))
}

/// Both sides, the old one first, and what `diff` makes of them.
pub struct Comparison {
    sides: [Selection; 2],
    diff: Diff,
}

impl Comparison {
    pub fn new(sides: [Selection; 2], progress: &dyn Progress) -> Result<Self, Refusal> {
        let diff = Diff::new(&DiffSide::new(&sides[0], progress)?, &DiffSide::new(&sides[1], progress)?);
        Ok(Self { sides, diff })
    }

    /// `names` are those of the new side.
    pub fn json(&self, names: &MethodTable) -> Value {
        let mut answer = json!(self.diff);
        for (number, change) in self.diff.methods.iter().enumerate() {
            let method = Method::from(&change.method);
            answer["methods"][number]["parts"] = json!(name_parts(&method));
            answer["methods"][number]["id"] = json!(names.find(&method).map(|id| id.0));
        }
        answer["oldNotes"] = notes(&self.sides[0].caveats());
        plain(answer)
    }

    /// The paths of both sides as one tree: each row's parent, its name, both times, and whether they differ by noise.
    pub fn paths(&self, progress: &dyn Progress) -> Result<Value, Refusal> {
        let (mut names, mut caveats) = (MethodTable::default(), Vec::new());
        let mut merged = IndexMap::<_, _, foldhash::fast::RandomState>::default();
        merged.insert((None, MethodIndex::default()), [0u64; 2]);
        for (side, selection) in self.sides.iter().enumerate() {
            let mut tree = CallTree::new(false);
            selection.require_timeline("A flame graph")?;
            tree.add(selection, progress)?;
            let stable: Vec<_> =
                tree.methods().all().iter().map(|method| names.intern(&stable_method(method))).collect();
            let mut places = Vec::with_capacity(tree.nodes().len());
            for node in tree.nodes() {
                let (parent, ns) = (
                    node.parent().map_or(0, |parent| places[parent.get()]),
                    node.inclusive.main_ns(selection.clocks()),
                );
                let entry = merged.entry((Some(parent), stable[node.method.get()]));
                places.push(entry.index() as u32);
                entry.or_default()[side] += ns;
                merged[0][side] += if parent == 0 { ns } else { 0 };
            }
            caveats.extend(tree.caveats());
        }
        let (least, mut places, mut rows) = (merged[0].map(|ns| ns / LEAST_PART), vec![0; merged.len()], Vec::new());
        for (index, (&(parent, method), &[old, new])) in merged.iter().enumerate() {
            if parent.is_none() || old > least[0] || new > least[1] {
                let name =
                    parent.map_or_else(|| ["", "All calls", ""].map(String::from), |_| name_parts(&names[method]));
                places[index] = rows.len();
                rows.push(json!([
                    parent.map(|parent| places[parent as usize]),
                    name,
                    old,
                    new,
                    self.diff.is_noise(old, new)
                ]));
            }
        }
        caveats.dedup();
        Ok(json!({"rows": rows, "notes": notes(&caveats)}))
    }
}

/// Sentences quote names from the trace, whose direction marks could reorder the text around them.
fn plain(value: Value) -> Value {
    match value {
        Value::String(text) => Plain(&text).to_string().into(),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, plain(value))).collect(),
        other => other,
    }
}
