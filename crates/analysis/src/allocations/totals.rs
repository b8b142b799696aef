//! Takes the traced allocations out of the totals by class, which include them.

use callreel_model::note::Allocation;
use foldhash::HashMap;

pub(super) fn is_total(note: &Allocation) -> bool {
    note.exact && note.thread.is_none() && note.stack.is_none()
}

/// What is left of each total, by class. `class_of` gives one number to the ids that share a name.
pub(super) fn remainders(notes: &[Allocation], class_of: impl Fn(u32) -> usize) -> HashMap<usize, Vec<Allocation>> {
    let mut totals = HashMap::<_, Vec<_>>::default();
    for total in notes.iter().filter(|note| is_total(note)) {
        totals.entry(class_of(total.class)).or_default().push(*total);
    }
    if totals.is_empty() {
        return totals;
    }
    totals.values_mut().for_each(|totals| totals.sort_by_key(|total| total.at_ns));
    let mut owed = HashMap::<_, Allocation>::default();
    for traced in notes.iter().filter(|note| note.exact && !is_total(note)) {
        let class = class_of(traced.class);
        let Some(totals) = totals.get_mut(&class) else { continue };
        // Those after the last total, as in a file that is cut, are in none.
        let covering = totals.partition_point(|total| total.at_ns < traced.at_ns);
        if let Some(total) = totals.get_mut(covering) {
            let (mut unpaid, owed) = (*traced, owed.entry(class).or_default());
            pay(total, &mut unpaid);
            owed.count = owed.count.saturating_add(unpaid.count);
            owed.bytes = owed.bytes.saturating_add(unpaid.bytes);
        }
    }
    // An object can be counted just before a total is written, and traced just after.
    for (class, mut owed) in owed {
        totals.entry(class).or_default().iter_mut().rev().for_each(|total| pay(total, &mut owed));
    }
    totals.values_mut().for_each(|totals| totals.retain(|total| total.count > 0));
    totals
}

fn pay(total: &mut Allocation, debt: &mut Allocation) {
    let (count, bytes) = (total.count.min(debt.count), total.bytes.min(debt.bytes));
    (total.count, total.bytes) = (total.count - count, total.bytes - bytes);
    (debt.count, debt.bytes) = (debt.count - count, debt.bytes - bytes);
}
