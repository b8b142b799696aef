//! `explain` and `diff`, in the JSON of those commands, with the ids that the page's links need.

use callreel_analysis::text::Plain;
use callreel_analysis::{MethodTable, Selection, TreePair};
use callreel_answers::{Diff, DiffSide, Subject, stable_method};
use callreel_model::{Method, MethodIndex};
use callreel_source::Progress;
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

/// Why a method's slowest call took longer than a typical one.
pub fn slowest(selection: &Selection, method: MethodIndex, progress: &dyn Progress) -> Result<Value, Refusal> {
    let call = callreel_answers::slowest(selection, Subject::Method(method), progress)?;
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

    /// The paths of both sides as one tree: each row's parent, its name, both times, whether they differ by noise,
    /// and the error that samples give the change.
    pub fn paths(&self, progress: &dyn Progress) -> Result<Value, Refusal> {
        let (mut names, mut trees) = (MethodTable::default(), TreePair::default());
        for selection in &self.sides {
            selection.require_timeline("A flame graph")?;
            trees.add(selection, |method| names.intern(&stable_method(method)).get(), progress)?;
        }
        let (whole, is_real) = (trees.whole_ns(), trees.real_changes(|old, new| self.diff.is_noise(old, new)));
        let is_whole_noise = self.diff.time.is_none_or(|time| time.within_noise);
        let mut rows = vec![json!([null, ["", "All calls", ""], whole[0], whole[1], is_whole_noise, 0])];
        let mut places = vec![0; trees.nodes().len()];
        for (index, node) in trees.nodes().iter().enumerate() {
            let [old, new] = node.ns;
            if old > whole[0] / LEAST_PART || new > whole[1] / LEAST_PART {
                let parent = node.parent.map_or(0, |parent| places[parent]);
                places[index] = rows.len();
                rows.push(json!([
                    parent,
                    name_parts(&names.all()[node.name]),
                    old,
                    new,
                    !is_real[index],
                    node.error_ns
                ]));
            }
        }
        Ok(json!({"rows": rows, "notes": notes(trees.caveats())}))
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
