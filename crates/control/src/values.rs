//! The values that an agent option and the flag of the same name have in common.

use callreel_model::Clocks;
use callreel_model::note::Timing;

const SIZE_UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];
const LEAST_MAX_BYTES: u64 = 64 << 10;

pub fn parse_timing(text: &str) -> Result<Timing, &'static str> {
    [Timing::Adaptive, Timing::Exact].into_iter().find(|&it| timing_name(it) == text).ok_or("use adaptive or exact")
}

pub fn timing_name(timing: Timing) -> &'static str {
    match timing {
        Timing::Adaptive => "adaptive",
        Timing::Exact => "exact",
    }
}

pub fn parse_clocks(text: &str) -> Result<Clocks, &'static str> {
    let all = [Clocks::Wall, Clocks::Cpu, Clocks::Dual];
    all.into_iter().find(|&it| clocks_name(it) == text).ok_or("use wall, cpu or dual")
}

pub fn clocks_name(clocks: Clocks) -> &'static str {
    match clocks {
        Clocks::Wall => "wall",
        Clocks::Cpu => "cpu",
        Clocks::Dual => "dual",
    }
}

/// Reads a limit on a trace's size, such as `500M`. As in `-Xmx`, the units are powers of 1,024.
pub fn parse_max_size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size(text)?;
    if bytes < LEAST_MAX_BYTES { Err("a trace needs at least 64K") } else { Ok(bytes) }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
    let with_unit = SIZE_UNITS.iter().find_map(|&(letter, unit)| Some((text.strip_suffix(letter)?, unit)));
    let (digits, unit) = with_unit.unwrap_or((text, 1));
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("a size is a whole number with K, M, G or T after it, such as 500M");
    }
    digits.parse().ok().and_then(|count: u64| count.checked_mul(unit)).ok_or("no file can be that large")
}

pub fn size_text(bytes: u64) -> String {
    match SIZE_UNITS.iter().find(|(_, unit)| bytes.is_multiple_of(*unit)) {
        Some((letter, unit)) => format!("{}{letter}", bytes / unit),
        None => bytes.to_string(),
    }
}
