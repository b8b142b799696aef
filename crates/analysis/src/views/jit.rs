//! The view of what the JIT compiler made of each method.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use callreel_model::Method;
use callreel_model::note::Code;
use callreel_source::{Progress, SourceError};
use serde::Serialize;
use ts_rs::TS;

use super::cells::{Mark, marked_name, unless_zero};
use super::row::MethodNames;
use super::{Layout, Sort, View};
use crate::Selection;
use crate::code::{Version, recompilations};
use crate::table::Table;
use crate::text::readable_name;
use crate::units::{count, counted, duration};

/// Text names this many tiers of a method, the latest ones.
const SHOWN_TIERS: usize = 8;

#[derive(Serialize, TS)]
pub struct JitRow<'a> {
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    pub compilations: usize,
    /// Null if a tier is unknown.
    pub recompilations: Option<u64>,
    pub unloaded: u64,
    pub bytes: u64,
    /// Such as `3 4% 4`, where `%` is HotSpot's own mark for on-stack replacement.
    pub tiers: String,
    pub versions: Vec<VersionRow<'a>>,
}

/// Addresses are text because JavaScript's numbers cannot hold them all.
#[derive(Serialize, TS)]
pub struct VersionRow<'a> {
    pub start: String,
    pub end: String,
    pub bytes: usize,
    pub tier: Option<u32>,
    pub osr: Option<bool>,
    pub loaded_ns: Option<u64>,
    pub unloaded_ns: Option<u64>,
    pub architecture: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub disassembly: Option<Vec<InstructionRow>>,
}

#[derive(Serialize, TS)]
pub struct InstructionRow {
    pub address: String,
    pub bytes: String,
    pub text: String,
}

impl InstructionRow {
    pub fn all(version: Version) -> Vec<Self> {
        let instructions = version.disassemble().into_iter();
        instructions.map(|it| Self { address: format!("{:#x}", it.address), bytes: it.hex(), text: it.text }).collect()
    }
}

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

    fn tiers(&self) -> String {
        let tier = |Compilation { code, .. }: &Compilation| match code.tier {
            Some(tier) => format!("{tier}{}", if code.is_osr { "%" } else { "" }),
            None => "?".to_owned(),
        };
        self.0.iter().map(tier).collect::<Vec<_>>().join(" ")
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

    fn version_row<'a>(&self, version: Version<'a>) -> VersionRow<'a> {
        let code = version.code;
        VersionRow {
            start: format!("{:#x}", code.address),
            end: format!("{:#x}", version.end_address()),
            bytes: version.bytes().len(),
            tier: code.tier,
            osr: code.tier.map(|_| code.is_osr),
            loaded_ns: code.loaded_ns,
            unloaded_ns: version.unloaded_ns,
            architecture: &code.architecture,
            disassembly: self.disassembles.then(|| InstructionRow::all(version)),
        }
    }
}

impl View for Jit {
    const NAME: &'static str = "jit";
    const SUMS_CALLS: bool = false;
    type Row<'a> = JitRow<'a>;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.has_code |= !selection.trace().notes().codes.is_empty();
        for (method, version) in selection.code_versions() {
            let history = self.methods.entry(Method::clone(selection.method(method))).or_default();
            history.0.push(Compilation {
                trace: self.traces,
                code: version.code.clone(),
                unloaded_ns: version.unloaded_ns,
            });
        }
        self.traces += 1;
        Ok(())
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = JitRow<'_>> {
        self.sorted(layout).into_iter().take(layout.top).map(|(method, history)| JitRow {
            method: method.into(),
            compilations: history.0.len(),
            recompilations: history.recompilations(),
            unloaded: history.unloaded(),
            bytes: history.bytes(),
            tiers: history.tiers(),
            versions: history.versions().map(|version| self.version_row(version)).collect(),
        })
    }

    fn columns(layout: &Layout) -> Vec<String> {
        let plain = ["class", "name", "signature", "compilations", "recompilations", "unloaded", "bytes", "tiers"];
        layout.csv_columns(&plain, &[])
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        if !self.has_code {
            return layout.paragraph(out, "", "The trace has no compiled code. Record with --jit to get it.");
        } else if self.methods.is_empty() {
            return layout.paragraph(out, "", "No compiled code passes the filters.");
        }
        let rows: Vec<_> = self.rows(layout).collect();
        let mut table = Table::new(layout.noun, rows.iter().map(|row| marked_name("", row.method, Mark::Measured)));
        let mut column = |title, spare, figure: fn(&JitRow) -> Option<u64>| {
            table.column(title, spare, rows.iter().map(|row| figure(row).map(count).unwrap_or_default()));
        };
        column("recompiled", 0, |row| row.recompilations);
        column("compiled", 0, |row| Some(row.compilations as u64));
        column("unloaded", 3, |row| unless_zero(row.unloaded));
        column("bytes", 2, |row| Some(row.bytes));
        table.column("tiers", 1, rows.iter().map(|row| latest_tiers(&row.tiers)));
        if !self.disassembles {
            table.mention("machine code (--focus PATTERN)");
        }
        layout.finish(out, table, self.methods.len(), layout.noun)?;
        for row in &rows {
            row.versions.iter().try_for_each(|version| write_listing(out, layout, row.method, version))?;
        }
        Ok(())
    }
}

fn latest_tiers(tiers: &str) -> String {
    let start = tiers.rmatch_indices(' ').nth(SHOWN_TIERS - 1);
    start.map_or_else(|| tiers.to_owned(), |(start, _)| format!("…{}", &tiers[start..]))
}

fn write_listing(out: &mut impl Write, layout: &Layout, method: MethodNames, version: &VersionRow) -> io::Result<()> {
    let VersionRow { tier, osr, loaded_ns, disassembly: Some(instructions), .. } = version else { return Ok(()) };
    let facts = [
        Some(tier.map_or("tier unknown".into(), |tier| format!("tier {tier}"))),
        (*osr == Some(true)).then(|| "on-stack replacement".into()),
        Some(counted(version.bytes as u64, "byte")),
        Some(loaded_ns.map_or("compiled before the trace".into(), |ns| format!("compiled at {}", duration(ns)))),
        version.unloaded_ns.map(|ns| format!("unloaded at {}", duration(ns))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    writeln!(out)?;
    layout.paragraph(out, "", &format!("{}: {}", readable_name(&method.to_method()), facts.join(", ")))?;
    instructions.iter().try_for_each(|it| writeln!(out, "  {}  {:<22}  {}", it.address, it.bytes, it.text))
}
