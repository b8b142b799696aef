//! LEB128 numbers, written without bounds checks for the writer's hot loops.

/// Writes a signed LEB128 number and returns its end.
///
/// # Safety
/// There must be room for the number and one more byte.
#[inline(always)]
pub unsafe fn put_signed(mut out: *mut u8, mut value: i64) -> *mut u8 {
    // SAFETY: at most one byte past the number is written.
    unsafe {
        if (-64..64).contains(&value) {
            out.write(value as u8 & 0x7F);
            return out.add(1);
        }
        while !(-1 << 13..1 << 13).contains(&value) {
            out.write(value as u8 | 0x80);
            (out, value) = (out.add(1), value >> 7);
        }
        // One byte or two are left.
        let has_second = !(-64..64).contains(&value);
        let pair = (value & 0x7F | (value << 1) & 0x7F00) as u16 | u16::from(has_second) << 7;
        out.cast::<u16>().write_unaligned(pair.to_le());
        out.add(1 + usize::from(has_second))
    }
}

/// # Safety
/// There must be room for the number.
#[inline(always)]
pub unsafe fn put_unsigned(mut out: *mut u8, mut value: u64) -> *mut u8 {
    // SAFETY: only the number is written.
    unsafe {
        while value >= 0x80 {
            out.write(value as u8 | 0x80);
            (out, value) = (out.add(1), value >> 7);
        }
        out.write(value as u8);
        out.add(1)
    }
}
