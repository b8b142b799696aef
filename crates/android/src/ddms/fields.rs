//! The numbers and texts inside a chunk.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset} {problem}")]
pub struct Malformed {
    offset: usize,
    problem: &'static str,
}

pub(super) struct Fields<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Fields<'a> {
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(bytes, 0)
    }

    pub fn fault(&self, problem: &'static str) -> Malformed {
        Malformed { offset: self.offset, problem }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.offset..).unwrap_or_default()
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        let taken = self.rest().get(..length).ok_or(self.fault("a field runs past the end"))?;
        self.offset += length;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    /// UTF-16 behind its number of units.
    pub fn text(&mut self) -> Result<String, Malformed> {
        let units = self.u32()?;
        self.utf16(units)
    }

    pub fn utf16(&mut self, units: u32) -> Result<String, Malformed> {
        let (pairs, _) = self.take((units as usize).saturating_mul(2))?.as_chunks();
        let decoded = char::decode_utf16(pairs.iter().copied().map(u16::from_be_bytes));
        Ok(decoded.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }
}

pub(super) fn put_u32(out: &mut Vec<u8>, number: u32) {
    out.extend(number.to_be_bytes());
}

pub(super) fn put_units(out: &mut Vec<u8>, text: &str) {
    put_u32(out, text.encode_utf16().count() as u32);
}

pub(super) fn put_utf16(out: &mut Vec<u8>, text: &str) {
    out.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
}

pub(super) fn put_text(out: &mut Vec<u8>, text: &str) {
    put_units(out, text);
    put_utf16(out, text);
}
