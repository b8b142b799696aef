//! Ways to fill a vector of eight words.

use std::arch::x86_64::*;

#[inline]
#[target_feature(enable = "avx2")]
pub fn all(value: u32) -> __m256i {
    _mm256_set1_epi32(value as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn widen(lanes: &[i8; 8]) -> __m256i {
    _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(lanes.map(i8::cast_unsigned))))
}
