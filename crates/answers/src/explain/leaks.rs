//! Tells the objects that stay from garbage, in a recording with `--live`.

use std::cmp::Reverse;

use callreel_analysis::units::{count, counted, size};
use callreel_analysis::{Allocations, LiveFigures};
use callreel_model::Method;
use callreel_model::packages::is_platform;
use indexmap::IndexMap;
use serde_json::json;

use super::{Finding, FindingKind, Tier};
use crate::More;
use crate::names::short;

const MOST_OTHER_SITES: usize = 2;
/// What a program makes as it starts stays too, and is no leak. So what requests make weighs this much more.
const WEIGHT_OF_REQUESTS: u64 = 10;

/// The innermost method of the program's own.
#[derive(Default)]
struct Site<'a> {
    count: u64,
    bytes: u64,
    live: LiveFigures,
    live_by_class: IndexMap<&'a str, u64>,
    is_estimate: bool,
}

impl Site<'_> {
    /// The one under which most of what stays was made.
    fn label(&self) -> Option<&str> {
        self.live.labels().first().filter(|(_, [_, bytes])| *bytes > self.live.bytes / 2).map(|(label, _)| *label)
    }

    fn class(&self) -> Option<&str> {
        self.live_by_class.iter().max_by_key(|(_, bytes)| **bytes).map(|(class, _)| *class)
    }

    fn weight(&self) -> u64 {
        let labelled = self.live.by_label.values().fold(0, |sum, [_, bytes]| bytes.saturating_add(sum));
        self.live.bytes.saturating_add(labelled.saturating_mul(WEIGHT_OF_REQUESTS - 1))
    }

    fn sentence(&self, method: &Method) -> String {
        let under = self.label().map_or(String::new(), |label| format!(" under {label}"));
        format!(
            "Objects made in {}{under} stay: {}{} of {} are still reachable at the end, with {}, {} {}.",
            short(method),
            if self.is_estimate { "about " } else { "" },
            count(self.live.count),
            count(self.count),
            size(self.live.bytes),
            if self.live_by_class.len() > 1 { "mostly" } else { "all" },
            self.class().unwrap_or_default(),
        )
    }
}

pub(super) fn finding(allocations: &Allocations) -> Option<Finding> {
    let mut sites = IndexMap::<&Method, Site>::new();
    let mut unfollowed = IndexMap::<&Method, [u64; 2]>::new();
    for row in allocations.has_live().then(|| allocations.rows())? {
        let mut frames = row.stack.iter().map(|frame| &*allocations.methods()[frame.get()]);
        let method = frames.clone().find(|method| !is_platform(&method.class)).or(frames.next());
        let Some(method) = method else { continue };
        let Some(live) = row.live else {
            let [bytes, objects] = unfollowed.entry(method).or_default();
            *bytes = bytes.saturating_add(row.bytes);
            *objects = objects.saturating_add(row.count);
            continue;
        };
        let site = sites.entry(method).or_default();
        site.count = site.count.saturating_add(row.count);
        site.bytes = site.bytes.saturating_add(row.bytes);
        site.live.absorb(&live);
        site.is_estimate |= !row.exact;
        if live.count > 0 {
            let bytes = site.live_by_class.entry(row.class).or_default();
            *bytes = bytes.saturating_add(live.bytes);
        }
    }
    sites.sort_by_cached_key(|_, site| Reverse(site.weight()));
    let more = More::new("report", &["--view", "allocations"]);
    let live_bytes = sites.first().map_or(0, |(_, site)| site.live.bytes);
    let largest =
        unfollowed.iter().max_by_key(|(_, figures)| **figures).filter(|(_, [bytes, _])| *bytes > live_bytes / 5);
    let doubt = largest.map(|(method, [bytes, objects])| {
        let made = format!("{} in {}", size(*bytes), counted(*objects, "object"));
        format!(
            "{} makes {made} that may stay: --live cannot follow clones, and a heap dump would tell.",
            short(method)
        )
    });
    let Some((&method, first)) = sites.first().filter(|(_, site)| site.live.count > 0) else {
        let message = match doubt {
            Some(doubt) => format!("None of the objects that were followed is still reachable at the end. {doubt}"),
            None => "None of the recorded objects is still reachable at the end, so they are no leak.".to_owned(),
        };
        return Some(Finding::new(FindingKind::Leak, Tier::Asked, 0, message, more));
    };
    let others = sites.iter().skip(1).take(MOST_OTHER_SITES).filter(|(_, site)| site.weight() > first.weight() / 5);
    let mut details: Vec<_> = others.map(|(method, site)| site.sentence(method)).collect();
    details.extend(doubt);
    let garbage =
        sites.iter().skip(1).filter(|(_, site)| site.bytes > first.bytes && site.live.bytes <= site.bytes / 100);
    details.extend(garbage.max_by_key(|(_, site)| site.bytes).map(|(method, site)| {
        let made = format!("{} in {}", size(site.bytes), counted(site.count, "object"));
        format!("{} makes more, {made}, but that is garbage: {} of it stays.", short(method), size(site.live.bytes))
    }));
    details.push("A heap dump shows what holds them: callreel heap PID -o FILE.hprof.".to_owned());
    Some(Finding {
        details,
        method: Some(method.into()),
        figures: json!({
            "label": first.label(),
            "class": first.class(),
            "objects": first.count,
            "bytes": first.bytes,
            "live_count": first.live.count,
            "live_bytes": first.live.bytes,
            "exact": !first.is_estimate,
        }),
        ..Finding::new(FindingKind::Leak, Tier::Asked, 0, first.sentence(method), more)
    })
}
