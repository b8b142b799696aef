//! Takes the traced allocations out of the totals by class, which include them.

use callreel_model::note::Allocation;
use callreel_source::{SourceError, Trace};
use foldhash::HashMap;

/// What is left of each total, by time. `class_of` gives one number to the ids that share a name, and `totals` go by that.
pub(super) fn remainders(
    trace: &Trace,
    mut totals: HashMap<usize, Vec<Allocation>>,
    class_of: &HashMap<u32, usize>,
) -> Result<Vec<Allocation>, SourceError> {
    if totals.is_empty() {
        return Ok(Vec::new());
    }
    totals.values_mut().for_each(|totals| totals.sort_by_key(|total| total.at_ns));
    let mut owed = HashMap::<_, Allocation>::default();
    for traced in trace.all_annotations::<Allocation>() {
        let traced = traced?;
        let Some(&class) = class_of.get(&traced.class).filter(|_| traced.exact && !traced.is_total()) else { continue };
        let Some(totals) = totals.get_mut(&class) else { continue };
        // Those after the last total, as in a file that is cut, are in none.
        let covering = totals.partition_point(|total| total.at_ns < traced.at_ns);
        if let Some(total) = totals.get_mut(covering) {
            let mut unpaid = traced;
            let owed = owed.entry(class).or_default();
            pay(total, &mut unpaid);
            owed.count = owed.count.saturating_add(unpaid.count);
            owed.bytes = owed.bytes.saturating_add(unpaid.bytes);
        }
    }
    // An object can be counted just before a total is written, and traced just after.
    for (class, mut owed) in owed {
        totals.entry(class).or_default().iter_mut().rev().for_each(|total| pay(total, &mut owed));
    }
    let mut left: Vec<_> = totals.into_values().flatten().filter(|total| total.count > 0).collect();
    left.sort_by_key(|total| (total.at_ns, total.class));
    Ok(left)
}

fn pay(total: &mut Allocation, debt: &mut Allocation) {
    let count = total.count.min(debt.count);
    let bytes = total.bytes.min(debt.bytes);
    total.count -= count;
    total.bytes -= bytes;
    debt.count -= count;
    debt.bytes -= bytes;
}
