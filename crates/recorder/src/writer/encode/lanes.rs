//! Encodes a group in loops that the compiler vectorises, and then stores each event's codes.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::{GROUP, GROUP_BYTES, Group, LONG_GAP_NS, Run, each_group};
use crate::buffer::{ACTION_BITS, ENTER};

pub fn append<const DUAL: bool>(run: Run<'_>, from: usize, method: &mut u32, out: &mut Vec<u8>) -> usize {
    each_group(
        run,
        from,
        out,
        #[inline(always)]
        |group, room| encode::<DUAL>(group, method, room),
    )
}

#[inline(always)]
fn encode<const DUAL: bool>(
    group: Group<'_>,
    method: &mut u32,
    room: &mut [MaybeUninit<u8>; GROUP_BYTES],
) -> Option<usize> {
    let gaps = differences(group.first_ns);
    let cpu_gaps = if DUAL { differences(group.second_ns) } else { [0; GROUP] };
    if (0..GROUP).fold(0, |longest, lane| longest.max(gaps[lane]).max(cpu_gaps[lane])) >= LONG_GAP_NS {
        return None;
    }
    let mut methods = [*method; GROUP + 1];
    for (latest, word) in methods.iter_mut().zip(group.words).skip(1) {
        *method = select_unpredictable(word & ACTION_BITS == ENTER, word >> 2, *method);
        *latest = *method;
    }
    let actions = differences(&group.words.map(|word| word & ACTION_BITS));
    let method_steps = differences(&methods);
    let [mut time_codes, mut time_lengths] = [[0; GROUP]; 2];
    let [mut method_codes, mut method_lengths] = [[0; GROUP]; 2];
    for lane in 0..GROUP {
        let step = (gaps[lane] << 2).wrapping_add(actions[lane]) as i32;
        (time_codes[lane], time_lengths[lane]) = two_byte_code(step as u32, step >= 64);
        if DUAL {
            let (code, length) = two_byte_code(cpu_gaps[lane], cpu_gaps[lane] >= 128);
            time_codes[lane] |= if step >= 64 { code << 16 } else { code << 8 };
            time_lengths[lane] += length;
        }
        let (code, length) = signed_code(method_steps[lane] as i32);
        method_codes[lane] = code;
        method_lengths[lane] = if group.words[lane + 1] & ACTION_BITS == ENTER { length } else { 0 };
    }
    let mut written = 0;
    for lane in 0..GROUP {
        for (code, length) in [(time_codes[lane], time_lengths[lane]), (method_codes[lane], method_lengths[lane])] {
            // SAFETY: no length is over four, so the last code starts over four bytes before the room's end.
            unsafe { room.as_mut_ptr().add(written).cast::<u32>().write_unaligned(code.to_le()) };
            written += length as usize;
        }
    }
    Some(written)
}

#[inline(always)]
fn differences(values: &[u32; GROUP + 1]) -> [u32; GROUP] {
    from_fn(|lane| values[lane + 1].wrapping_sub(values[lane]))
}

/// The bytes of a LEB128 number, lowest first, and how many there are.
#[inline(always)]
fn two_byte_code(value: u32, has_second: bool) -> (u32, u32) {
    (value & 0x7F | if has_second { 0x80 | (value << 1) & 0x7F00 } else { 0 }, 1 + u32::from(has_second))
}

/// The same for a number of up to 28 bits. The bytes after its last mean nothing.
#[inline(always)]
fn signed_code(value: i32) -> (u32, u32) {
    let bits = value as u32;
    let size = value ^ (value >> 31);
    let spread = bits & 0x7F | (bits << 1) & 0x7F00 | (bits << 2) & 0x7F_0000 | (bits << 3) & 0x7F00_0000;
    let more = [size >= 1 << 6, size >= 1 << 13, size >= 1 << 20].map(u32::from);
    (spread | more[0] << 7 | more[1] << 15 | more[2] << 23, 1 + more[0] + more[1] + more[2])
}
