//! Decodes events with x86's vectors.
//!
//! Where an event starts depends on the action of the one before, and that chain is what limits the plain decoder. So
//! the starts are found first, from two bits of each number, and then many events are cut apart at once.

use std::arch::x86_64::*;
use std::sync::LazyLock;

use super::{MARKS, StepReader, Steps};

const ROUND_EVENTS: usize = 256;
const CHUNK_BYTES: usize = 64;

/// A set of instructions that this processor has, and runs fast.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    has_avx512: bool,
}

impl Isa {
    /// From the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        // AMD's families 15h to 18h, up to Zen 2, take hundreds of cycles to gather bits.
        let family = (__cpuid(1).eax >> 8 & 0xF) + (__cpuid(1).eax >> 20 & 0xFF);
        let has_bits =
            is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt");
        let has_avx2 = has_bits && is_x86_feature_detected!("avx2") && !(0x15..=0x18).contains(&family);
        let has_avx512 = has_avx2
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi2");
        let isas = [(has_avx2, false), (has_avx512, true)].into_iter().filter(|(is_available, _)| *is_available);
        isas.map(|(_, has_avx512)| Self { has_avx512 }).collect()
    }

    pub fn fastest() -> Option<Self> {
        static FASTEST: LazyLock<Option<Isa>> = LazyLock::new(|| Isa::available().pop());
        *FASTEST
    }

    pub fn events<const TWO_CLOCKS: bool>(
        self,
        reader: &mut StepReader,
        previous: Steps,
        events: &mut [Steps],
    ) -> Option<()> {
        let decode = if self.has_avx512 { with_avx512::<TWO_CLOCKS> } else { with_avx2::<TWO_CLOCKS> };
        // SAFETY: a `Isa` is made only if the processor has its features.
        unsafe { decode(reader, previous, events) }
    }
}

/// Where each event of a round starts, with room for those of one more chunk.
type Starts = [u16; ROUND_EVENTS + CHUNK_BYTES + 1];

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn with_avx2<const TWO_CLOCKS: bool>(reader: &mut StepReader, previous: Steps, events: &mut [Steps]) -> Option<()> {
    let list = |mut bits: u64, offset: u16, starts: &mut [u16; CHUNK_BYTES]| {
        // In eights, so that the loop's end is easy to predict.
        for eight in starts.as_chunks_mut::<8>().0.iter_mut().take(bits.count_ones().div_ceil(8) as usize) {
            for start in eight {
                *start = offset + bits.trailing_zeros() as u16;
                bits = _blsr_u64(bits);
            }
        }
    };
    // SAFETY: this function has the features.
    unsafe { decode::<TWO_CLOCKS>(reader, previous, events, list) }
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512vl,avx512vbmi2")]
fn with_avx512<const TWO_CLOCKS: bool>(reader: &mut StepReader, previous: Steps, events: &mut [Steps]) -> Option<()> {
    const POSITIONS: [u16; CHUNK_BYTES / 2] = {
        let mut positions = [0; _];
        let mut index = 0;
        while index < CHUNK_BYTES / 2 {
            positions[index] = index as u16;
            index += 1;
        }
        positions
    };
    // SAFETY: each load and store is of 32 values. The second store starts after at most 32.
    let list = |bits: u64, offset: u16, starts: &mut [u16; CHUNK_BYTES]| unsafe {
        let lower = _mm512_add_epi16(_mm512_loadu_si512(POSITIONS.as_ptr().cast()), _mm512_set1_epi16(offset as i16));
        let upper = _mm512_add_epi16(lower, _mm512_set1_epi16(CHUNK_BYTES as i16 / 2));
        _mm512_storeu_si512(starts.as_mut_ptr().cast(), _mm512_maskz_compress_epi16(bits as u32, lower));
        let after_lower = starts.as_mut_ptr().add((bits as u32).count_ones() as usize);
        _mm512_storeu_si512(after_lower.cast(), _mm512_maskz_compress_epi16((bits >> 32) as u32, upper));
    };
    // SAFETY: this function has the features.
    unsafe { decode::<TWO_CLOCKS>(reader, previous, events, list) }
}

/// `list` writes the positions of a word's set bits, plus an offset, and anything after them.
///
/// # Safety
/// The processor has AVX2, BMI1, BMI2 and POPCNT.
#[inline(always)]
unsafe fn decode<const TWO_CLOCKS: bool>(
    reader: &mut StepReader,
    mut previous: Steps,
    mut events: &mut [Steps],
    list: impl Fn(u64, u16, &mut [u16; CHUNK_BYTES]),
) -> Option<()> {
    let mut starts: Starts = [0; _];
    loop {
        // SAFETY: by the caller's promise.
        let count = unsafe {
            find_starts::<TWO_CLOCKS>(reader.rest, previous, events.len().min(ROUND_EVENTS), &mut starts, &list)
        };
        // SAFETY: by the caller's promise.
        let split = |word| unsafe { (_pext_u64(word, MARKS) as u8, _pext_u64(word, !MARKS)) };
        if count == 0 {
            return reader.events_with::<TWO_CLOCKS>(previous, events, split);
        }
        let round;
        (round, events) = events.split_at_mut(count);
        if add_up::<TWO_CLOCKS>(reader.rest, &starts, previous, round) {
            reader.rest = &reader.rest[usize::from(starts[count])..];
        } else {
            reader.events_with::<TWO_CLOCKS>(previous, round, split)?;
        }
        let cpu_ns = if TWO_CLOCKS { round[count - 1].cpu_ns } else { previous.cpu_ns };
        previous = Steps { cpu_ns, ..round[count - 1] };
    }
}

/// Returns how many events it has found the ends of, `wanted` at most. Eight bytes can be read at each start.
///
/// # Safety
/// As for `decode`.
#[inline(always)]
unsafe fn find_starts<const TWO_CLOCKS: bool>(
    bytes: &[u8],
    previous: Steps,
    wanted: usize,
    starts: &mut Starts,
    list: impl Fn(u64, u16, &mut [u16; CHUNK_BYTES]),
) -> usize {
    let table = &TRANSITIONS[usize::from(TWO_CLOCKS)];
    let mut state = (previous.stamp as usize & 3) << 8;
    let mut offset = 0;
    let mut found = 0;
    // No number is over ten bytes in a sound packet, and no more than that keeps the offsets small.
    let bytes = &bytes[..bytes.len().min(ROUND_EVENTS * 32)];
    while found <= wanted && wanted > 0 {
        let Some(chunk) = bytes[offset..].first_chunk::<{ CHUNK_BYTES + 8 }>() else { break };
        // SAFETY: the features by the caller's promise, and the loads read the chunk's first 64 bytes.
        unsafe {
            let lower = _mm256_loadu_si256(chunk.as_ptr().cast());
            let upper = _mm256_loadu_si256(chunk[32..].as_ptr().cast());
            let top_bits = |lower, upper| {
                u64::from(_mm256_movemask_epi8(lower) as u32) | u64::from(_mm256_movemask_epi8(upper) as u32) << 32
            };
            let ends = !top_bits(lower, upper);
            let firsts = ends << 1 | 1;
            let numbers = ends.count_ones() & !3;
            if numbers == 0 {
                break;
            }
            let low = _pext_u64(top_bits(_mm256_slli_epi16::<7>(lower), _mm256_slli_epi16::<7>(upper)), firsts);
            let high = _pext_u64(top_bits(_mm256_slli_epi16::<6>(lower), _mm256_slli_epi16::<6>(upper)), firsts);
            let mut stamps = 0;
            for done in (0..numbers).step_by(4) {
                let next =
                    usize::from(table[(state | (low >> done & 15 | (high >> done & 15) << 4) as usize) % table.len()]);
                state = next & !0xFF;
                stamps |= (next as u64 & 15) << done;
            }
            let Some(room) = starts[found..].first_chunk_mut() else { break };
            list(_pdep_u64(stamps, firsts), offset as u16, room);
            found += stamps.count_ones() as usize;
            offset += _pdep_u64(1 << (numbers - 1), ends).trailing_zeros() as usize + 1;
        }
    }
    found.saturating_sub(1).min(wanted)
}

/// Fills `events`. Returns false, to leave them to the plain decoder, if a number is long or a time goes back.
#[inline(always)]
fn add_up<const TWO_CLOCKS: bool>(bytes: &[u8], starts: &Starts, previous: Steps, events: &mut [Steps]) -> bool {
    let count = events.len().min(ROUND_EVENTS);
    let [mut lows, mut highs, mut cpu_steps] = [[0; ROUND_EVENTS]; 3];
    for index in 0..count {
        let Some(word) = bytes.get(usize::from(starts[index])..).and_then(<[u8]>::first_chunk) else { return false };
        let word = u64::from_le_bytes(*word);
        lows[index] = word as u32;
        highs[index] = (word >> 32) as u32;
    }
    let mut is_unusual = (previous.stamp | previous.cpu_ns) >> 62 != 0;
    for index in 0..count {
        let mut event =
            Event { low: lows[index], high: highs[index], bytes_left: i32::from(starts[index + 1] - starts[index]) };
        is_unusual |= event.bytes_left > 8;
        let stamp = event.next_number(&mut is_unusual).signed();
        if TWO_CLOCKS {
            cpu_steps[index] = event.next_number(&mut is_unusual).unsigned();
        }
        if event.bytes_left == 0 {
            event.low = 0;
        }
        lows[index] = stamp as u32;
        highs[index] = event.next_number(&mut is_unusual).signed() as u32;
    }
    !is_unusual && accumulate::<TWO_CLOCKS>([&lows, &cpu_steps, &highs], previous, events)
}

/// Apart from the rest, so that its sums stay in registers.
#[inline(never)]
fn accumulate<const TWO_CLOCKS: bool>(steps: [&[u32; ROUND_EVENTS]; 3], previous: Steps, events: &mut [Steps]) -> bool {
    let Steps { mut stamp, mut cpu_ns, mut method } = previous;
    let mut least = 0;
    for (index, event) in events.iter_mut().take(ROUND_EVENTS).enumerate() {
        let stamp_step = i64::from(steps[0][index] as i32);
        least |= (stamp & 3) as i64 + stamp_step;
        stamp = stamp.wrapping_add_signed(stamp_step);
        method = method.wrapping_add_signed((steps[2][index] as i32).into());
        event.stamp = stamp;
        event.method = method;
        if TWO_CLOCKS {
            cpu_ns += u64::from(steps[1][index]);
            event.cpu_ns = cpu_ns;
        }
    }
    least >= 0
}

/// An event's next eight bytes, in halves, since vectors hold twice as many of those.
struct Event {
    low: u32,
    high: u32,
    bytes_left: i32,
}

struct Number {
    at_top: u32,
    spare_bits: u32,
}

impl Event {
    #[inline(always)]
    fn next_number(&mut self, is_long: &mut bool) -> Number {
        let Self { low, high, .. } = *self;
        let second = low >> 7 & 1;
        let third = second & low >> 15;
        let fourth = third & low >> 23;
        *is_long |= fourth & low >> 31 != 0;
        let later_bytes = second + third + fourth;
        let later_bits = later_bytes << 3;
        let digits = low & 0x7F | low >> 1 & 0x3F80 | low >> 2 & 0x1F_C000 | low >> 3 & 0xFE0_0000;
        self.low = low >> 8 >> later_bits | high << (24 - later_bits);
        self.high = high >> 8 >> later_bits;
        self.bytes_left = self.bytes_left - 1 - later_bytes as i32;
        let spare_bits = 25 + later_bytes - later_bits;
        Number { at_top: digits << spare_bits, spare_bits }
    }
}

impl Number {
    #[inline(always)]
    fn signed(self) -> i32 {
        self.at_top as i32 >> self.spare_bits
    }

    #[inline(always)]
    fn unsigned(self) -> u32 {
        self.at_top >> self.spare_bits
    }
}

/// For one clock and for two: by state × 256 and the low two bits of four numbers, the next state × 256 and a bit for
/// each of those numbers that starts an event.
///
/// A state is the latest action, plus 4 before a CPU step, or 8 before a method step.
static TRANSITIONS: [[u16; 4096]; 2] = [transitions(false), transitions(true)];

const fn transitions(two_clocks: bool) -> [u16; 4096] {
    const BEFORE_CPU: usize = 4;
    const BEFORE_METHOD: usize = 8;
    let mut table = [0; 4096];
    let mut index = 0;
    while index < (BEFORE_METHOD + 1) << 8 {
        let mut state = index >> 8;
        let mut stamps = 0;
        let mut number = 0;
        while number < 4 {
            let step = index >> number & 1 | (index >> (4 + number) & 1) << 1;
            if state < BEFORE_CPU {
                stamps |= 1 << number;
            }
            state = match state {
                ..BEFORE_CPU if two_clocks => BEFORE_CPU + (state + step) % 4,
                ..BEFORE_CPU if (state + step) % 4 == 0 => BEFORE_METHOD,
                ..BEFORE_CPU => (state + step) % 4,
                BEFORE_CPU => BEFORE_METHOD,
                BEFORE_METHOD => 0,
                _ => state - BEFORE_CPU,
            };
            number += 1;
        }
        table[index] = (state << 8 | stamps) as u16;
        index += 1;
    }
    table
}
