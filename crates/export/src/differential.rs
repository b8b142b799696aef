//! A flame graph of the new trace, coloured by how each frame's time differs from the old one's.
//!
//! inferno's own differential mode colours by a frame's own time, which leaves the caller that made the difference pale.
//! So each frame's name starts with the change of its whole time, and that name is given a colour.

use std::io::Write;

use callreel_analysis::units::duration;
use callreel_analysis::{CallTree, Caveat, Selection};
use callreel_model::{Clocks, Method};
use callreel_source::Progress;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};

use crate::ExportError;
use crate::about::About;
use crate::error::Result;
use crate::summed::{Canvas, NARROWEST, frame};

/// Deeper frames are left to their callers.
const MAX_DEPTH: u32 = 1000;
const OLD: usize = 0;
const NEW: usize = 1;

struct Node {
    parent: Option<usize>,
    name: usize,
    depth: u32,
    /// Inclusive, old and new.
    ns: [u64; 2],
}

#[derive(Default)]
pub struct Differential {
    names: IndexSet<String, RandomState>,
    nodes: Vec<Node>,
    indices: HashMap<(Option<usize>, usize), usize>,
    clocks: Option<Clocks>,
    caveats: Vec<Caveat>,
}

impl Differential {
    /// Takes the old trace, and then the new one. Frames are the same if `name` gives them the same name.
    pub fn add(&mut self, selection: &Selection, name: impl Fn(&Method) -> String, progress: &dyn Progress) -> Result {
        let (side, clocks) = (if self.clocks.is_none() { OLD } else { NEW }, selection.clocks());
        let limit = ExportError::Limit;
        selection.require_timeline("a flame graph").map_err(|error| limit(error.to_string()))?;
        if !selection.trace().facts().has_times || self.clocks.get_or_insert(clocks).has_wall() != clocks.has_wall() {
            return Err(limit("a flame graph needs times on the same clock in both traces".into()));
        }
        let mut tree = CallTree::default();
        tree.add(selection, progress)?;
        self.caveats.extend(tree.caveats());
        let names: Vec<_> = tree.methods().all().iter().map(|method| self.names.insert_full(name(method)).0).collect();
        let mut here = Vec::with_capacity(tree.nodes().len());
        for node in tree.nodes() {
            let (parent, name) = (node.parent().map(|parent| here[parent.get()]), names[node.method.get()]);
            let depth = parent.map_or(0, |parent: usize| self.nodes[parent].depth + 1);
            let index = *self.indices.entry((parent, name)).or_insert_with(|| {
                self.nodes.push(Node { parent, name, depth, ns: [0; 2] });
                self.nodes.len() - 1
            });
            let sum = &mut self.nodes[index].ns[side];
            *sum = sum.saturating_add(node.inclusive.main_ns(clocks));
            here.push(index);
        }
        Ok(())
    }

    /// A frame is grey if `is_noise` says so of its old and new time.
    pub fn write(
        self,
        out: &mut impl Write,
        title: &str,
        caveats: &[Caveat],
        is_noise: impl Fn(u64, u64) -> bool,
    ) -> Result {
        let whole = self
            .nodes
            .iter()
            .filter(|node| node.parent.is_none())
            .try_fold(0u64, |sum, node| sum.checked_add(node.ns[NEW]));
        let whole = whole.ok_or_else(|| ExportError::Limit("the times add up to over 500 years".into()))?;
        let is_drawn = |node: &Node| node.ns[NEW] > whole / NARROWEST && node.depth < MAX_DEPTH;
        let mut is_real: Vec<_> = self.nodes.iter().map(|node| !is_noise(node.ns[OLD], node.ns[NEW])).collect();
        let change = |index: usize| self.nodes[index].ns[NEW] as f64 - self.nodes[index].ns[OLD] as f64;
        for (index, parent) in self.nodes.iter().enumerate().rev().filter_map(|(index, it)| Some((index, it.parent?))) {
            // A change is as real as that of a callee which makes most of it.
            is_real[parent] |= is_real[index] && (0.5..=2.0).contains(&(change(index) / change(parent)));
        }
        let (mut palette, mut lines) = (PaletteMap::default(), HashMap::<usize, (Vec<&str>, String, u64)>::default());
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, node)| is_drawn(node)) {
            let (change, colour) = describe(node.ns, !is_real[index]);
            let label = frame(&format!("[{change}] {}", self.names[node.name]));
            palette.insert(&label, colour);
            let (mut order, mut path) = (Vec::new(), String::new());
            if let Some((above, above_path, own_ns)) = node.parent.and_then(|parent| lines.get_mut(&parent)) {
                (order, path, *own_ns) = (above.clone(), format!("{above_path};"), own_ns.saturating_sub(node.ns[NEW]));
            }
            order.push(&self.names[node.name]);
            lines.insert(index, (order, path + &label, node.ns[NEW]));
        }
        let mut lines: Vec<_> = lines.into_values().filter(|(.., own_ns)| *own_ns > 0).collect();
        lines.sort_unstable();
        let lines: Vec<_> = lines.into_iter().map(|(_, path, own_ns)| format!("{path} {own_ns}")).collect();

        let (title, caveats, clocks) =
            (title.to_owned(), [caveats, &self.caveats].concat(), self.clocks.unwrap_or_default());
        let about = About { title, caveats, clocks, is_sampled: false, only_counts: false };
        let subject = format!("new {}: red is slower, blue faster, grey within the noise", about.clock_name());
        let mut canvas = Canvas::new(&about, &subject, "ns");
        canvas.options.palette_map = Some(&mut palette);
        canvas.options.bgcolors = Some(BackgroundColor::Grey);
        canvas.draw(&lines, out)
    }
}

/// The colour follows from the text alone, since frames of one name share theirs.
fn describe([old, new]: [u64; 2], is_noise: bool) -> (String, Color) {
    let amount = format!("{}{}", if new < old { "-" } else { "+" }, duration(old.abs_diff(new)));
    if is_noise {
        return (format!("{amount}, noise"), Color::new(215, 215, 215));
    }
    let percent = (old.abs_diff(new) as f64 * 100.0 / old.max(1) as f64).round();
    let part = if new < old { percent / 100.0 } else { percent / (100.0 + percent) };
    let pale = (225.0 - 125.0 * if old == 0 { 1.0 } else { part }) as u8;
    let text = if old == 0 { format!("{amount}, new") } else { format!("{amount}, {percent}%") };
    (text, if new < old { Color::new(pale, pale.saturating_add(25), 255) } else { Color::new(255, pale, pale) })
}
