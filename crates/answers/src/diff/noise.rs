//! Tells a change of time from what two runs of the same code would show.
//!
//! One run on each side cannot measure that directly. The margin is therefore the sum of three things that can be seen:
//! how much the unchanged methods moved, how much this method's own calls scatter, and a floor for the scheduler.
//! `--mode auto` adds two more: the error of its samples, and the probes of calls that only one side traced.

use serde::Serialize;
use ts_rs::TS;

/// The least part of the longer time that counts as noise.
const LEAST_DRIFT: f64 = 0.25;
/// With fewer unchanged methods, their drift may be the very change that is looked for.
const LEAST_CONTROLS: usize = 10;
/// About two slices of the scheduler.
const FLOOR_NS: f64 = 10e6;
const FLOOR_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
pub struct TimeChange {
    pub old_ns: u64,
    pub new_ns: u64,
    /// The largest difference that would be taken for noise.
    pub noise_ns: u64,
    pub within_noise: bool,
}

impl TimeChange {
    /// A change of the whole is as real as that of a part which makes most of it.
    pub(super) fn supported_by(self, parts: impl Iterator<Item = Self>) -> Self {
        let change = |time: &Self| time.new_ns as f64 - time.old_ns as f64;
        let makes_most = |part: &Self| !part.within_noise && (0.5..=2.0).contains(&(change(part) / change(&self)));
        let noise_ns = parts.filter(makes_most).map(|part| part.noise_ns).fold(self.noise_ns, u64::min);
        Self { noise_ns, within_noise: self.old_ns.abs_diff(self.new_ns) <= noise_ns, ..self }
    }
}

/// A sum over calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Timed {
    pub ns: u64,
    /// Of its traced calls' times.
    pub variance: f64,
    /// In GC pauses, which fall where they happen to.
    pub paused_ns: u64,
    /// Of the part that comes from samples.
    pub sampled_variance: f64,
    /// The most that probes may have added.
    pub probes_ns: f64,
}

impl Timed {
    /// Of which nothing else is known.
    pub fn plain(ns: u64) -> Self {
        Self { ns, ..Self::default() }
    }
}

/// Of calls with this sum of times, and of their squares.
pub(super) fn variance(ns: u64, squares: f64, calls: u64) -> f64 {
    (squares - (ns as f64).powi(2) / calls.max(1) as f64).max(0.0)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Noise {
    drift: f64,
    floor_ns: f64,
    /// A side has counted methods, so the same calls may have had probes on one side only.
    do_probes_differ: bool,
}

impl Noise {
    /// `controls` are the own times of the methods whose calls did not change.
    pub fn new(traced_ns: [u64; 2], do_probes_differ: bool, controls: impl Iterator<Item = [Timed; 2]>) -> Self {
        let whole = traced_ns[0].max(traced_ns[1]) as f64;
        let sizeable = controls.filter(|[old, new]| old.ns.min(new.ns) as f64 > whole / 10_000.0);
        let mut drifts: Vec<_> =
            sizeable.map(|[old, new]| old.ns.abs_diff(new.ns) as f64 / old.ns.max(new.ns) as f64).collect();
        drifts.sort_by(f64::total_cmp);
        let seen = if drifts.len() >= LEAST_CONTROLS { drifts[drifts.len() / 2] } else { 0.0 };
        Self {
            drift: LEAST_DRIFT + (1.0 - LEAST_DRIFT) * seen,
            floor_ns: FLOOR_NS.max(FLOOR_SHARE * whole),
            do_probes_differ,
        }
    }

    pub fn judge(self, old: Timed, new: Timed) -> TimeChange {
        // A rare slow call on one side only is a hiccup. One on both sides, such as a first call, mostly cancels out.
        let scatter = (old.variance.sqrt() - new.variance.sqrt()).abs() + old.paused_ns.abs_diff(new.paused_ns) as f64;
        let sampling = 2.0 * (old.sampled_variance + new.sampled_variance).sqrt();
        // Probes can only explain why the side with more of them is the slower.
        let more_probes = if old.ns > new.ns { old.probes_ns - new.probes_ns } else { new.probes_ns - old.probes_ns };
        let probes = if self.do_probes_differ { more_probes.max(0.0) } else { 0.0 };
        let noise_ns = (self.drift * old.ns.max(new.ns) as f64 + scatter + sampling + probes + self.floor_ns) as u64;
        TimeChange { old_ns: old.ns, new_ns: new.ns, noise_ns, within_noise: old.ns.abs_diff(new.ns) <= noise_ns }
    }
}
