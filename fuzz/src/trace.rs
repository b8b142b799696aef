//! Traces of every layout, from their bytes to a report.

use std::hint::black_box;

use callreel_analysis::{CallTree, Event, Filters, Parallelism, Profile, Selection};
use callreel_answers::{AnswerError, Diff, DiffSide, Subject, explain, slowest};
use callreel_source::{OpenOptions, SourceError, Trace};

pub fn check(bytes: &[u8]) {
    // The length picks the options, so that a seed is an ordinary trace.
    let choice = bytes.len();
    let Ok(trace) = Trace::from_reader("input", bytes, OpenOptions { reindex: choice.is_multiple_of(5) }) else {
        return;
    };
    let _ = trace.raw_events(|_| Ok::<_, SourceError>(()));
    let duration_ns = trace.facts().duration_ns;
    let filters = match choice % 4 {
        0 => Filters { from_ns: Some(duration_ns / 4), until_ns: Some(duration_ns / 2 + 1), ..Filters::default() },
        1 => Filters { hide: vec!["**::*a*".parse().unwrap()], compensate: true, ..Filters::default() },
        _ => Filters::default(),
    };
    if let Ok(mut selection) = Selection::new(trace, &filters) {
        selection.parallelism = Parallelism { workers: 1, run_events: 1 };
        black_box(selection.caveats());
        let _ = report(&selection);
        let _ = answer(&selection);
    }
}

fn answer(selection: &Selection) -> Result<(), AnswerError> {
    let side = DiffSide::new(selection, &())?;
    assert!(Diff::new(&side, &side).causes.is_empty());
    if !selection.filters().compensate {
        black_box(explain(selection, &())?);
        let _ = black_box(slowest(selection, Subject::Unnamed, &()));
        black_box(slowest(selection, Subject::Matching(&"**".parse().unwrap()), &())?);
    }
    Ok(())
}

/// The three ways to read a selection must agree.
fn report(selection: &Selection) -> Result<(), SourceError> {
    let mut profile = Profile::default();
    let mut tree = CallTree::new(true);
    profile.add(selection, &())?;
    tree.add(selection, &())?;
    let mut walk = selection.walk();
    let mut open = Vec::new();
    let mut calls = 0;
    while let Some(batch) = walk.next_batch()? {
        for event in batch.events {
            match event {
                Event::Enter(call) => open.push(call.method),
                Event::Exit(call, exit) => {
                    assert_eq!(open.pop(), Some(call.method));
                    assert!(exit.at.wall_ns >= call.entered.wall_ns && exit.at.cpu_ns >= call.entered.cpu_ns);
                    calls += 1;
                }
            }
        }
    }
    assert!(open.is_empty());
    if !selection.only_counts() {
        assert_eq!(profile.rows().iter().map(|row| row.calls).sum::<u64>(), calls);
    }
    assert_eq!(tree.nodes().iter().map(|node| node.calls).sum::<u64>(), calls);
    Ok(())
}
