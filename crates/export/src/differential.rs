//! A flame graph of the new trace, coloured by how each frame's time differs from the old one's.
//!
//! inferno's own differential mode colours by a frame's own time, which leaves the caller that made the difference pale.
//! So each frame's name starts with the change of its whole time, and that name is given a colour.

use std::io::Write;

use callreel_analysis::units::duration;
use callreel_analysis::{Caveat, Selection, TreePair};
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
const MAX_DEPTH: usize = 1000;
const NEW: usize = 1;
const GREY: Color = Color { r: 215, g: 215, b: 215 };

#[derive(Default)]
pub struct Differential {
    names: IndexSet<String, RandomState>,
    trees: TreePair,
    clocks: Option<Clocks>,
}

impl Differential {
    /// Takes the old trace, and then the new one. Frames are the same if `name` gives them the same name.
    pub fn add(&mut self, selection: &Selection, name: impl Fn(&Method) -> String, progress: &dyn Progress) -> Result {
        let clocks = selection.clocks();
        let limit = ExportError::Limit;
        selection.require_timeline("a flame graph").map_err(|error| limit(error.to_string()))?;
        if !selection.trace().facts().has_times || self.clocks.get_or_insert(clocks).has_wall() != clocks.has_wall() {
            return Err(limit("a flame graph needs times on the same clock in both traces".into()));
        }
        Ok(self.trees.add(selection, |method| self.names.insert_full(name(method)).0, progress)?)
    }

    /// A frame is grey if `is_noise` says so of its old and new time.
    pub fn write(
        self,
        out: &mut impl Write,
        title: &str,
        caveats: &[Caveat],
        is_noise: impl Fn(u64, u64) -> bool,
    ) -> Result {
        let whole = self.trees.whole_ns()[NEW];
        let is_real = self.trees.real_changes(is_noise);
        if whole == u64::MAX {
            return Err(ExportError::Limit("the times add up to over 500 years".into()));
        }
        let mut palette = PaletteMap::default();
        let mut lines = HashMap::<usize, (Vec<&str>, String, u64)>::default();
        // inferno's own frame at the bottom has no name.
        palette.insert("", GREY);
        for (index, node) in self.trees.nodes().iter().enumerate() {
            let has_room = |parent: usize| lines.get(&parent).is_some_and(|(above, ..)| above.len() < MAX_DEPTH);
            if node.ns[NEW] <= whole / NARROWEST || !node.parent.is_none_or(has_room) {
                continue;
            }
            let (change, colour) = describe(node.ns, node.error_ns, !is_real[index]);
            let label = frame(&format!("[{change}] {}", self.names[node.name]));
            palette.insert(&label, colour);
            let mut order = Vec::new();
            let mut path = String::new();
            if let Some((above, above_path, own_ns)) = node.parent.and_then(|parent| lines.get_mut(&parent)) {
                order = above.clone();
                path = format!("{above_path};");
                *own_ns = own_ns.saturating_sub(node.ns[NEW]);
            }
            order.push(&self.names[node.name]);
            lines.insert(index, (order, path + &label, node.ns[NEW]));
        }
        let mut lines: Vec<_> = lines.into_values().filter(|(.., own_ns)| *own_ns > 0).collect();
        lines.sort_unstable();
        let lines: Vec<_> = lines.into_iter().map(|(_, path, own_ns)| format!("{path} {own_ns}")).collect();

        let title = title.to_owned();
        let caveats = [caveats, self.trees.caveats()].concat();
        let clocks = self.clocks.unwrap_or_default();
        let about = About { title, caveats, clocks, is_sampled: false, only_counts: false };
        let subject = format!("new {}: red is slower, blue faster, grey within the noise", about.clock_name());
        let mut canvas = Canvas::new(&about, &subject, "ns");
        canvas.options.palette_map = Some(&mut palette);
        canvas.options.bgcolors = Some(BackgroundColor::Grey);
        canvas.draw(&lines, out)
    }
}

/// The colour follows from the text alone, since frames of one name share theirs.
fn describe([old, new]: [u64; 2], error_ns: u64, is_noise: bool) -> (String, Color) {
    let amount = format!("{}{}", if new < old { "-" } else { "+" }, duration(old.abs_diff(new)));
    let amount = if error_ns > 0 { format!("{amount} ±{}, sampled", duration(error_ns)) } else { amount };
    if is_noise {
        return (format!("{amount}, noise"), GREY);
    }
    let percent = (old.abs_diff(new) as f64 * 100.0 / old.max(1) as f64).round();
    let part = if new < old { percent / 100.0 } else { percent / (100.0 + percent) };
    let pale = (225.0 - 125.0 * if old == 0 { 1.0 } else { part }) as u8;
    let text = if old == 0 { format!("{amount}, new") } else { format!("{amount}, {percent}%") };
    (text, if new < old { Color::new(pale, pale.saturating_add(25), 255) } else { Color::new(255, pale, pale) })
}
