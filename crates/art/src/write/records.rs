//! Version 3: a text header and records of 14 bytes, in the form that the strictest readers accept.

use std::collections::HashSet;
use std::fmt::Write;

use callreel_model::{Action, Clocks, Method};

use super::packets::Summary;
use crate::layout::{HEADER_BYTES, MAGIC};

const VERSION: u16 = 3;
pub const RECORD_BYTES: usize = 14;
/// Ids are four times a method's position, and some readers take them for signed.
pub const MAX_METHODS: usize = (1 << 29) - 1;
/// dmtracedump's arrays end here, and Android Studio's ids turn negative.
pub const MAX_THREAD_ID: u16 = i16::MAX as u16;

/// Gives each thread of a file an id of its own, from 1 to [`MAX_THREAD_ID`].
#[derive(Default)]
pub struct ThreadIds {
    taken: HashSet<u16>,
    /// No id up to this one is free.
    last_given: u16,
}

impl ThreadIds {
    /// `wanted` if it fits and is free, and otherwise the lowest free id, if there is one.
    pub fn take(&mut self, wanted: u32) -> Option<u16> {
        if let Ok(id @ 1..=MAX_THREAD_ID) = u16::try_from(wanted)
            && self.taken.insert(id)
        {
            return Some(id);
        }
        self.last_given = (self.last_given + 1..=MAX_THREAD_ID).find(|id| self.taken.insert(*id))?;
        Some(self.last_given)
    }
}

/// Everything before the first record. A method's position in `methods` is what [`record`] takes.
pub fn header<'a>(
    out: &mut Vec<u8>,
    summary: &Summary,
    is_sampled: bool,
    threads: impl Iterator<Item = (u16, &'a str)>,
    methods: impl Iterator<Item = &'a Method>,
) {
    let Summary { clocks, overflow, elapsed_ns, events, clock_overhead_ns, vm, pid, .. } = summary;
    let clock = match clocks {
        Clocks::Wall => "wall",
        Clocks::Cpu => "thread-cpu",
        Clocks::Dual => "dual",
    };
    let elapsed_us = elapsed_ns / 1000;
    let vm = field(vm, "unknown").replace('=', " ");
    let mut text = format!(
        "*version\n{VERSION}\ndata-file-overflow={overflow}\nclock={clock}\nelapsed-time-usec={elapsed_us}\n\
         num-method-calls={events}\nclock-call-overhead-nsec={clock_overhead_ns}\nvm={vm}\npid={pid}\n"
    );
    text += &summary.allocation_lines();
    if is_sampled {
        // Our own key. It is written only when needed, since some older parsers refuse keys that they do not know.
        text += "sampled=true\n";
    }
    text += "*threads\n";
    for (id, name) in threads {
        let _ = writeln!(text, "{id}\t{}", field(name, "(unnamed)"));
    }
    text += "*methods\n";
    for (position, method) in (0..).zip(methods) {
        let [class, name] = [&method.class, &method.name].map(|name| field(name, "(unnamed)"));
        // Readers tell a descriptor from an old file's source column by its first character.
        let signature = field(if method.signature.starts_with('(') { &method.signature } else { "" }, "()V");
        let source = field(&method.source, "(null)");
        let _ = writeln!(text, "{:#x}\t{class}\t{name}\t{signature}\t{source}", method_id(position));
    }
    text += "*end\n";
    out.extend(text.as_bytes());

    let end = out.len() + HEADER_BYTES;
    out.extend(MAGIC);
    out.extend(VERSION.to_le_bytes());
    out.extend((HEADER_BYTES as u16).to_le_bytes());
    out.extend(0u64.to_le_bytes());
    out.extend((RECORD_BYTES as u16).to_le_bytes());
    out.resize(end, 0);
}

/// With one clock, give its time twice: the record is then right whichever column a reader takes.
#[inline]
pub fn record(thread: u16, method_position: u32, action: Action, cpu_us: u32, wall_us: u32) -> [u8; RECORD_BYTES] {
    let mut record = [0; RECORD_BYTES];
    record[..2].copy_from_slice(&thread.to_le_bytes());
    record[2..6].copy_from_slice(&(method_id(method_position) | action as u32).to_le_bytes());
    record[6..10].copy_from_slice(&cpu_us.to_le_bytes());
    record[10..].copy_from_slice(&wall_us.to_le_bytes());
    record
}

fn method_id(position: u32) -> u32 {
    (position + 1) << 2
}

/// The text part cannot escape anything, its readers print names raw, and some of them drop empty fields.
fn field(text: &str, if_empty: &str) -> String {
    if text.is_empty() { if_empty.to_owned() } else { text.replace(char::is_control, " ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_keep_their_ids_where_they_can_until_none_is_left() {
        let mut ids = ThreadIds::default();
        assert_eq!([2, 2, 0, 32_768, 32_767].map(|wanted| ids.take(wanted).unwrap()), [2, 1, 3, 4, 32_767]);
        assert!(std::iter::from_fn(|| ids.take(2)).eq(5..32_767));
    }
}
