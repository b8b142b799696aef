//! What two traces cannot be compared on, and how their recordings differ.

use std::collections::BTreeSet;

use callreel_analysis::Selection;
use callreel_model::Clocks;
use callreel_model::note::Mode;

use super::DiffSide;

/// The flags that chose what a recording holds, as far as it tells.
pub(super) struct Flags {
    of_calls: BTreeSet<String>,
    of_allocations: BTreeSet<String>,
}

impl Flags {
    /// Patterns are noted when a recording stops, so a snapshot or a cut file has none.
    pub fn of(selection: &Selection) -> Option<Self> {
        let notes = selection.trace().notes();
        let facts = selection.trace().facts();
        let is_early = facts.cut.is_some() || notes.ring_start_ns.is_some() || notes.trigger.is_some();
        let settings = notes.settings.as_ref().filter(|_| !is_early)?;
        let flags = |options: &[&str], other: Option<&str>| {
            let patterns = notes.patterns.iter().filter(|it| options.contains(&&it.option[..]));
            patterns.map(|it| format!("--{} {}", it.option, it.pattern)).chain(other.map(String::from)).collect()
        };
        let skips_trivial = match &settings.options {
            Some(options) => options.split(',').any(|option| option == "skip-trivial"),
            // Earlier releases did not store their options.
            None => settings.properties.iter().any(|(key, _)| key == "trivial methods"),
        };
        Some(Self {
            of_calls: flags(&["include", "exclude"], skips_trivial.then_some("--skip-trivial")),
            of_allocations: flags(&["alloc"], selection.counts_all_allocations().then_some("--count-allocs")),
        })
    }
}

/// `has_totals` is whether any cause is a method's total.
pub(super) fn sentences(old: &DiffSide, new: &DiffSide, has_totals: bool) -> Vec<String> {
    let first = |has: fn(&DiffSide) -> bool| [old, new].into_iter().find(|side| has(side)).map(|side| &side.name);
    let mut limits = Vec::new();
    if let Some(name) = first(|side| side.mode == Mode::None) {
        limits.push(format!("{name} was recorded without calls, so neither calls nor times are compared."));
    } else {
        let sampled = first(|side| !side.has_counts);
        limits.extend(sampled.map(|name| format!("{name} is sampled, so calls and causes cannot be compared.")));
        limits.extend(first(|side| !side.removed.is_empty()).map(|name| {
            format!(
                "Methods that lost their probes in {name} are not named as causes, and their callees seem to have \
                 other callers."
            )
        }));
        limits.extend(first(|side| !side.filtered.is_empty()).map(|name| {
            format!(
                "The counters of {name} cannot follow the filters, so a change in the calls of a counted method may \
                 go unseen; record with --mode trace to filter them."
            )
        }));
        limits.extend(first(|side| side.has_counted_methods).filter(|_| has_totals).map(|name| {
            format!(
                "{name} has counted methods, whose calls have no callers, so some causes are a method's total; record \
                 both with --mode count to find the caller."
            )
        }));
        if old.clock.is_some() && old.clock == new.clock {
            let modes = first(|side| side.mode == Mode::Trace).zip(first(|side| side.has_counted_methods));
            limits.extend(modes.map(|(traced, counted)| {
                format!(
                    "{traced} has --mode trace, which slows tiny calls far more than --mode auto does in {counted}, \
                     so times differ for that reason alone; record both in one mode to compare them."
                )
            }));
            limits.extend(first(|side| side.lacks_samples).map(|name| {
                format!("{name} has no samples, so own times and the times of counted methods are not compared.")
            }));
        }
        limits.extend(match (old.clock, new.clock) {
            (Some(_), None) | (None, Some(_)) => {
                first(|side| side.clock.is_none()).map(|name| format!("{name} has no times to compare."))
            }
            (Some(old), Some(new)) if old != new => {
                let advice = "; if the other has both, try --clock cpu";
                let name = first(|side| side.clock == Some(Clocks::Cpu));
                name.map(|name| format!("{name} has only CPU times, so times are not compared{advice}."))
            }
            _ => None,
        });
        limits.extend(first(|side| side.is_window && side.has_counts).map(|name| {
            format!(
                "{name} is only a stretch of a run, so totals and the calls of long-running callers depend on its \
                 length; --focus on a request leaves those callers out."
            )
        }));
        limits.extend(unlike(old, new, "calls", |flags| &flags.of_calls));
    }
    match (&old.allocated, &new.allocated) {
        (None, None) => {}
        (Some(_), Some(_)) => limits.extend(unlike(old, new, "allocations", |flags| &flags.of_allocations)),
        _ => limits.extend(
            first(|side| side.allocated.is_none())
                .map(|name| format!("{name} has no allocations, so those are not compared.")),
        ),
    }
    limits
}

fn unlike(old: &DiffSide, new: &DiffSide, what: &str, flags: fn(&Flags) -> &BTreeSet<String>) -> Option<String> {
    let [old_flags, new_flags] = [flags(old.flags.as_ref()?), flags(new.flags.as_ref()?)];
    let only = [(old, old_flags - new_flags), (new, new_flags - old_flags)].into_iter();
    let only = only.filter(|(_, flags)| !flags.is_empty());
    let only: Vec<_> =
        only.map(|(side, flags)| format!("{} has {}", side.name, Vec::from_iter(flags).join(" "))).collect();
    (!only.is_empty()).then(|| {
        format!("The recordings' flags differ, which can add or remove {what}: only {}.", only.join(", and only "))
    })
}
