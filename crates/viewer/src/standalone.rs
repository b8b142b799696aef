//! The page as one file, with the answers about sums inside it.

use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD as BASE64;
use base64::write::EncoderWriter;
use callreel_analysis::views::labels::{Requests, Statements, Tests};
use callreel_analysis::views::paths::{Paths, Wanted, Weight};
use callreel_analysis::views::{Layout, View};
use callreel_analysis::{Allocations, CallGraph, CallTimes, Caveat, Filters, MethodTable, Profile, Selection};
use callreel_source::Progress;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::answers::Answer;
use crate::page;
use crate::question::Refusal;
use crate::replies::findings::{self, Explained};
use crate::replies::methods::{self, Marks};
use crate::replies::overview::{Overview, Session, TraceFacts};
use crate::replies::{self, Clock, Listed, allocations, labels, plain, tree};
use crate::scope::Scope;

/// For each tree. They keep the file to a few megabytes.
const TREE_ROWS: usize = 8000;
/// The heaviest classes get sites and stacks of their own.
const ALLOCATED_CLASSES: usize = 10;
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// Sums any number of selections by method name.
pub struct Standalone {
    /// With the layout of the first.
    traces: Option<(TraceFacts, Layout)>,
    scope: Scope,
    names: MethodTable,
    marks: Marks,
    profile: Profile,
    paths: Paths,
    graph: CallGraph,
    /// By [`Clock`].
    call_times: [CallTimes; 2],
    allocations: Allocations,
    labels: (Requests, Statements, Tests),
    /// Of a single trace.
    explanation: Option<Explained>,
}

impl Default for Standalone {
    fn default() -> Self {
        Self {
            traces: None,
            scope: Scope::default(),
            names: MethodTable::default(),
            marks: Marks::default(),
            profile: Profile::with_spreads(),
            paths: Paths::default(),
            graph: CallGraph::default(),
            call_times: Default::default(),
            allocations: Allocations::default(),
            labels: Default::default(),
            explanation: None,
        }
    }
}

impl Standalone {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), Refusal> {
        let facts = TraceFacts::of(selection);
        self.scope = Scope::of(selection.filters());
        selection.methods().iter().for_each(|method| _ = self.names.intern(method));
        // This comes first, since its memory is free again afterwards.
        self.explanation = None;
        if self.traces.is_none() && selection.trace().facts().calls > 0 {
            let as_recorded = selection.refiltered(&Filters { compensate: false, ..selection.filters().clone() })?;
            self.explanation = Some(findings::explain(&as_recorded, &self.names, progress)?);
        }
        self.marks.add(selection, &self.names)?;
        self.profile.add(selection, progress)?;
        self.paths.add(selection, progress)?;
        self.graph.add(selection, progress)?;
        self.allocations.add(selection)?;
        self.labels.0.add(selection, progress)?;
        self.labels.1.add(selection, progress)?;
        self.labels.2.add(selection, progress)?;
        for clock in &facts.clocks {
            self.call_times[*clock as usize].add(selection, clock.alone(), &self.names, progress)?;
        }
        match &mut self.traces {
            Some((all, _)) => all.absorb(&facts),
            None => self.traces = Some((facts, Layout::of(selection))),
        }
        Ok(())
    }

    /// `caveats` are those of all the selections.
    pub fn write(self, out: &mut impl Write, title: &str, caveats: &[Caveat]) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let policy = format!("<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">");
        out.write_all(page::start(&format!("{policy}\n<style>{}</style>", page::STYLE)).as_bytes())?;
        write!(out, "<script type=\"application/json\" id=\"answers\">[")?;
        let mut separator = "";
        self.answers(title, caveats, |key, answer| {
            // In a script element only `<` can end the data or start a comment.
            let key = serde_json::to_string(key)?.replace('<', "\\u003c");
            write!(out, "{}[{key},\"", std::mem::replace(&mut separator, ","))?;
            write_packed(&mut out, &answer)?;
            write!(out, "\"]")
        })?;
        write!(out, "]</script>\n<script>{}</script>{}", page::SCRIPT, page::END)?;
        out.flush()
    }

    /// By the keys that `web/src/api.ts` makes of its questions. Each sum is dropped once it has been written.
    fn answers(
        self,
        title: &str,
        caveats: &[Caveat],
        mut each: impl FnMut(&str, Answer) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { traces, scope, names, marks, profile, paths, graph, call_times, allocations, labels, explanation } =
            self;
        let Some((mut trace, first)) = traces else { return Ok(()) };
        let layout = &Layout {
            has_wall: trace.clocks.contains(&Clock::Wall),
            has_cpu: trace.clocks.contains(&Clock::Cpu),
            has_counts: !trace.is_sampled,
            ..first
        };
        let mut weights = vec![("calls", Weight::Calls)];
        for &clock in &trace.clocks {
            let histograms = methods::histograms(&call_times[clock as usize], None);
            each(&format!("histograms {}", clock.name()), Answer::Histograms(histograms))?;
            weights.push((clock.name(), Weight::Time(clock.alone())));
        }
        drop(call_times);
        for ((name, weight), is_bottom_up) in weights.into_iter().flat_map(|weight| [(weight, false), (weight, true)]) {
            let first_children = Some(tree::FIRST_CHILDREN);
            let wanted = Wanted { path: &[], is_bottom_up, weight, rows: TREE_ROWS, first_children, sought: None };
            each(&format!("tree {name} {is_bottom_up}"), Answer::Tree(tree::tree(&paths, &names, layout, wanted)))?;
        }
        drop(paths);
        let called = methods::names(&profile, &names, &marks);
        trace.name = title.to_owned();
        trace.caveats = replies::caveats(caveats);
        trace.has_code = false;
        let overview = Overview { trace, timeline: None, old: None, initial: &scope, names: called };
        each(
            "session",
            Answer::Session(Session { edition: 0, is_live: false, is_heap: false, overview: Some(overview) }),
        )?;
        let rows = methods::table(&profile, &names, layout, None);
        each("methods", Answer::Methods(Listed { rows, caveats: replies::caveats(caveats) }))?;
        drop(profile);
        each("edges", Answer::Edges(methods::edges(&graph, &names, layout, None)))?;
        each("allocations", Answer::Allocations(allocations::allocations(&allocations, None)))?;
        for class in allocations.by_class().iter().take(ALLOCATED_CLASSES).map(|row| plain(row.class)) {
            let tables = allocations::allocations(&allocations, Some(&class));
            each(&format!("allocations {class}"), Answer::Allocations(tables))?;
        }
        each("requests", Answer::Requests(labels::requests(&labels.0, layout, None)))?;
        each("tests", Answer::Requests(labels::requests(&labels.2, layout, None)))?;
        each("sql", Answer::Statements(labels::statements(&labels.1, layout, None)))?;
        explanation.map_or(Ok(()), |explanation| each("explain", Answer::Explained(&explanation)))
    }
}

/// As JSON, in gzip, in base64. The page unpacks only the answers that it shows.
fn write_packed(out: &mut impl Write, answer: &Answer) -> io::Result<()> {
    let mut json =
        BufWriter::with_capacity(1 << 16, GzEncoder::new(EncoderWriter::new(out, &BASE64), Compression::new(3)));
    serde_json::to_writer(&mut json, answer)?;
    json.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.finish().map(drop)
}
