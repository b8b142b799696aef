//! Encodes a group in two vectors: each event's bytes are put together in eight, and stored over the last one's spare ones.

use std::arch::x86_64::*;
use std::mem::{MaybeUninit, transmute};

use super::{GROUP, GROUP_BYTES, Group, LONG_GAP_NS, Run, each_group};
use crate::buffer::ACTION_BITS;
use crate::writer::avx2::{all, widen};

const LANES: usize = 8;

/// By the bits of the lanes that are entries: for each lane, that of the last entry before it, or -1.
static EARLIER_ENTRIES: [[i8; LANES]; 1 << LANES] = {
    let mut table = [[-1; LANES]; _];
    let mut step = 0;
    while step < table.len() * (LANES - 1) {
        let entries = step / (LANES - 1);
        let lane = step % (LANES - 1);
        table[entries][lane + 1] = if entries >> lane & 1 == 1 { lane as i8 } else { table[entries][lane] };
        step += 1;
    }
    table
};

/// Bytes, lowest first, and how many there are.
#[derive(Clone, Copy)]
struct Codes {
    bytes: __m256i,
    lengths: __m256i,
}

#[target_feature(enable = "avx2")]
pub fn append<const DUAL: bool>(run: Run<'_>, from: usize, method: &mut u32, out: &mut Vec<u8>) -> usize {
    let mut latest = all(*method);
    let next = each_group(run, from, out, |group, room| encode::<DUAL>(group, &mut latest, room));
    *method = _mm256_cvtsi256_si32(latest) as u32;
    next
}

/// `latest` has the method of the last entry in every lane.
#[inline]
#[target_feature(enable = "avx2")]
fn encode<const DUAL: bool>(
    group: Group<'_>,
    latest: &mut __m256i,
    room: &mut [MaybeUninit<u8>; GROUP_BYTES],
) -> Option<usize> {
    // Times do not go back, so all the gaps are short if they are together.
    let is_short = |times: &[u32; GROUP + 1]| {
        times[GROUP] - times[0] < LONG_GAP_NS
            || times.windows(2).fold(true, |so_far, at| so_far & (at[1] - at[0] < LONG_GAP_NS))
    };
    if !is_short(group.first_ns) || DUAL && !is_short(group.second_ns) {
        return None;
    }
    let mut written = 0;
    for first in [0, LANES] {
        let (words_before, words) = before_and_own(group.words, first);
        let gaps_of = |times| {
            let (before, own) = before_and_own(times, first);
            _mm256_sub_epi32(own, before)
        };
        let actions = bits(words, ACTION_BITS);
        let action_steps = _mm256_sub_epi32(actions, bits(words_before, ACTION_BITS));
        let mut times =
            short_codes(_mm256_add_epi32(_mm256_slli_epi32::<2>(gaps_of(group.first_ns)), action_steps), 63);
        if DUAL {
            let cpu = short_codes(gaps_of(group.second_ns), 127);
            let bytes =
                _mm256_or_si256(times.bytes, _mm256_sllv_epi32(cpu.bytes, _mm256_slli_epi32::<3>(times.lengths)));
            times = Codes { bytes, lengths: _mm256_add_epi32(times.lengths, cpu.lengths) };
        }
        let entries = _mm256_cmpeq_epi32(actions, all(0));
        let methods = signed_codes(method_steps(_mm256_srli_epi32::<2>(words), entries, latest));
        let lengths = _mm256_add_epi32(times.lengths, _mm256_and_si256(methods.lengths, entries));

        let time_bits = _mm256_slli_epi32::<3>(times.lengths);
        let low = _mm256_or_si256(times.bytes, _mm256_sllv_epi32(methods.bytes, time_bits));
        let high = _mm256_srlv_epi32(methods.bytes, _mm256_sub_epi32(all(32), time_bits));
        let pairs = [_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)];
        // SAFETY: all are plain integers of the same size.
        let (codes, lengths) =
            unsafe { (transmute::<[__m256i; 2], [u64; LANES]>(pairs), transmute::<__m256i, [u32; LANES]>(lengths)) };
        // Read from memory, they cost less than picked out of the vector.
        let lengths = std::hint::black_box(&lengths);
        // The unpacking works on each half of a vector.
        for (place, length) in [0, 1, 4, 5, 2, 3, 6, 7].into_iter().zip(lengths) {
            // SAFETY: no length is over eight, so each of the group's events has eight bytes of the room.
            unsafe { room.as_mut_ptr().add(written).cast::<u64>().write_unaligned(codes[place]) };
            written += *length as usize;
        }
    }
    Some(written)
}

/// For each entry, the step from the method of the entry before it.
#[inline]
#[target_feature(enable = "avx2")]
fn method_steps(methods: __m256i, entries: __m256i, latest: &mut __m256i) -> __m256i {
    let earlier = widen(&EARLIER_ENTRIES[_mm256_movemask_ps(_mm256_castsi256_ps(entries)) as usize]);
    let before = _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(methods, earlier), *latest, earlier);
    let steps = _mm256_and_si256(_mm256_sub_epi32(methods, before), entries);
    *latest = _mm256_permutevar8x32_epi32(_mm256_add_epi32(before, steps), all(LANES as u32 - 1));
    steps
}

#[inline]
#[target_feature(enable = "avx2")]
fn before_and_own(values: &[u32; GROUP + 1], first: usize) -> (__m256i, __m256i) {
    let values = &values[first..=first + LANES];
    // SAFETY: each load reads eight of the nine values.
    unsafe { (_mm256_loadu_si256(values.as_ptr().cast()), _mm256_loadu_si256(values[1..].as_ptr().cast())) }
}

/// LEB128 numbers that take one byte up to `most_in_one`, and otherwise two. Zeros follow each.
#[inline]
#[target_feature(enable = "avx2")]
fn short_codes(values: __m256i, most_in_one: u32) -> Codes {
    let have_second = _mm256_cmpgt_epi32(values, all(most_in_one));
    let second = _mm256_or_si256(bits(_mm256_slli_epi32::<1>(values), 0x7F00), all(0x80));
    let bytes = _mm256_or_si256(bits(values, 0x7F), _mm256_and_si256(second, have_second));
    Codes { bytes, lengths: _mm256_sub_epi32(all(1), have_second) }
}

/// Signed numbers of up to 28 bits. The bytes after a number's last mean nothing.
#[inline]
#[target_feature(enable = "avx2")]
fn signed_codes(values: __m256i) -> Codes {
    // Adding its upper part to a number moves that part up by a bit.
    let halves = _mm256_or_si256(bits(values, 0x3FFF), bits(_mm256_slli_epi32::<2>(values), 0x3FFF_0000));
    let spread = _mm256_add_epi32(halves, bits(halves, 0x3F80_3F80));
    let sizes = _mm256_xor_si256(values, _mm256_srai_epi32::<31>(values));
    let [two, three, four] = [6, 13, 20].map(|width| _mm256_cmpgt_epi32(sizes, all((1 << width) - 1)));
    let spare_bytes = _mm256_add_epi32(_mm256_add_epi32(two, three), _mm256_add_epi32(four, all(3)));
    let more = _mm256_srlv_epi32(all(0x80_8080), _mm256_slli_epi32::<3>(spare_bytes));
    Codes { bytes: _mm256_or_si256(spread, more), lengths: _mm256_sub_epi32(all(4), spare_bytes) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn bits(values: __m256i, mask: u32) -> __m256i {
    _mm256_and_si256(values, all(mask))
}
