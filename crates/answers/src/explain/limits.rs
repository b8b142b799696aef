//! What a trace cannot tell, apart from its caveats.

use callreel_model::Clocks;
use callreel_model::note::Mode;

use super::Evidence;

pub(super) fn sentences(evidence: &Evidence) -> Vec<String> {
    let selection = evidence.selection;
    let trace = evidence.selection.trace();
    let is_ours = trace.notes().settings.is_some();
    let mode = trace.facts().mode;
    if mode != Mode::None && evidence.called().next().is_none() {
        let cause = match trace.facts().calls {
            0 => "it has no calls. `callreel info` shows what its patterns matched.",
            _ => "the filters leave no calls.",
        };
        return vec![format!("Where the time went: {cause}")];
    }
    let has_waits = evidence.selection.has_waits();
    let sentences = [
        (mode == Mode::None, "Where the time went: no calls were recorded. Record with --mode auto, the default."),
        (
            mode == Mode::Count,
            "Where the time went, or in which order calls came. Record with --mode auto, the default.",
        ),
        (
            !evidence.has_times && !matches!(mode, Mode::Count | Mode::None),
            "Where the time went: the file has no times.",
        ),
        (
            evidence.has_times && is_ours && mode == Mode::Trace,
            "What happened in untraced code, such as the JDK and class loading: that counts as its caller's own time. \
             --mode auto samples it.",
        ),
        (
            selection.has_counted_methods(),
            "Who made each call of a counted method, or when, so a loop of such calls may go unseen. --mode count has \
             the calls by caller, and --mode trace has every call.",
        ),
        (
            evidence.has_times && mode == Mode::Auto && trace.notes().sampling.is_none(),
            "The time of counted methods and of untraced code, such as the JDK: without samples, that counts as the \
             traced caller's own time.",
        ),
        (
            evidence.has_times && mode != Mode::None && selection.clocks() == Clocks::Wall,
            if has_waits {
                "Computing from a lack of cores or a wait in native code. Recording both clocks (--clock dual) would."
            } else {
                "Computing from blocking I/O or a lack of cores. Recording both clocks (--clock dual) would."
            },
        ),
        (evidence.has_times && selection.clocks() == Clocks::Cpu, "Anything about waiting: these are CPU times."),
        (evidence.has_times && !is_ours, "Locks and GC pauses, which this runtime does not note."),
        (
            is_ours && mode == Mode::Sample && !has_waits && selection.clocks().has_wall(),
            "A wait for a synchronized lock from the method's own time: samples do not say.",
        ),
        (!evidence.has_counts, "Loops, or how often anything was called: it is sampled."),
    ];
    sentences.into_iter().filter(|(applies, _)| *applies).map(|(_, sentence)| sentence.to_owned()).collect()
}
