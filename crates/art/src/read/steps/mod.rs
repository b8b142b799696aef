//! The numbers inside a packet of events. This is the hottest code in reading.

#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod vectors;

use crate::leb128;
use crate::write::packets::Steps;

/// The bit of each byte that says that its number goes on.
const MARKS: u64 = 0x8080_8080_8080_8080;

/// Takes LEB128 numbers off a packet's body. Each read gives `None` if the body ends inside the number.
#[derive(Clone, Copy)]
pub struct StepReader<'a> {
    rest: &'a [u8],
}

impl<'a> StepReader<'a> {
    pub fn new(body: &'a [u8]) -> Self {
        Self { rest: body }
    }

    /// How many bytes are unread.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn unsigned(&mut self) -> Option<u64> {
        leb128::read_unsigned(&mut self.rest)
    }

    /// In two's complement, for adding with wrap-around.
    #[inline]
    pub fn signed(&mut self) -> Option<u64> {
        let before = self.rest.len();
        let value = self.unsigned()?;
        let unused_bits = 64usize.saturating_sub(7 * (before - self.rest.len()));
        Some(((value << unused_bits) as i64 >> unused_bits) as u64)
    }

    /// Fills `events` with the running values after each of the next events in encoding D, going on from `previous`.
    /// Also gives `None` if a time goes backwards.
    pub fn events<const TWO_CLOCKS: bool>(&mut self, previous: Steps, events: &mut [Steps]) -> Option<()> {
        #[cfg(target_arch = "x86_64")]
        if let Some(isa) = vectors::Isa::fastest() {
            return isa.events::<TWO_CLOCKS>(self, previous, events);
        }
        self.events_with::<TWO_CLOCKS>(previous, events, split)
    }

    /// Neither the lengths of numbers nor the order of entries and exits follows a pattern, and a mispredicted branch
    /// costs more than a whole event. So all of an event's numbers are cut out of one eight-byte load, by a table.
    #[inline(always)]
    fn events_with<const TWO_CLOCKS: bool>(
        &mut self,
        previous: Steps,
        events: &mut [Steps],
        split: impl Fn(u64) -> (u8, u64),
    ) -> Option<()> {
        let mut rest = self.rest;
        let cuts = &CUTS[usize::from(TWO_CLOCKS)];
        let Steps { mut stamp, mut cpu_ns, mut method } = previous;
        for event in events {
            let ([stamp_step, cpu_step, method_step], after) = if let Some(word) = rest.first_chunk::<8>()
                && let word = u64::from_le_bytes(*word)
                && let (marks, digits) = split(word)
                && let cut = &cuts[usize::from(marks) * 4 + (stamp.wrapping_add(word) & 3) as usize]
                && cut.length < 8
            {
                (cut.steps(digits), &rest[usize::from(cut.length) + 1..])
            } else {
                long_event(rest, stamp, TWO_CLOCKS)?
            };
            rest = after;
            stamp = Some(stamp.wrapping_add(stamp_step)).filter(|next| next | 3 >= stamp)?;
            if TWO_CLOCKS {
                cpu_ns = cpu_ns.checked_add(cpu_step)?;
                event.cpu_ns = cpu_ns;
            }
            method = method.wrapping_add(method_step);
            event.stamp = stamp;
            event.method = method;
        }
        self.rest = rest;
        Some(())
    }
}

/// Where the stamp, CPU and method steps lie in the digits of eight bytes. Multiplying moves a number to the top of the
/// word, or clears one that the event lacks, and shifting brings it down with its sign.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Cut {
    multipliers: [u64; 3],
    shifts: [u8; 3],
    /// In bytes, less one. Eight or more if the event does not fit.
    length: u8,
}

/// For one clock and for two: by the eight marks, then by the action.
static CUTS: [[Cut; 1024]; 2] = [Cut::table(false), Cut::table(true)];

impl Cut {
    const fn table(two_clocks: bool) -> [Self; 1024] {
        let mut table = [Self { multipliers: [0; 3], shifts: [0; 3], length: 0 }; 1024];
        let mut index = 0;
        while index < table.len() {
            let cut = &mut table[index];
            let marks = index / 4;
            let present = [true, two_clocks, index % 4 == 0];
            let mut field = 0;
            let mut end = 0;
            while field < 3 {
                let bytes = if present[field] { (marks >> end).trailing_ones() + 1 } else { 0 };
                end += bytes;
                if present[field] && end <= 8 {
                    cut.multipliers[field] = 1 << (64 - 7 * end);
                    cut.shifts[field] = 64 - 7 * bytes as u8;
                }
                field += 1;
            }
            cut.length = end as u8 - 1;
            index += 1;
        }
        table
    }

    #[inline(always)]
    fn steps(&self, digits: u64) -> [u64; 3] {
        let at_top = |field: usize| digits.wrapping_mul(self.multipliers[field]);
        let signed = |field: usize| (at_top(field) as i64).wrapping_shr(self.shifts[field].into()) as u64;
        [signed(0), at_top(1).wrapping_shr(self.shifts[1].into()), signed(2)]
    }
}

/// The top bit of each byte, and the low seven bits of each, packed together.
#[inline(always)]
fn split(word: u64) -> (u8, u64) {
    let marks = (word & MARKS).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    let pairs = (word & 0x007F_007F_007F_007F) | (word >> 1 & 0x3F80_3F80_3F80_3F80);
    let quads = (pairs & 0x0000_3FFF_0000_3FFF) | (pairs >> 2 & 0x0FFF_C000_0FFF_C000);
    (marks as u8, u64::from(quads as u32) | quads >> 32 << 28)
}

/// The three steps, and the bytes after them, of an event whose numbers pass eight bytes, or of one at the end of the body.
#[cold]
fn long_event(bytes: &[u8], stamp: u64, two_clocks: bool) -> Option<([u64; 3], &[u8])> {
    let mut reader = StepReader::new(bytes);
    let stamp_step = reader.signed()?;
    let cpu_step = if two_clocks { reader.unsigned()? } else { 0 };
    let method_step = if stamp.wrapping_add(stamp_step) & 3 == 0 { reader.signed()? } else { 0 };
    Some(([stamp_step, cpu_step, method_step], reader.rest))
}
