//! The change in what was allocated, by class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use callreel_analysis::{Allocations, Selection};
use callreel_source::SourceError;
use serde::Serialize;
use ts_rs::TS;

use crate::changes::{key, qualified};
use crate::stable::stable_class;

/// Estimates that differ by less than this part of the larger may be equal.
const SAMPLING_ERROR: f64 = 0.25;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct AllocationChange {
    pub class: String,
    pub old_count: u64,
    pub new_count: u64,
    pub old_bytes: u64,
    pub new_bytes: u64,
    /// False if either side is scaled up from samples.
    pub exact: bool,
    /// Never for exact figures.
    pub within_noise: bool,
    /// The method whose allocations of the class changed most, if stacks were recorded.
    pub site: Option<String>,
}

#[derive(Default)]
struct Class {
    count: u64,
    bytes: u64,
    is_estimated: bool,
    bytes_by_site: BTreeMap<String, u64>,
}

pub(super) struct Allocated(BTreeMap<String, Class>);

impl Allocated {
    pub fn of(selection: &Selection) -> Result<Self, SourceError> {
        let mut allocations = Allocations::default();
        allocations.add(selection)?;
        let mut classes = BTreeMap::<_, Class>::new();
        for row in allocations.rows() {
            let class = classes.entry(stable_class(row.class)).or_default();
            class.count = class.count.saturating_add(row.count);
            class.bytes = class.bytes.saturating_add(row.bytes);
            class.is_estimated |= !row.exact;
            if let Some(site) = row.stack.first() {
                let bytes = class.bytes_by_site.entry(key(&allocations.methods()[site.get()])).or_default();
                *bytes = bytes.saturating_add(row.bytes);
            }
        }
        Ok(Self(classes))
    }
}

pub(super) fn changes(old: &Allocated, new: &Allocated) -> Vec<AllocationChange> {
    let none = Class::default();
    let changes = old.0.keys().chain(new.0.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(|class| {
        let [old, new] = [old, new].map(|side| side.0.get(class).unwrap_or(&none));
        let at = |side: &Class, site: &String| side.bytes_by_site.get(site).copied().unwrap_or(0);
        let sites = old
            .bytes_by_site
            .keys()
            .chain(new.bytes_by_site.keys())
            .map(|site| (at(old, site).abs_diff(at(new, site)), site));
        let exact = !old.is_estimated && !new.is_estimated;
        ((old.count, old.bytes) != (new.count, new.bytes)).then(|| AllocationChange {
            class: class.clone(),
            old_count: old.count,
            new_count: new.count,
            old_bytes: old.bytes,
            new_bytes: new.bytes,
            exact,
            within_noise: !exact
                && old.bytes.abs_diff(new.bytes) as f64 <= SAMPLING_ERROR * old.bytes.max(new.bytes) as f64,
            site: sites.max().filter(|(change, _)| *change > 0).map(|(_, site)| qualified(site)),
        })
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by_key(|change| (change.within_noise, Reverse(change.old_bytes.abs_diff(change.new_bytes))));
    changes
}
