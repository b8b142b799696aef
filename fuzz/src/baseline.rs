//! Baselines of `check`. What is read must be written so that it reads the same, and give the same verdict.

use callreel_analysis::{Filters, Selection};
use callreel_answers::{Baseline, Run};
use callreel_art::note::NoteWriter;
use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{EdgeCount, Mode, Note, Settings};
use callreel_model::{Clocks, Method, MethodId};
use callreel_source::{OpenOptions, Trace};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let baseline = match Baseline::parse(&text) {
        Ok(baseline) => baseline,
        Err(error) => return assert!((1..=text.len().max(1)).contains(&error.line)),
    };
    let written = baseline.to_string();
    let mut again = Baseline::parse(&written).expect("what is written can be read");
    assert_eq!(again.to_string(), written);
    let [first, second] = [&baseline, &again].map(|baseline| callreel_answers::check(baseline, &runs(baseline)));
    assert_eq!((first.verdict, first.causes), (second.verdict, second.causes));

    again.update(&runs(&again));
    let updated = Baseline::parse(&again.to_string()).expect("what is updated can be read");
    let after = callreel_answers::check(&updated, &runs(&updated));
    assert_eq!((after.causes.len(), after.budgets.len()), (0, first.budgets.len()));
}

/// One run, in which `a.B::a` calls `a.B::b`, which calls `a.B::c`.
fn runs(baseline: &Baseline) -> [Run; 1] {
    let mut file = Vec::new();
    let mut notes = NoteWriter::default();
    packets::header(&mut file, Clocks::Wall, 0);
    notes.push(&Note::Settings(Settings { mode: Mode::Count, ..Settings::default() }));
    for (name, id) in ["a", "b", "c"].into_iter().zip(1..) {
        packets::method(
            &mut file,
            MethodId(id),
            &Method { class: "a.B".into(), name: name.into(), ..Method::default() },
        );
        let caller = (id > 1).then(|| MethodId(id - 1));
        notes.push(&Note::Edge(EdgeCount { caller, callee: MethodId(id), calls: id * id, ..EdgeCount::default() }));
    }
    notes.flush(&mut file);
    packets::summary(&mut file, &Summary::default());
    let trace = Trace::from_reader("input", &file[..], OpenOptions::default()).expect("our own packets are read");
    let mut run = Run::new("run", baseline);
    run.add(baseline, &Selection::new(trace, &Filters::default()).unwrap(), &()).unwrap();
    assert_eq!(run.faults(), [""; 0]);
    [run]
}
