//! Turns a run of events and their times into a packet's bytes, with the fastest instruction set that the processor has.
//!
//! Entries and exits follow no pattern, and a mispredicted branch costs more than several events. So the fast paths do
//! the same work for every event, in groups, and leave a group with a long gap to the plain path.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
#[cfg(test)]
mod tests;

use callreel_art::write::packets::Steps;
use callreel_model::{Action, Clocks, MethodId, Times};

use crate::buffer::ACTION_BITS;

/// Two times of ten bytes, and a step between method ids.
pub const MOST_EVENT_BYTES: usize = 25;
const GROUP: usize = 16;
/// A shorter gap's step of time × 4 + action fits two bytes, and so does its CPU time.
const LONG_GAP_NS: u32 = (1 << 11) - 1;
/// What a group may write past its start, of which it keeps at most eight bytes an event.
const GROUP_BYTES: usize = GROUP * 8 + 8;

/// Entries, returns and unwinds as their thread stored them, with their times.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub words: &'a [u32],
    pub clocks: Clocks,
    pub base: Times,
    /// For each event, the time since `base` on the file's first clock. It does not go back.
    pub first_ns: &'a [u32],
    /// The same for CPU time, if the file has two clocks.
    pub second_ns: &'a [u32],
}

impl Run<'_> {
    pub fn time_of(&self, index: usize) -> Times {
        let Times { wall_ns, cpu_ns } = self.base;
        let first_ns = u64::from(self.first_ns[index]);
        match self.clocks {
            Clocks::Wall => Times { wall_ns: wall_ns + first_ns, cpu_ns: 0 },
            Clocks::Cpu => Times { wall_ns: 0, cpu_ns: cpu_ns + first_ns },
            Clocks::Dual => Times { wall_ns: wall_ns + first_ns, cpu_ns: cpu_ns + u64::from(self.second_ns[index]) },
        }
    }

    fn action_of(&self, index: usize) -> Action {
        Action::from_low_bits((self.words[index] & ACTION_BITS).into())
    }

    /// The group that starts at `index`, after the event before it.
    #[inline(always)]
    fn group(&self, index: usize) -> Option<Group<'_>> {
        Some(Group {
            words: self.words.get(index - 1..)?.first_chunk()?,
            first_ns: self.first_ns.get(index - 1..)?.first_chunk()?,
            second_ns: self.second_ns.get(index - 1..)?.first_chunk()?,
        })
    }
}

/// Each array starts with the event before the group.
#[derive(Clone, Copy)]
struct Group<'a> {
    words: &'a [u32; GROUP + 1],
    first_ns: &'a [u32; GROUP + 1],
    second_ns: &'a [u32; GROUP + 1],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// Loops that the compiler vectorises for any processor of the architecture.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(Isa);

impl Encoding {
    /// From the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        let isas = [
            (Isa::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, avx512::is_available()),
        ];
        isas.into_iter().filter(|(_, is_available)| *is_available).map(|(isa, _)| Self(isa)).collect()
    }

    pub fn fastest() -> Self {
        Self::available().pop().unwrap_or(Self(Isa::Portable))
    }

    /// Appends the run. `steps` is where the packet stands, before and after.
    pub fn append(self, run: Run<'_>, steps: &mut Steps, out: &mut Vec<u8>) {
        let mut next = 0;
        while next < run.words.len() {
            // The first event of all follows one that is not in the run.
            let plain_end = if next == 0 { 1 } else { run.words.len().min(next + GROUP) };
            append_plainly(run, next..plain_end, steps, out);
            let mut method = steps.method as u32;
            next = self.append_groups(run, plain_end, &mut method, out);
            let at = run.time_of(next - 1);
            let stamp = at.main_ns(run.clocks) << 2 | run.action_of(next - 1) as u64;
            *steps =
                Steps { stamp, cpu_ns: if run.clocks == Clocks::Dual { at.cpu_ns } else { 0 }, method: method.into() };
        }
    }

    /// Returns the first event that is left.
    fn append_groups(self, run: Run<'_>, from: usize, method: &mut u32, out: &mut Vec<u8>) -> usize {
        // SAFETY: an `Encoding` is made only for an instruction set that the processor has.
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_unsafe))]
        unsafe {
            match (self.0, run.clocks == Clocks::Dual) {
                (Isa::Portable, false) => lanes::append::<false>(run, from, method, out),
                (Isa::Portable, true) => lanes::append::<true>(run, from, method, out),
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx2, false) => avx2::append::<false>(run, from, method, out),
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx2, true) => avx2::append::<true>(run, from, method, out),
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx512, false) => avx512::append::<false>(run, from, method, out),
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx512, true) => avx512::append::<true>(run, from, method, out),
            }
        }
    }
}

fn append_plainly(run: Run<'_>, events: std::ops::Range<usize>, steps: &mut Steps, out: &mut Vec<u8>) {
    for index in events {
        steps.event(
            out,
            run.clocks,
            run.action_of(index),
            MethodId((run.words[index] >> 2).into()),
            run.time_of(index),
        );
    }
}

/// Lets `encode` write one group after another, until it declines one. It returns how many bytes it keeps.
#[inline(always)]
fn each_group(
    run: Run<'_>,
    mut next: usize,
    out: &mut Vec<u8>,
    mut encode: impl FnMut(Group<'_>, &mut [std::mem::MaybeUninit<u8>; GROUP_BYTES]) -> Option<usize>,
) -> usize {
    out.reserve((run.words.len() - next) * 8 + GROUP_BYTES);
    let room = out.spare_capacity_mut();
    let mut written = 0;
    while let Some(group) = run.group(next) {
        let Some(bytes) = room[written..].first_chunk_mut().and_then(|room| encode(group, room)) else { break };
        next += GROUP;
        written += bytes;
    }
    // SAFETY: each group has written the bytes that it keeps.
    unsafe { out.set_len(out.len() + written) };
    next
}
