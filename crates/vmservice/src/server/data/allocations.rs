//! Traced allocations as samples, one for each object.

use callreel_analysis::AllocationEntry;
use callreel_analysis::units::count;
use callreel_source::SourceError;

use super::samples::{MAX_SAMPLES, Sample, Samples, Stack};
use super::snapshot::Snapshot;
use super::window::Window;
use crate::server::objects::catalog::{Catalog, ClassKey};

/// If the objects are too many, every n-th is taken.
pub fn allocation_samples(
    snapshot: &Snapshot,
    catalog: &Catalog,
    wanted: Option<ClassKey>,
    window: &Window,
    max_frames: usize,
) -> Result<Samples, SourceError> {
    let log = snapshot.selection.allocation_log()?;
    // Allocations go by name, so whichever class of a name is asked for gets them all.
    let class_named = |name: &String| wanted.filter(|class| catalog[*class].name == *name).or(catalog.find_class(name));
    let classes: Vec<_> = log.classes().iter().map(class_named).collect();
    let choose = |entry: AllocationEntry| {
        let is_wanted = wanted.is_none_or(|class| classes[entry.class] == Some(class));
        (is_wanted && window.ns.contains(&entry.at_ns)).then_some((entry, entry.thread?, entry.stack?))
    };
    let entries = || log.entries().filter_map(|entry| entry.map(choose).transpose());
    let mut objects = 0;
    let mut frames = 0;
    let mut is_exact = true;
    for entry in entries() {
        let (entry, _, stack) = entry?;
        objects += u128::from(entry.count);
        frames += u128::from(entry.count) * log.stacks()[stack].frames.len() as u128;
        is_exact &= entry.exact;
    }
    let one_in = objects.div_ceil(MAX_SAMPLES as u128).max(frames.div_ceil(max_frames as u128)).max(1);

    let mut taken = Samples::default();
    let mut passed = 0;
    let mut stacks = vec![None; log.stacks().len()];
    for entry in entries() {
        let (entry, thread, stack) = entry?;
        passed += u128::from(entry.count);
        let due = passed.div_ceil(one_in) as usize;
        if due > taken.samples.len() {
            let stack = *stacks[stack].get_or_insert_with(|| {
                let noted = &log.stacks()[stack];
                taken.stacks.insert_full(Stack::new(noted.frames.iter().copied(), noted.is_cut)).0
            });
            let class = classes[entry.class].map(ClassKey::number);
            taken.samples.resize(due, Sample { at_ns: entry.at_ns, thread, stack, vm_tag: "Allocation", class });
        }
    }
    taken.samples.sort_by_key(|sample| sample.at_ns);
    if one_in > 1 {
        taken.caveats.push(format!(
            "There are too many traced allocations for one reply, so it holds one in {}. Ask for a shorter time range.",
            count(u64::try_from(one_in).unwrap_or(u64::MAX))
        ));
    }
    if !is_exact {
        taken.caveats.push("Allocations were sampled or missed; a sample is repeated for each of its objects.".into());
    }
    Ok(taken)
}
