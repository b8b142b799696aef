//! A call graph of the methods that matter most, for Graphviz.

use std::cmp::Reverse;
use std::io::Write;

use callreel_analysis::units::{count, counted, duration};
use callreel_analysis::{CallGraph, Edge, Figures, MethodFigures, MethodTimes, Profile, Selection};
use callreel_model::{Clocks, Method};
use callreel_source::Progress;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::svg::text;
use crate::Options;
use crate::about::About;
use crate::error::Result;
use crate::names::labels;
use crate::writer::{Out, User, Writer};

const COMFORTABLE_METHODS: usize = 300;
/// Graphviz's time grows fast with edges, so the lightest go once there are this many for each method.
const EDGES_PER_METHOD: usize = 3;
const LINE_CHARACTERS: usize = 110;
/// Graphviz refuses very long strings and very wide boxes.
const NAME_CHARACTERS: usize = 200;

const COUNTED_LEGEND: &str = "Dashed boxes are counted methods. Counters know no callers, so their arrows have only \
                              the traced calls. A dotted arrow may pass through counted methods.";

pub(crate) struct Dot<'a> {
    out: Out<'a>,
    profile: Profile,
    graph: CallGraph,
    top: usize,
}

impl<'a> Dot<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self { out, profile: Profile::default(), graph: CallGraph::default(), top: options.top }
    }
}

/// An arrow between two drawn methods, by their positions in the profile's rows.
struct Arrow {
    caller: usize,
    callee: usize,
    ns: u64,
    error_ns: u64,
    calls: u64,
    is_lower_bound: bool,
    is_indirect: bool,
    /// How many methods that are not drawn lie between them.
    skipped: u64,
}

/// Where there are no times, calls stand in for them.
fn times(row: &MethodFigures, about: &About) -> MethodTimes {
    if about.only_counts {
        return MethodTimes { inclusive_ns: row.calls, exclusive_ns: row.calls, ..MethodTimes::default() };
    }
    if about.clocks.has_wall() { row.wall } else { row.cpu }
}

/// Heaviest first.
fn all_arrows(rows: &[MethodFigures], edges: &[Edge], about: &About) -> Vec<Arrow> {
    fn key(method: &Method) -> [&str; 3] {
        [&method.class, &method.name, &method.signature]
    }
    let positions: HashMap<_, _> = rows.iter().enumerate().map(|(position, row)| (key(row.method), position)).collect();
    let arrows = edges.iter().filter(|edge| !edge.is_callee_untraced).filter_map(|edge| {
        let caller = *positions.get(&key(edge.caller?))?;
        let callee = *positions.get(&key(edge.callee))?;
        let Edge { figures: Figures { calls, .. }, is_lower_bound, is_indirect, .. } = *edge;
        let ns = if about.only_counts { calls } else { edge.figures.inclusive.main_ns(about.clocks) };
        let error_ns = edge.sampled.error().main_ns(about.clocks);
        Some(Arrow { caller, callee, ns, error_ns, calls, is_lower_bound, is_indirect, skipped: 0 })
    });
    let mut arrows: Vec<_> = arrows.collect();
    arrows.sort_by_key(|arrow| Reverse((arrow.ns, arrow.calls)));
    arrows
}

/// From each method to the other that spends most time in it.
fn main_callers(arrows: &[Arrow]) -> HashMap<usize, usize> {
    arrows.iter().rev().filter(|arrow| arrow.caller != arrow.callee).map(|arrow| (arrow.callee, arrow.caller)).collect()
}

/// By turns: the method with the most time of its own, its main caller, and the method with the most time in all.
fn choose(rows: &[MethodFigures], main_callers: &HashMap<usize, usize>, top: usize, about: &About) -> IndexSet<usize> {
    let ranked = |ns: fn(MethodTimes) -> u64| {
        let mut positions: Vec<_> = (0..rows.len()).collect();
        positions.sort_by_key(|row| Reverse((ns(times(&rows[*row], about)), rows[*row].calls)));
        positions
    };
    let turns = ranked(|times| times.exclusive_ns).into_iter().zip(ranked(|times| times.inclusive_ns));
    let turns = turns.flat_map(|(hot, wide)| [hot, main_callers.get(&hot).copied().unwrap_or(hot), wide]);
    let mut chosen: IndexSet<_> = turns.collect();
    chosen.truncate(top);
    chosen
}

/// The arrows from main callers come first, so that they are kept however light they are.
fn between(chosen: &IndexSet<usize>, all: Vec<Arrow>, main_callers: &HashMap<usize, usize>) -> Vec<Arrow> {
    let mut main = Vec::new();
    let mut others = Vec::new();
    for mut arrow in all.into_iter().filter(|arrow| chosen.contains(&arrow.callee)) {
        if main_callers.get(&arrow.callee) != Some(&arrow.caller) {
            others.extend(chosen.contains(&arrow.caller).then_some(arrow));
            continue;
        }
        let mut passed = HashSet::default();
        while !chosen.contains(&arrow.caller) && passed.insert(arrow.caller) {
            arrow.caller = main_callers.get(&arrow.caller).copied().unwrap_or(arrow.caller);
            arrow.skipped += 1;
        }
        main.extend(chosen.contains(&arrow.caller).then_some(arrow));
    }
    main.extend(others);
    main
}

impl Writer for Dot<'_> {
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, _: &User) -> Result {
        self.profile.add(selection, progress)?;
        Ok(self.graph.add(selection, progress)?)
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        let rows = self.profile.rows();
        let out = &mut self.out;
        let arrows = all_arrows(&rows, &self.graph.edges(), about);
        let main_callers = main_callers(&arrows);
        let chosen = choose(&rows, &main_callers, self.top, about);
        let mut arrows = between(&chosen, arrows, &main_callers);
        let total_ns = rows.iter().map(|row| times(row, about).exclusive_ns).fold(0, u64::saturating_add);
        let share = |ns: u64| (ns as f64 / total_ns.max(1) as f64).min(1.0);
        let calls = |calls, is_lower_bound| match (about.is_sampled, is_lower_bound, calls) {
            (true, ..) | (_, true, 0) => String::new(),
            (_, true, _) => format!("\\n≥{}", counted(calls, "call")),
            _ => format!("\\n{}", counted(calls, "call")),
        };

        let whole = match about.only_counts {
            true => counted(total_ns, "call"),
            false => format!("{} of {}", duration(total_ns), about.clock_name()),
        };
        let mut legend = vec![format!("{}: {whole} over all threads", about.title)];
        if chosen.len() < rows.len() {
            let drawn = count(chosen.len() as u64);
            let all = count(rows.len() as u64);
            legend.push(format!("The graph shows {drawn} of {all} methods; --top draws more."));
        }
        if let light @ 1.. = arrows.len().saturating_sub(EDGES_PER_METHOD * chosen.len()) {
            arrows.truncate(arrows.len() - light);
            legend.push(format!("The graph leaves out {}.", counted(light as u64, "light arrow")));
        }
        legend[1..].iter().for_each(|sentence| user.tell(sentence));
        legend.extend(chosen.iter().any(|position| rows[*position].is_counted).then(|| COUNTED_LEGEND.to_owned()));
        legend.extend(about.caveats.iter().map(|caveat| caveat.message.clone()));
        let legend: Vec<_> = legend.iter().flat_map(|line| wrap(line)).map(|line| format!("\"{line}\\l\"")).collect();
        writeln!(out, "digraph calls {{")?;
        writeln!(out, "  graph [fontname=Helvetica, labelloc=t, labeljust=l, label={}];", legend.join("\n    + "))?;
        writeln!(out, "  node [fontname=Helvetica, shape=box, style=\"filled,rounded\"];")?;
        writeln!(out, "  edge [fontname=Helvetica, fontsize=10, color=gray40];")?;

        let methods: Vec<_> = chosen.iter().map(|position| rows[*position].method.clone().into()).collect();
        for (&position, label) in chosen.iter().zip(labels(&methods)) {
            let row = &rows[position];
            let MethodTimes { inclusive_ns, exclusive_ns, error_ns, exclusive_error_ns } =
                times(&rows[position], about);
            let (package, class) = row.method.class.rsplit_once('.').unwrap_or(("", &row.method.class));
            let name = escape(&label[row.method.class.len() - class.len()..]);
            let package = if package.is_empty() { String::new() } else { escape(package) + "\\n" };
            let figure = |what, ns, error_ns| {
                let about_sign = if row.interpolated { "~" } else { "" };
                format!("\\n{what} {about_sign}{} ({:.1} %)", with_error(ns, error_ns), 100.0 * share(ns))
            };
            let times = if about.only_counts {
                String::new()
            } else {
                figure("self", exclusive_ns, exclusive_error_ns) + &figure("total", inclusive_ns, error_ns)
            };
            let figures = times + &calls(row.calls, row.is_lower_bound);
            let heat = share(exclusive_ns).sqrt();
            let style = format!("fontsize={:.0}, fillcolor=\"0.05 {:.2} 1\"", 11.0 + 14.0 * heat, 0.03 + 0.75 * heat);
            let style = style + if row.is_counted { ", style=\"filled,rounded,dashed\"" } else { "" };
            writeln!(
                out,
                "  m{position} [label=\"{package}{name}{figures}\", tooltip=\"{}\", {style}];",
                escape(&label)
            )?;
        }
        for Arrow { caller, callee, ns, error_ns, calls: number, is_lower_bound, is_indirect, skipped } in arrows {
            let calls = calls(number, is_lower_bound).replace("\\n", "\\n  ");
            let width = 1.0 + 5.0 * share(ns);
            // The figures are those of the last step, which not all of the caller's calls lead to.
            let (label, style) = match skipped {
                0 if about.only_counts => (format!("  {}", counted(number, "call")), "solid"),
                0 => (format!("  {}{calls}", with_error(ns, error_ns)), if is_indirect { "dotted" } else { "solid" }),
                _ => (format!("  via {}", counted(skipped, "method")), "dashed"),
            };
            writeln!(out, "  m{caller} -> m{callee} [label=\"{label}\", penwidth={width:.1}, style={style}];")?;
        }
        writeln!(out, "}}")?;

        if chosen.len() > COMFORTABLE_METHODS {
            user.too_big(COMFORTABLE_METHODS as u64, "methods", "Graphviz", ", or lower --top");
        }
        if about.clocks == Clocks::Dual && !about.only_counts {
            user.tell("The graph shows one clock, so it has wall time; --clock cpu gives the other.");
        }
        Ok(out.flush()?)
    }
}

fn with_error(ns: u64, error_ns: u64) -> String {
    if error_ns == 0 { duration(ns) } else { format!("{} ±{}", duration(ns), duration(error_ns)) }
}

/// For a quoted string, in which Graphviz reads backslash codes and HTML entities.
fn escape(raw: &str) -> String {
    let mut text = text(raw);
    if let Some((end, _)) = text.char_indices().nth(NAME_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Escaped lines.
fn wrap(sentence: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in sentence.split(' ').map(escape) {
        match lines.last_mut().filter(|line| line.len() + word.len() < LINE_CHARACTERS) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word),
        }
    }
    lines
}
