//! Follows eight events at once. Which of them are entries decides what each exit must match, and which stay open.

use std::arch::x86_64::*;

use super::{MARGIN, OpenCalls};
use crate::buffer::{ACTION_BITS, CAUGHT, EVENT_BYTES};
use crate::writer::avx2::{all, widen};

const LANES: usize = 8;
const _: () = assert!(LANES <= MARGIN);

/// What one order of entries and exits does to a stack.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Shape {
    /// For an exit, where its entry is: which of the stack's top eight calls or, with the sign bit, which lane.
    closes: [i8; LANES],
    /// The lanes of the entries that stay open.
    opens: [i8; LANES],
    popped: usize,
    pushed: usize,
}

/// By the bits of the lanes that are entries.
static SHAPES: [Shape; 1 << LANES] = {
    let mut shapes = [Shape { closes: [0; LANES], opens: [0; LANES], popped: 0, pushed: 0 }; _];
    let mut step = 0;
    while step < shapes.len() * LANES {
        let entries = step / LANES;
        let lane = step % LANES;
        let shape = &mut shapes[entries];
        if entries >> lane & 1 == 1 {
            shape.opens[shape.pushed] = lane as i8;
            shape.pushed += 1;
        } else if shape.pushed > 0 {
            shape.pushed -= 1;
            shape.closes[lane] = shape.opens[shape.pushed] | i8::MIN;
        } else {
            shape.popped += 1;
            shape.closes[lane] = (LANES - shape.popped) as i8;
        }
        step += 1;
    }
    shapes
};

/// Stops before a group with an irregular event, and returns how many events it has applied.
#[target_feature(enable = "avx2")]
pub fn follow(calls: &mut OpenCalls, words: &[u32], first_key: u32) -> usize {
    let mut top = calls.top;
    let mut lowest = calls.lowest;
    let mut done = 0;
    assert!(top >= MARGIN && top + words.len() + MARGIN <= calls.keys.len().min(calls.methods.len()));
    let stack_keys = calls.keys.as_mut_ptr();
    let stack_methods = calls.methods.as_mut_ptr();
    let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    let mut keys = _mm256_add_epi32(all(first_key), _mm256_slli_epi32::<{ EVENT_BYTES.ilog2() as i32 }>(lanes));
    // Negative in the lanes that hold an event. The others read as entries, which are taken back at the end.
    let mut beyond_end = _mm256_sub_epi32(lanes, all(words.len().min(i32::MAX as usize) as u32));
    while done < words.len() {
        // SAFETY: only lanes within `words` are read. `top` has risen by at most `done`, so it is in the arrays, and
        // has not fallen into the margin, whose keys match no exit.
        let (group, innermost) = unsafe {
            let group = _mm256_maskload_epi32(words.as_ptr().add(done).cast(), beyond_end);
            (group, _mm256_loadu_si256(stack_keys.add(top - LANES).cast()))
        };
        let actions = _mm256_and_si256(group, all(ACTION_BITS));
        let entries = _mm256_cmpeq_epi32(actions, all(0));
        let shape = &SHAPES[_mm256_movemask_ps(_mm256_castsi256_ps(entries)) as usize];
        let closes = widen(&shape.closes);
        let expected = _mm256_blendv_ps(
            _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(innermost, closes)),
            _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(keys, closes)),
            _mm256_castsi256_ps(closes),
        );
        let differences = _mm256_xor_si256(_mm256_xor_si256(group, actions), _mm256_castps_si256(expected));
        if _mm256_testc_si256(entries, _mm256_or_si256(differences, _mm256_cmpeq_epi32(actions, all(CAUGHT)))) == 0 {
            break;
        }
        top -= shape.popped;
        lowest = lowest.min(top);
        let opens = widen(&shape.opens);
        // SAFETY: `top` has risen by at most `done`, so by the assertion there is room for a vector above it.
        unsafe {
            _mm256_storeu_si256(stack_keys.add(top).cast(), _mm256_permutevar8x32_epi32(keys, opens));
            let methods = _mm256_srli_epi32::<2>(_mm256_permutevar8x32_epi32(group, opens));
            _mm256_storeu_si256(stack_methods.add(top).cast(), methods);
        }
        top += shape.pushed;
        done += LANES;
        keys = _mm256_add_epi32(keys, all(LANES as u32 * EVENT_BYTES as u32));
        beyond_end = _mm256_add_epi32(beyond_end, all(LANES as u32));
    }
    calls.top = top - done.saturating_sub(words.len());
    calls.lowest = lowest;
    done.min(words.len())
}
