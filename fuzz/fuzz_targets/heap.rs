#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| callreel_fuzz::heap::check(bytes));
