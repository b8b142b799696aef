//! Findings on what a trace holds beside its calls: allocations and compiled code.

use callreel_analysis::units::{counted, size};
use callreel_analysis::{Allocations, Selection};
use callreel_source::SourceError;
use serde_json::json;

use super::{Finding, FindingKind, Tier, leaks};
use crate::More;
use crate::names::{listed, short};

/// They have no times to be ranked by, so they come last. A user who asked for them is always told.
pub(super) fn findings(selection: &Selection) -> Result<impl Iterator<Item = Finding>, SourceError> {
    let mut sums = Allocations::default();
    sums.add(selection)?;
    Ok(leaks::finding(&sums).into_iter().chain(allocations(&sums)).chain(compiled_code(selection)))
}

fn allocations(allocations: &Allocations) -> Option<Finding> {
    let classes = allocations.by_class();
    let (objects, bytes) = classes
        .iter()
        .fold((0u64, 0u64), |(count, bytes), row| (count.saturating_add(row.count), bytes.saturating_add(row.bytes)));
    let heaviest = classes.first()?.class;
    let is_exact = classes.iter().all(|row| row.exact);
    let shown = classes.iter().take(3).filter(|row| row.class == heaviest || row.bytes >= bytes / 20);
    let each: Vec<_> = shown.map(|row| format!("{} of {}", size(row.bytes), row.class)).collect();
    let message = format!(
        "The recorded allocations are {}{} in {}, with {}.",
        if is_exact { "" } else { "about " },
        size(bytes),
        counted(objects, "object"),
        listed(&each)
    );
    let top = allocations.rows().into_iter().find(|row| row.class == heaviest);
    let site = top.and_then(|row| row.stack.first()).map(|site| &*allocations.methods()[site.get()]);
    let more = More::new("report", &["--view", "allocations"]);
    Some(Finding {
        details: Vec::from_iter(site.map(|site| format!("The heaviest stack of {heaviest} ends in {}.", short(site)))),
        method: site.map(Into::into),
        figures: json!({"objects": objects, "bytes": bytes, "exact": is_exact, "class": heaviest}),
        ..Finding::new(FindingKind::Allocations, Tier::Footnote, 0, message, more)
    })
}

/// Only where there is nothing else to tell of.
fn compiled_code(selection: &Selection) -> Option<Finding> {
    let trace = selection.trace();
    let more = More::new("report", &["--view", "jit"]);
    let versions = trace.notes().codes.len() as u64;
    let message = format!("The trace holds {} of compiled code.", counted(versions, "piece"));
    (versions > 0 && trace.facts().calls == 0).then(|| Finding {
        figures: json!({"pieces": versions}),
        ..Finding::new(FindingKind::CompiledCode, Tier::Footnote, 0, message, more)
    })
}
