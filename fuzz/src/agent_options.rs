//! The options after `-agentpath:LIBRARY=`.

use callreel_control::RecordOptions;

pub fn check(bytes: &[u8]) {
    // `parse`, since `load` would open whatever folder the input names.
    match String::from_utf8_lossy(bytes).parse::<RecordOptions>() {
        Ok(options) => assert_eq!(options.to_string().parse(), Ok(options), "options survive their text form"),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}
