//! The view of what the JIT compiler made of each method.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use callreel_analysis::Selection;
use callreel_analysis::code::{Version, recompilations};
use callreel_analysis::units::{count, counted, duration};
use callreel_model::Method;
use callreel_model::note::Code;
use callreel_source::{Progress, SourceError};
use serde_json::{Value, json};

use super::view::{Layout, Mark, Sort, View, marked_name, unless_zero};
use crate::output::table::Table;
use crate::output::text::{paragraph, readable_name};

/// Text names this many tiers of a method, the latest ones.
const SHOWN_TIERS: usize = 8;

pub struct Jit {
    disassembles: bool,
    /// The trace has code, whether or not the filters keep any.
    has_code: bool,
    traces: usize,
    methods: BTreeMap<Method, History>,
}

#[derive(Default)]
struct History(Vec<Compilation>);

struct Compilation {
    /// Which of the merged traces it is from.
    trace: usize,
    code: Code,
    unloaded_ns: Option<u64>,
}

impl History {
    fn versions(&self) -> impl Iterator<Item = Version<'_>> + Clone {
        self.0.iter().map(|it| Version { code: &it.code, unloaded_ns: it.unloaded_ns })
    }

    fn recompilations(&self) -> Option<u64> {
        let by_trace = self.0.chunk_by(|earlier, later| earlier.trace == later.trace);
        by_trace.map(|compilations| recompilations(compilations.iter().map(|it| &it.code))).sum()
    }

    fn unloaded(&self) -> u64 {
        self.versions().filter(|version| !version.is_alive()).count() as u64
    }

    fn bytes(&self) -> u64 {
        self.versions().map(|version| version.bytes().len() as u64).sum()
    }

    /// Such as `3 4% 4`, where `%` is HotSpot's own mark for on-stack replacement.
    fn tiers(&self, most: usize) -> String {
        let tier = |Compilation { code, .. }: &Compilation| match code.tier {
            Some(tier) => format!("{tier}{}", if code.is_osr { "%" } else { "" }),
            None => "?".to_owned(),
        };
        let left_out = self.0.len().saturating_sub(most);
        let words = (left_out > 0).then(|| "…".to_owned()).into_iter().chain(self.0[left_out..].iter().map(tier));
        words.collect::<Vec<_>>().join(" ")
    }
}

impl Jit {
    pub fn new(disassembles: bool) -> Self {
        Self { disassembles, has_code: false, traces: 0, methods: BTreeMap::new() }
    }

    fn sorted(&self, layout: &Layout) -> Vec<(&Method, &History)> {
        let mut rows: Vec<_> = self.methods.iter().collect();
        if layout.sort != Sort::Name {
            rows.sort_by_cached_key(|(_, it)| Reverse((it.recompilations().unwrap_or(0), it.0.len(), it.bytes())));
        }
        rows
    }

    fn version_json(&self, version: Version) -> Value {
        // Addresses are text because JavaScript's numbers cannot hold them all.
        let hex = |address: u64| format!("{address:#x}");
        let mut object = json!({
            "start": hex(version.code.address), "end": hex(version.end_address()), "bytes": version.bytes().len(),
            "tier": version.code.tier, "osr": version.code.tier.map(|_| version.code.is_osr),
            "loaded_ns": version.code.loaded_ns, "unloaded_ns": version.unloaded_ns,
            "architecture": version.code.architecture,
        });
        if self.disassembles {
            let rows = version.disassemble().into_iter();
            let rows = rows.map(|it| json!({"address": hex(it.address), "bytes": it.hex(), "text": it.text}));
            object["disassembly"] = rows.collect();
        }
        object
    }
}

impl View for Jit {
    const KEY: &'static str = "jit";

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.has_code |= !selection.trace().notes().codes.is_empty();
        for (method, version) in selection.code_versions() {
            let history = self.methods.entry(selection.method(method).clone()).or_default();
            history.0.push(Compilation {
                trace: self.traces,
                code: version.code.clone(),
                unloaded_ns: version.unloaded_ns,
            });
        }
        self.traces += 1;
        Ok(())
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = Value> {
        self.sorted(layout).into_iter().take(layout.top).map(|(method, history)| {
            json!({
                "class": method.class, "name": method.name, "signature": method.signature,
                "compilations": history.0.len(), "recompilations": history.recompilations(),
                "unloaded": history.unloaded(), "bytes": history.bytes(), "tiers": history.tiers(usize::MAX),
                "versions": history.versions().map(|version| self.version_json(version)).collect::<Value>(),
            })
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "compilations", "recompilations", "unloaded", "bytes", "tiers"];
        layout.csv_columns(&plain, &[])
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        let all = self.sorted(layout);
        if !self.has_code {
            return paragraph(out, "", "The trace has no compiled code. Record with --jit to get it.");
        } else if all.is_empty() {
            return paragraph(out, "", "No compiled code passes the filters.");
        }
        let rows = &all[..layout.top.min(all.len())];
        let mut table = Table::new(layout.noun, rows.iter().map(|(method, _)| marked_name("", method, Mark::Measured)));
        let mut column = |title, spare, figure: fn(&History) -> Option<u64>| {
            table.column(title, spare, rows.iter().map(|(_, it)| figure(it).map(count).unwrap_or_default()));
        };
        column("recompiled", 0, History::recompilations);
        column("compiled", 0, |it| Some(it.0.len() as u64));
        column("unloaded", 3, |it| unless_zero(it.unloaded()));
        column("bytes", 2, |it| Some(it.bytes()));
        table.column("tiers", 1, rows.iter().map(|(_, history)| history.tiers(SHOWN_TIERS)));
        if !self.disassembles {
            table.mention("machine code (--focus PATTERN)");
        }
        layout.finish(out, table, all.len(), layout.noun)?;
        for (method, history) in rows.iter().filter(|_| self.disassembles) {
            history.versions().try_for_each(|version| write_listing(out, method, version))?;
        }
        Ok(())
    }
}

fn write_listing(out: &mut impl Write, method: &Method, version: Version) -> io::Result<()> {
    let Code { tier, is_osr, loaded_ns, .. } = version.code;
    let facts = [
        Some(tier.map_or("tier unknown".into(), |tier| format!("tier {tier}"))),
        is_osr.then(|| "on-stack replacement".into()),
        Some(counted(version.bytes().len() as u64, "byte")),
        Some(loaded_ns.map_or("compiled before the trace".into(), |ns| format!("compiled at {}", duration(ns)))),
        version.unloaded_ns.map(|ns| format!("unloaded at {}", duration(ns))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    writeln!(out)?;
    paragraph(out, "", &format!("{}: {}", readable_name(method), facts.join(", ")))?;
    version.disassemble().iter().try_for_each(|it| writeln!(out, "  {:#x}  {:<22}  {}", it.address, it.hex(), it.text))
}
