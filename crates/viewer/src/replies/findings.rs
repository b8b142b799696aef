//! `explain` and `diff`, in the JSON of those commands, with the ids that the page's links need.

use callreel_analysis::{MethodTable, Selection, TreePair};
use callreel_answers::{Diff, DiffSide, Explanation, MethodName, Subject, stable_method};
use callreel_model::MethodIndex;
use callreel_source::Progress;
use serde::Serialize;
use ts_rs::TS;

use super::{Listed, NameParts, PageCaveat, caveats};
use crate::question::Refusal;

/// Paths with less than this part of either side's time are too narrow to draw.
const LEAST_PART: u64 = 4000;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Explained {
    #[serde(flatten)]
    explanation: Explanation,
    /// For each finding.
    method_ids: Vec<Option<u32>>,
}

fn find(names: &MethodTable, method: &MethodName) -> Option<u32> {
    names.find(&method.into()).map(|id| id.0)
}

pub fn explain(selection: &Selection, names: &MethodTable, progress: &dyn Progress) -> Result<Explained, Refusal> {
    let explanation = callreel_answers::explain(selection, progress)?;
    let method_ids = explanation.findings.iter().map(|finding| find(names, finding.method.as_ref()?)).collect();
    Ok(Explained { explanation, method_ids })
}

/// Why a method's slowest call took longer than a typical one.
#[derive(Serialize, TS)]
pub struct WhySlow {
    message: String,
    reasons: Vec<String>,
}

pub fn slowest(selection: &Selection, method: MethodIndex, progress: &dyn Progress) -> Result<WhySlow, Refusal> {
    let call = callreel_answers::slowest(selection, Subject::Method(method), progress)?;
    Ok(WhySlow { message: call.message, reasons: call.reasons.into_iter().map(|reason| reason.message).collect() })
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Changes<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    /// For each changed method, its number on the new side and its name.
    names: Vec<(Option<u32>, NameParts)>,
    old_caveats: Vec<PageCaveat>,
}

/// Its parent, its name, the old and the new time, whether they differ by noise, and the error that samples give that.
#[derive(Serialize, TS)]
pub struct DiffRow(Option<usize>, NameParts, u64, u64, bool, u64);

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
    pub fn changes(&self, names: &MethodTable) -> Changes<'_> {
        let named = self.diff.methods.iter().map(|it| (find(names, &it.method), NameParts::of(&(&it.method).into())));
        Changes { diff: &self.diff, names: named.collect(), old_caveats: caveats(&self.sides[0].caveats()) }
    }

    /// The paths of both sides as one tree.
    pub fn paths(&self, progress: &dyn Progress) -> Result<Listed<DiffRow>, Refusal> {
        let mut names = MethodTable::default();
        let mut trees = TreePair::default();
        for selection in &self.sides {
            selection.require_timeline("A flame graph")?;
            trees.add(selection, |method| names.intern(&stable_method(method).into()).get(), progress)?;
        }
        let whole = trees.whole_ns();
        let is_real = trees.real_changes(|old, new| self.diff.is_noise(old, new));
        let is_whole_noise = self.diff.time.is_none_or(|time| time.within_noise);
        let mut rows = vec![DiffRow(None, NameParts::of_remark("All calls"), whole[0], whole[1], is_whole_noise, 0)];
        let mut places = vec![0; trees.nodes().len()];
        for (index, node) in trees.nodes().iter().enumerate() {
            let [old, new] = node.ns;
            if old > whole[0] / LEAST_PART || new > whole[1] / LEAST_PART {
                let parent = node.parent.map_or(0, |parent| places[parent]);
                places[index] = rows.len();
                let name = NameParts::of(&names.all()[node.name]);
                rows.push(DiffRow(Some(parent), name, old, new, !is_real[index], node.error_ns));
            }
        }
        Ok(Listed { rows, caveats: caveats(trees.caveats()) })
    }
}
