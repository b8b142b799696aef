//! The numbers inside a packet of events. This is the hottest code in reading.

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

    #[inline(always)]
    pub fn unsigned(&mut self) -> Option<u64> {
        self.number().map(|(value, _)| value)
    }

    /// In two's complement, for adding with wrap-around.
    #[inline(always)]
    pub fn signed(&mut self) -> Option<u64> {
        self.number().map(|(value, unused_bits)| ((value << unused_bits) as i64 >> unused_bits) as u64)
    }

    /// The value, and how many of its top bits the encoding left out.
    #[inline(always)]
    fn number(&mut self) -> Option<(u64, u32)> {
        // Lengths vary without pattern, so numbers of up to four bytes take one path with no branch on the length.
        if let Some(word) = self.rest.first_chunk().map(|bytes| u32::from_le_bytes(*bytes))
            && let ends @ 1.. = !word & 0x8080_8080
        {
            let bytes = ends.trailing_zeros() / 8 + 1;
            let word = word & (ends ^ (ends - 1));
            let pairs = (word & 0x007F_007F) | (word & 0x7F00_7F00) >> 1;
            self.rest = &self.rest[bytes as usize..];
            return Some((((pairs & 0x3FFF) | (pairs >> 16) << 14).into(), 64 - 7 * bytes));
        }
        let (value, bytes) = long_number(self.rest)?;
        self.rest = self.rest.get(bytes as usize..)?;
        Some((value, 64u32.saturating_sub(7 * bytes)))
    }
}

#[cold]
fn long_number(bytes: &[u8]) -> Option<(u64, u32)> {
    let mut rest = bytes;
    let value = crate::leb128::read_unsigned(&mut rest)?;
    Some((value, (bytes.len() - rest.len()) as u32))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::leb128;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn reads_back_numbers_of_every_length(numbers in prop::collection::vec((any::<i64>(), 0..64u32), 0..20)) {
            let mut bytes = Vec::new();
            for (number, shift) in &numbers {
                leb128::write_signed(&mut bytes, number >> shift);
                leb128::write_unsigned(&mut bytes, *number as u64 >> shift);
            }
            let mut reader = StepReader::new(&bytes);
            for (number, shift) in numbers {
                prop_assert_eq!(reader.signed(), Some((number >> shift) as u64));
                prop_assert_eq!(reader.unsigned(), Some(number as u64 >> shift));
            }
            prop_assert_eq!(reader.unsigned(), None);
        }
    }
}
