//! Percent-encoding, which carries any bytes through `JAVA_TOOL_OPTIONS`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// All but the ASCII that means nothing to the JVM's splitting of options, or to ours.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'*')
    .remove(b':')
    .remove(b'_')
    .remove(b'-')
    .remove(b'+')
    .remove(b'$')
    .remove(b'<')
    .remove(b'>')
    .remove(b'@');

pub fn encode(bytes: &[u8]) -> String {
    percent_encode(bytes, ENCODED).to_string()
}

/// Gives `None` if a `%` is not followed by two hexadecimal digits.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    let starts_with_code = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2;
    text.split('%').skip(1).all(starts_with_code).then(|| percent_decode_str(text).collect())
}
