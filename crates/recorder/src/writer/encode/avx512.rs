//! Encodes a group in one vector: each event gets eight bytes, of which those that it needs are packed together.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use super::{GROUP, GROUP_BYTES, Group, LONG_GAP_NS, Run, each_group};
use crate::buffer::ACTION_BITS;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
pub fn append<const DUAL: bool>(run: Run<'_>, from: usize, method: &mut u32, out: &mut Vec<u8>) -> usize {
    let mut latest = all(*method);
    let next = each_group(run, from, out, |group, room| encode::<DUAL>(group, &mut latest, room));
    *method = _mm512_cvtsi512_si32(latest) as u32;
    next
}

/// `latest` has the method of the last entry in every lane.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
fn encode<const DUAL: bool>(
    group: Group<'_>,
    latest: &mut __m512i,
    room: &mut [MaybeUninit<u8>; GROUP_BYTES],
) -> Option<usize> {
    let gaps_of = |times| {
        let (before, own) = before_and_own(times);
        _mm512_sub_epi32(own, before)
    };
    let gaps = gaps_of(group.first_ns);
    let cpu_gaps = if DUAL { gaps_of(group.second_ns) } else { all(0) };
    if _mm512_cmpge_epu32_mask(_mm512_max_epu32(gaps, cpu_gaps), all(LONG_GAP_NS)) != 0 {
        return None;
    }
    let (words_before, words) = before_and_own(group.words);
    let action_steps = _mm512_sub_epi32(bits(words, ACTION_BITS), bits(words_before, ACTION_BITS));
    let steps = _mm512_add_epi32(_mm512_slli_epi32::<2>(gaps), action_steps);
    let mut times = two_byte_codes(steps, _mm512_cmpge_epi32_mask(steps, all(64)));
    if DUAL {
        let cpu_codes = two_byte_codes(cpu_gaps, _mm512_cmpge_epu32_mask(cpu_gaps, all(128)));
        times = _mm512_or_si512(times, _mm512_slli_epi32::<16>(cpu_codes));
    }

    let entries = _mm512_testn_epi32_mask(words, all(ACTION_BITS));
    let entered = _mm512_maskz_compress_epi32(entries, _mm512_srli_epi32::<2>(words));
    let entered_before = _mm512_alignr_epi32::<15>(entered, *latest);
    let methods = _mm512_maskz_expand_epi32(entries, signed_codes(_mm512_sub_epi32(entered, entered_before)));
    // Lane 15 of `latest` is the one before lane 0 of `entered`.
    *latest = _mm512_permutex2var_epi32(*latest, all(15 + entries.count_ones()), entered);

    // The top bit of a code's byte says that the next byte is kept, and that of a mark that its own is.
    let time_marks = all(if DUAL { 0x80_0080 } else { 0x80 });
    let method_marks = _mm512_maskz_mov_epi32(entries, all(0x80));
    let lower_half = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let mut written = 0;
    for half in [lower_half, _mm512_add_epi32(lower_half, all(8))] {
        let codes = _mm512_permutex2var_epi32(times, half, methods);
        let marks = _mm512_permutex2var_epi32(time_marks, half, method_marks);
        let kept = _mm512_movepi8_mask(_mm512_or_si512(marks, _mm512_slli_epi64::<8>(codes)));
        // SAFETY: each half stores 64 bytes, from no further than byte 64 of the room.
        unsafe { _mm512_storeu_si512(room.as_mut_ptr().add(written).cast(), _mm512_maskz_compress_epi8(kept, codes)) };
        written += kept.count_ones() as usize;
    }
    Some(written)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn before_and_own(values: &[u32; GROUP + 1]) -> (__m512i, __m512i) {
    // SAFETY: each load reads sixteen of the seventeen values.
    unsafe { (_mm512_loadu_si512(values.as_ptr().cast()), _mm512_loadu_si512(values[1..].as_ptr().cast())) }
}

/// The bytes of each lane's LEB128 number, lowest first.
#[inline]
#[target_feature(enable = "avx512f")]
fn two_byte_codes(values: __m512i, have_second: __mmask16) -> __m512i {
    let first = bits(values, 0x7F);
    let second = bits(_mm512_slli_epi32::<1>(values), 0x7F00);
    _mm512_mask_or_epi32(first, have_second, first, _mm512_or_si512(second, all(0x80)))
}

/// The same for signed numbers of up to 28 bits.
#[inline]
#[target_feature(enable = "avx512f")]
fn signed_codes(values: __m512i) -> __m512i {
    let low = _mm512_or_si512(bits(values, 0x7F), bits(_mm512_slli_epi32::<1>(values), 0x7F00));
    let high = _mm512_or_si512(
        bits(_mm512_slli_epi32::<2>(values), 0x7F_0000),
        bits(_mm512_slli_epi32::<3>(values), 0x7F00_0000),
    );
    let mut codes = _mm512_or_si512(low, high);
    let sizes = _mm512_xor_si512(values, _mm512_srai_epi32::<31>(values));
    for (least, more) in [(1 << 6, 0x80), (1 << 13, 0x8000), (1 << 20, 0x80_0000)] {
        codes = _mm512_mask_or_epi32(codes, _mm512_cmpge_epu32_mask(sizes, all(least)), codes, all(more));
    }
    codes
}

#[inline]
#[target_feature(enable = "avx512f")]
fn bits(values: __m512i, mask: u32) -> __m512i {
    _mm512_and_si512(values, all(mask))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn all(value: u32) -> __m512i {
    _mm512_set1_epi32(value as i32)
}
