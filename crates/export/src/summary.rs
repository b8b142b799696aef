//! The keys that both of Android's formats carry.

use callreel_analysis::Selection;
use callreel_art::write::packets::Summary;
use callreel_model::Clocks;

/// The first trace names the runtime and the process. The output's times count from `origin_ns`.
pub(crate) fn merge_summary(summary: &mut Option<Summary>, selection: &Selection, clocks: Clocks, origin_ns: u64) {
    let facts = selection.trace().facts();
    let filters = selection.filters();
    let summary = summary.get_or_insert_with(|| Summary {
        clocks,
        clock_overhead_ns: facts.stamped_event_ps.filter(|_| !filters.compensate).unwrap_or(0) / 1000,
        vm: key(selection, "vm").unwrap_or("unknown").to_owned(),
        pid: pid(selection).unwrap_or(0),
        ..Summary::default()
    });
    // It is the only way that the keys have to say that events are missing.
    summary.overflow |= !facts.is_complete();
    // They are of the whole run, so they would not fit a part of it.
    let is_whole = filters.threads.len() + filters.focus.len() + filters.labels.len() == 0
        && filters.from_ns.or(filters.until_ns).is_none();
    let counts = Summary::ALLOCATION_KEYS.map(|name| key(selection, name)?.parse::<u64>().ok());
    if let ([Some(objects), Some(bytes), Some(collections)], true) = (counts, is_whole) {
        let sums = summary.allocations.get_or_insert_default().iter_mut();
        sums.zip([objects, bytes, collections]).for_each(|(sum, count)| *sum = sum.saturating_add(count));
    }
    let end_ns = facts.duration_ns.min(filters.until_ns.unwrap_or(u64::MAX));
    summary.elapsed_ns = summary.elapsed_ns.max(end_ns.saturating_sub(origin_ns));
}

pub(crate) fn pid(selection: &Selection) -> Option<u32> {
    key(selection, "pid")?.parse().ok()
}

fn key<'a>(selection: &'a Selection, wanted: &str) -> Option<&'a str> {
    selection.trace().facts().keys.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
}
