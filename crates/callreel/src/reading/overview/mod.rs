//! What is said about the traces behind an output: their caveats, and the lines above a table.

mod json;

use std::io::{self, Write};

use anyhow::bail;
use callreel_analysis::units::{counted, duration};
use callreel_analysis::{Caveat, CaveatKind, Selection};
use callreel_model::Clocks;
use callreel_model::note::Mode;
use callreel_source::Facts;

use self::json::Details;
use crate::output::text::paragraph;

/// Outlives the traces that it describes.
#[derive(Default)]
pub struct Overview {
    files: Vec<File>,
    /// About the output, not about any one trace.
    own_caveats: Vec<Caveat>,
}

struct File {
    name: String,
    facts: Facts,
    clocks: Clocks,
    threads: u64,
    has_allocations: bool,
    caveats: Vec<Caveat>,
    details: Details,
}

impl Overview {
    pub fn of(selection: &Selection) -> Self {
        Self { files: vec![File::new(selection)], own_caveats: Vec::new() }
    }

    /// Fails if the traces have no clock in common.
    pub fn add(&mut self, selection: &Selection) -> anyhow::Result<()> {
        let file = File::new(selection);
        let clashes =
            |other: &&File| other.clocks != file.clocks && ![other.clocks, file.clocks].contains(&Clocks::Dual);
        if let Some(other) = self.files.iter().find(clashes) {
            bail!("{} and {} have no clock in common, so their times cannot be added", other.name, file.name);
        }
        self.files.push(file);
        Ok(())
    }

    /// Whether there is a note for each item, which JSON and `info` give in place of the caveat that sums them up.
    pub fn is_itemised(kind: CaveatKind) -> bool {
        matches!(kind, CaveatKind::Skipped | CaveatKind::Paused | CaveatKind::ProbesRemoved)
    }

    pub fn add_caveats(&mut self, caveats: Vec<Caveat>) {
        self.own_caveats.extend(caveats);
    }

    /// Those that every trace has.
    pub fn clocks(&self) -> Clocks {
        self.files.iter().map(|file| file.clocks).find(|clocks| *clocks != Clocks::Dual).unwrap_or(Clocks::Dual)
    }

    pub fn has_times(&self) -> bool {
        self.files.iter().all(|file| file.facts.has_times)
    }

    /// If any trace only counts, the calls have no times and no threads.
    pub fn only_counts(&self) -> bool {
        self.files.iter().any(|file| file.facts.mode == Mode::Count)
    }

    /// If any trace is sampled, no figure is a count of calls.
    pub fn is_sampled(&self) -> bool {
        self.files.iter().any(|file| file.facts.is_sampled())
    }

    pub fn has_allocations(&self) -> bool {
        self.files.iter().any(|file| file.has_allocations)
    }

    pub fn is_complete(&self) -> bool {
        self.files.iter().all(|file| file.facts.is_complete())
    }

    pub fn caveats(&self) -> Vec<Caveat> {
        self.caveats_and_details().into_iter().filter(|caveat| !caveat.kind.is_detail()).collect()
    }

    /// With many traces, each sentence names its file, or says how many share it.
    pub fn caveats_and_details(&self) -> Vec<Caveat> {
        if let [file] = &self.files[..] {
            return [&file.caveats[..], &self.own_caveats].concat();
        }
        let mut shared = indexmap::IndexMap::<&str, (CaveatKind, &str, u64)>::new();
        for file in &self.files {
            for Caveat { kind, message } in &file.caveats {
                shared.entry(message).or_insert((*kind, &file.name, 0)).2 += 1;
            }
        }
        let named = shared.into_iter().map(|(message, (kind, first, files))| {
            let others = if files > 1 { format!(" and {}", counted(files - 1, "other")) } else { String::new() };
            Caveat { kind, message: format!("{first}{others}: {message}") }
        });
        let mut caveats: Vec<_> = named.chain(self.own_caveats.clone()).collect();
        if self.files.iter().any(|file| file.clocks != self.clocks()) {
            let message = "Only the clock that every file has is shown.".into();
            caveats.push(Caveat { kind: CaveatKind::Warning, message });
        }
        caveats.sort_by_key(|caveat| caveat.kind as u8);
        caveats
    }

    /// For outputs that have no room for the caveats.
    pub fn warn(&self) {
        crate::output::warn_of(&self.caveats());
    }

    /// For outputs that carry the caveats but go to a program or a file, where the user may never see them.
    pub fn warn_of_faults(&self) {
        let mut faults = self.caveats();
        faults.retain(|caveat| caveat.kind.is_fault());
        crate::output::warn_of(&faults);
    }

    /// One line, such as `app.trace: 1,200 calls on 3 threads in 1.25 s, wall clock`.
    pub fn write_headline(&self, out: &mut impl Write) -> io::Result<()> {
        let name = match &self.files[..] {
            [file] => file.name.clone(),
            files => counted(files.len() as u64, "trace"),
        };
        if self.files.iter().all(|file| file.facts.mode == Mode::None && file.facts.events == 0) {
            let span = duration(self.sum(|file| file.facts.span_ns()));
            return paragraph(out, "", &format!("{name}: {span}, recorded without calls"));
        }
        let amount = match self.is_sampled() {
            true => "samples".to_owned(),
            false => counted(self.sum(|file| file.facts.calls), "call"),
        };
        let threads = counted(self.sum(|file| file.threads), "thread");
        let clocks = match self.clocks() {
            Clocks::Wall => "wall clock",
            Clocks::Cpu => "thread CPU clock",
            Clocks::Dual => "wall and thread CPU clocks",
        };
        let time = format!(" in {}, {clocks}", duration(self.sum(|file| file.facts.span_ns())));
        if self.only_counts() {
            return paragraph(out, "", &format!("{name}: {amount}, counted without times"));
        }
        paragraph(out, "", &format!("{name}: {amount} on {threads}{}", if self.has_times() { &time } else { "" }))
    }

    /// The sentences of the notes of some kinds. Many traces have too many, so they give none.
    pub fn messages(&self, kinds: &[&str]) -> Vec<String> {
        let notes = self.files.iter().filter(|_| self.files.len() == 1).flat_map(|file| &file.details.notes);
        let chosen = notes.filter(|note| kinds.iter().any(|kind| note["kind"] == *kind));
        chosen.filter_map(|note| note["message"].as_str()).map(str::to_owned).collect()
    }

    fn sum(&self, figure: impl Fn(&File) -> u64) -> u64 {
        self.files.iter().map(figure).fold(0, u64::saturating_add)
    }
}

impl File {
    fn new(selection: &Selection) -> Self {
        let trace = selection.trace();
        Self {
            name: trace.name().to_owned(),
            facts: trace.facts().clone(),
            clocks: selection.clocks(),
            threads: trace.threads().len() as u64,
            has_allocations: selection.has_allocations(),
            caveats: selection.caveats_and_details(),
            details: Details::of(selection),
        }
    }
}
