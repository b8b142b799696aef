//! Folded stacks: a line for each stack, with semicolons between its frames and its own weight at the end.

use std::io::Write;

use callreel_analysis::text::Plain;
use callreel_analysis::{Caveat, MethodTable, Selection};
use callreel_model::Clocks;
use callreel_source::Progress;

use super::stacks::{Stack, outwards};
use super::sums::{Stacks, Sums};
use crate::about::About;
use crate::error::Result;
use crate::names::labels;
use crate::writer::{Out, User, Writer};
use crate::{Options, Weight};

const COMFORTABLE_MEGABYTES: u64 = 500;

pub(crate) struct Folded<'a> {
    out: Out<'a>,
    sums: Sums,
}

impl<'a> Folded<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self { out, sums: Sums::new(options) }
    }
}

impl Writer for Folded<'_> {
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
        let Stacks { list: stacks, methods } = self.sums.weighed(user);
        let weight = self.sums.weight();
        let frames = frames(&methods);
        let mut path = Vec::new();
        let mut bytes = 0;
        for stack in stacks.iter().filter(|stack| weight.of(stack, about) > 0) {
            let thread = stack.thread.map(|name| thread_frame(name) + ";").unwrap_or_default();
            self.out.write_all(thread.as_bytes())?;
            path.extend(outwards(&stacks, stack).map(|stack| &frames[stack.method.get()]));
            while let Some(frame) = path.pop() {
                self.out.write_all(frame.as_bytes())?;
                self.out.write_all(if path.is_empty() { b" " } else { b";" })?;
                bytes += frame.len() as u64 + 1;
            }
            writeln!(self.out, "{}", weight.of(stack, about))?;
            if bytes > COMFORTABLE_MEGABYTES * 1_000_000 {
                bytes = 0;
                user.too_big(COMFORTABLE_MEGABYTES, "MB", "flame graph tools", "");
            }
        }
        if weight == Weight::Time && stacks.iter().any(|stack| stack.sampled.is_some()) {
            user.tell("Folded stacks cannot mark the frames whose times come from samples; svg and pprof do.");
        }
        user.tell(format!("Folded stacks have no room for units or warnings: the numbers are {}.", weight.unit(about)));
        Ok(self.out.flush()?)
    }
}

impl Weight {
    pub(super) fn of(self, stack: &Stack, about: &About) -> u64 {
        match self {
            Self::Time => stack.exclusive.main_ns(about.clocks),
            Self::Calls => stack.calls,
            Self::Bytes => stack.bytes,
            Self::Objects => stack.objects,
        }
    }

    pub(super) fn unit(self, about: &About) -> String {
        match (self, about.clocks) {
            (Self::Calls, _) => "calls".into(),
            (Self::Bytes, _) => "allocated bytes".into(),
            (Self::Objects, _) => "allocated objects".into(),
            (Self::Time, Clocks::Dual) => "nanoseconds of wall time (--clock cpu gives the other clock)".into(),
            (Self::Time, _) => format!("nanoseconds of {}", about.clock_name()),
        }
    }
}

/// For each of the methods.
pub(super) fn frames(methods: &MethodTable) -> Vec<String> {
    labels(methods.all()).iter().map(|label| frame(label)).collect()
}

pub(super) fn thread_frame(name: &str) -> String {
    frame(&format!("[{name}]"))
}

/// The format has no escapes. Readers also take a leading `#` for a comment, a trailing number for a second weight and
/// a trailing `_[j]` for a colour, and SVG cannot hold the two non-characters.
pub(crate) fn frame(label: &str) -> String {
    let frame = Plain(label).to_string().replace(';', ":").replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    let last_word = frame.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_misread = last_word.chars().all(|c| c.is_ascii_digit() || c == '.')
        || frame.starts_with(|c: char| c == '#' || c.is_whitespace())
        || (frame.ends_with(']') && frame.contains("_["));
    if is_misread { format!("`{frame}`") } else { frame }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_readers_would_take_apart_are_quoted() {
        let frames = ["a.B.run2", "a.B.adds 1", "# a.b", "a.b_[j]", "a.b ", "a;b\nc"].map(frame);
        assert_eq!(frames, ["a.B.run2", "`a.B.adds 1`", "`# a.b`", "`a.b_[j]`", "`a.b `", "a:b\\nc"]);
    }
}
