//! A flame graph, drawn by inferno from folded stacks.

use std::io::Write;

use callreel_analysis::text::{Plain, qualified_name};
use callreel_analysis::units::duration;
use callreel_analysis::{Caveat, Selection};
use callreel_model::Clocks;
use callreel_source::Progress;
use foldhash::HashMap;
use inferno::flamegraph;
use inferno::flamegraph::color::{Color, PaletteMap};

use super::folded::{frame, frames, thread_frame};
use super::stacks::{Stack, outwards};
use super::sums::{Stacks, Sums};
use crate::about::About;
use crate::error::Result;
use crate::writer::{Out, User, Writer};
use crate::{ExportError, Options, Weight};

/// A frame narrower than the whole over this is left to its caller, which bounds the file's size.
pub(crate) const NARROWEST: u64 = 5000;
/// The graph's script is inferno's, whose licence asks that copies say so.
const SCRIPT_NOTICE: &str = "Drawn by inferno. Its script is under the CDDL 1.0; the source is at \
                             https://github.com/jonhoo/inferno";

pub(crate) struct Svg<'a> {
    out: Out<'a>,
    sums: Sums,
}

impl<'a> Svg<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self { out, sums: Sums::new(options) }
    }

    /// The folded lines of the stacks that are wide enough, from left to right. Sampled frames get their colours.
    fn lines<'t>(&'t self, about: &About, palette: &mut PaletteMap, user: &User) -> Result<Vec<String>> {
        let Stacks { list: stacks, methods } = self.sums.weighed(user);
        let weight = self.sums.weight();
        let mut own: Vec<_> = stacks.iter().map(|stack| weight.of(stack, about)).collect();
        let total = own.iter().try_fold(0u64, |total, own| total.checked_add(*own));
        let total = total.ok_or_else(|| ExportError::Limit("the figures add up to more than 64 bits hold".into()))?;
        let narrowest = total / NARROWEST;
        let mut widths = own.clone();
        let mut is_pruned = false;
        for (index, stack) in stacks.iter().enumerate().rev() {
            let Some(caller) = stack.caller else { continue };
            widths[caller] += widths[index];
            if widths[index] < narrowest {
                is_pruned |= widths[index] > 0;
                own[caller] += std::mem::take(&mut own[index]);
            }
        }
        if is_pruned {
            user.tell("Frames under 0.02 % of the whole are left to their callers; --focus enlarges a part.");
        }
        // A narrow frame shows only the end of its name, so parameters are added only to tell siblings apart.
        let short: Vec<_> = methods.all().iter().map(|method| frame(&qualified_name(method))).collect();
        let long = frames(&methods);
        let mut namesakes = HashMap::<_, u32>::default();
        let place = |stack: &Stack<'t>| (stack.thread, stack.caller, &short[stack.method.get()]);
        for (stack, _) in
            stacks.iter().zip(widths).filter(|(stack, width)| stack.caller.is_none() || *width >= narrowest)
        {
            *namesakes.entry(place(stack)).or_default() += 1;
        }
        let name =
            |stack: &Stack<'t>| &(if namesakes[&place(stack)] > 1 { &long } else { &short })[stack.method.get()][..];
        let paths = stacks.iter().zip(own).filter(|(_, own)| *own > 0).map(|(stack, own)| {
            let mut path: Vec<_> = outwards(&stacks, stack).map(name).collect();
            path.reverse();
            (stack.thread, path, own, stack)
        });
        let mut paths: Vec<_> = paths.collect();
        paths.sort_unstable_by(|one, other| (one.0, &one.1).cmp(&(other.0, &other.1)));
        let mut marked = |stack: &Stack<'t>| {
            let Some(estimate) = stack.sampled.filter(|_| weight == Weight::Time) else {
                return name(stack).to_owned();
            };
            let partly = if stack.calls > 0 { "partly " } else { "" };
            let error = duration(estimate.error().main_ns(about.clocks));
            let label = format!("[{partly}sampled ±{error}] {}", name(stack));
            palette.insert(&label, sampled_colour(name(stack)));
            label
        };
        let line = |(thread, _, own, stack): (Option<&str>, _, u64, &Stack<'t>)| {
            let mut path: Vec<_> = outwards(&stacks, stack).map(&mut marked).chain(thread.map(thread_frame)).collect();
            path.reverse();
            format!("{} {own}", path.join(";"))
        };
        Ok(paths.into_iter().map(line).collect())
    }
}

/// A blue that differs by name, beside the warm colours of traced frames.
fn sampled_colour(name: &str) -> Color {
    let shade = name.bytes().fold(0_u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte)) % 50;
    Color::new(110 + shade, 175 + shade, 235)
}

impl Writer for Svg<'_> {
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, _: &User) -> Result {
        self.sums.add(selection, progress)
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.sums.caveats()
    }

    fn holds_allocations(&self) -> bool {
        self.sums.weight().is_of_allocations()
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        let mut palette = PaletteMap::default();
        let lines = self.lines(about, &mut palette, user)?;
        let (subject, unit) = match self.sums.weight() {
            Weight::Time => (about.clock_name(), "ns"),
            Weight::Calls => ("calls", "calls"),
            Weight::Bytes => ("allocated bytes", "bytes"),
            Weight::Objects => ("allocated objects", "objects"),
        };
        let legend = if palette.iter().next().is_some() { ", from samples where blue" } else { "" };
        let subject = format!("{subject}{legend}");
        let mut canvas = Canvas::new(about, &subject, unit);
        canvas.options.palette_map = Some(&mut palette);
        canvas.draw(&lines, &mut self.out)?;
        if about.clocks == Clocks::Dual && self.sums.weight() == Weight::Time {
            user.tell("A flame graph shows one clock, so it has wall time; --clock cpu gives the other.");
        }
        Ok(())
    }
}

/// Draws folded lines from left to right, with a title and the caveats.
pub(crate) struct Canvas<'a> {
    pub options: flamegraph::Options<'a>,
    about: &'a About,
    subject: &'a str,
}

impl<'a> Canvas<'a> {
    pub fn new(about: &'a About, subject: &'a str, unit: &str) -> Self {
        let mut options = flamegraph::Options::default();
        options.title = text(&about.title);
        options.subtitle = Some(about.one_line(subject));
        options.count_name = unit.into();
        options.name_type = "Method:".into();
        options.deterministic = true;
        options.min_width = 0.0;
        options.notes = SCRIPT_NOTICE.into();
        // inferno's own sorting splits a frame whose name starts another's. As a chart it only reverses the lines.
        options.flame_chart = true;
        Self { options, about, subject }
    }

    pub fn draw(mut self, lines: &[String], out: &mut impl Write) -> Result {
        let about = self.about;
        let subject = self.subject;
        let mut drawing = Vec::new();
        if lines.is_empty() {
            let title = markup(&about.one_line(&format!("{}: no {subject} to draw", about.title)));
            write!(drawing, r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="40">"#)?;
            write!(drawing, r#"<text x="10" y="24" font-family="monospace">{title}</text></svg>"#)?;
        } else {
            flamegraph::from_lines(&mut self.options, lines.iter().rev().map(String::as_str), &mut drawing)?;
        }
        let notes: Vec<_> = about.caveats.iter().map(|caveat| markup(&caveat.message)).collect();
        out.write_all(drawing.strip_suffix(b"</svg>").expect("a drawing ends with its root's end"))?;
        writeln!(out, "<desc>{}</desc></svg>", notes.join("\n"))?;
        Ok(out.flush()?)
    }
}

/// Without the characters that XML cannot hold at all.
pub(super) fn text(text: &str) -> String {
    Plain(text).to_string().replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

fn markup(raw: &str) -> String {
    text(raw).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
