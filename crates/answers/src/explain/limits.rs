//! What a trace cannot tell, apart from its caveats.

use callreel_model::Clocks;
use callreel_model::note::Mode;

use super::Evidence;

pub(super) fn sentences(evidence: &Evidence) -> Vec<String> {
    let (selection, trace) = (evidence.selection, evidence.selection.trace());
    let (is_ours, mode) = (trace.notes().settings.is_some(), trace.facts().mode);
    let sentences = [
        (mode == Mode::None, "Where the time went: no calls were recorded. Record with --mode trace."),
        (mode == Mode::Count, "Where the time went, or in which order calls came. Record with --mode trace."),
        (!evidence.has_times && mode != Mode::Count, "Where the time went: the file has no times."),
        (
            evidence.has_times && is_ours && mode == Mode::Trace,
            "What happened in untraced code, such as the JDK and class loading: that counts as its caller's own time.",
        ),
        (
            evidence.has_times && mode != Mode::None && selection.clocks() == Clocks::Wall,
            "Computing from blocking I/O or a lack of cores. Recording both clocks (--clock dual) would.",
        ),
        (evidence.has_times && selection.clocks() == Clocks::Cpu, "Anything about waiting: these are CPU times."),
        (evidence.has_times && !is_ours, "Locks and GC pauses, which this runtime does not note."),
        (!evidence.has_counts, "Loops, or how often anything was called: it is sampled."),
    ];
    sentences.into_iter().filter(|(applies, _)| *applies).map(|(_, sentence)| sentence.to_owned()).collect()
}
