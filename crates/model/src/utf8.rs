//! Modified UTF-8 (JVMS §4.4.7): UTF-16 code units of one to three bytes each, with NUL in two.

use std::borrow::Cow;

const REPLACEMENT: u16 = char::REPLACEMENT_CHARACTER as u16;

/// Decodes a string of a class file, of JVMTI or of ART. Lone surrogates and invalid bytes become U+FFFD.
pub fn decode_modified_utf8(bytes: &[u8]) -> String {
    // The two encodings agree on everything that is valid in both.
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let low_bits = |byte: u8| u16::from(byte & 0x3f);
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    loop {
        // Android's names can hold four-byte characters beside the modified forms.
        let valid = rest.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        units.extend(valid.encode_utf16());
        rest = &rest[valid.len()..];
        let (unit, length) = match *rest {
            [] => return String::from_utf16_lossy(&units),
            [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (u16::from(a & 0x1f) << 6 | low_bits(b), 2),
            [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
                (u16::from(a & 0x0f) << 12 | low_bits(b) << 6 | low_bits(c), 3)
            }
            _ => (REPLACEMENT, 1),
        };
        units.push(unit);
        rest = &rest[length..];
    }
}

pub fn encode_modified_utf8(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|byte| (1..0xf0).contains(&byte)) {
        return text.as_bytes().into();
    }
    let continuation = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    let mut bytes = Vec::new();
    for unit in text.encode_utf16() {
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(unit)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(unit >> 6), continuation(unit)]),
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_and_supplementary_characters_differ_from_utf8() {
        let bytes = b"a\xc0\x80\xc3\xa9\xe2\x82\xac\xed\xa0\xbd\xed\xb8\x80";
        assert_eq!(decode_modified_utf8(bytes), "a\0é€😀");
        assert_eq!(decode_modified_utf8(b"\xf0\x9f\x98\x80\xc0\x80"), "😀\0");
        assert_eq!(*encode_modified_utf8("a\0é€😀"), *bytes);
    }

    #[test]
    fn lone_surrogates_and_cut_sequences_are_replaced() {
        assert_eq!(decode_modified_utf8(b"\xed\xa0\xbdx\xed\xb8\x80"), "\u{fffd}x\u{fffd}");
        assert_eq!(decode_modified_utf8(b"x\xe2\x82"), "x\u{fffd}\u{fffd}");
    }
}
