//! The values that an agent option and the flag of the same name have in common.

use std::time::Duration;

use callreel_model::note::{Mode, Timing};
use callreel_model::{Clocks, Pattern, PatternError};

use super::condition::ConditionError;

const SIZE_UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];
const LEAST_MAX_BYTES: u64 = 64 << 10;
const SECOND_NS: u64 = 1_000_000_000;
const TIME_UNITS: [(&str, u64); 9] = [
    ("h", 3600 * SECOND_NS),
    ("m", 60 * SECOND_NS),
    ("min", 60 * SECOND_NS),
    ("s", SECOND_NS),
    ("ms", 1_000_000),
    ("us", 1000),
    // The micro sign, and the Greek letter that looks the same.
    ("µs", 1000),
    ("μs", 1000),
    ("ns", 1),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadValue {
    /// With what to write instead.
    #[error("{0}")]
    Form(&'static str),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Condition(#[from] ConditionError),
}

impl From<&'static str> for BadValue {
    fn from(advice: &'static str) -> Self {
        Self::Form(advice)
    }
}

pub fn parse_on_or_off(text: &str) -> Result<bool, &'static str> {
    matches!(text, "on" | "off").then(|| text == "on").ok_or("use on or off")
}

pub fn parse_mode(text: &str) -> Result<Mode, &'static str> {
    Mode::ALL.into_iter().find(|&it| it.name() == text).ok_or("use auto, trace, sample, count or none")
}

pub fn parse_timing(text: &str) -> Result<Timing, &'static str> {
    [Timing::Adaptive, Timing::Exact].into_iter().find(|&it| it.name() == text).ok_or("use adaptive or exact")
}

pub fn parse_clocks(text: &str) -> Result<Clocks, &'static str> {
    let all = [Clocks::Wall, Clocks::Cpu, Clocks::Dual];
    all.into_iter().find(|&it| it.name() == text).ok_or("use wall, cpu or dual")
}

/// Reads a limit on a trace's size, such as `500M`. As in `-Xmx`, the units are powers of 1,024.
pub fn parse_max_size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size(text)?;
    if bytes < LEAST_MAX_BYTES { Err("a trace needs at least 64K") } else { Ok(bytes) }
}

pub fn parse_buffer_size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size(text)?;
    if bytes < LEAST_MAX_BYTES { Err("less than 64K is too small to be of use; try 8M") } else { Ok(bytes) }
}

/// Reads the mean number of bytes between two sampled allocations, which the JVM takes as an `int`.
pub fn parse_alloc_sample(text: &str) -> Result<u64, &'static str> {
    Some(parse_size(text)?).filter(|bytes| (1..=1 << 30).contains(bytes)).ok_or("give from 1 byte to 1G, such as 512K")
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    const TOO_LARGE: &str = "no file can be that large";
    let text = text.trim().to_ascii_uppercase();
    let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
    let with_unit = SIZE_UNITS.iter().find_map(|&(letter, unit)| Some((text.strip_suffix(letter)?, unit)));
    let (digits, unit) = with_unit.unwrap_or((text, 1));
    let digits = digits.trim_end();
    let (whole, fraction) = digits.split_once('.').filter(|_| unit > 1).unwrap_or((digits, "0"));
    if [whole, fraction].iter().any(|part| part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err("a size is a number with K, M, G or T after it, such as 500M or 1.5G");
    }
    let more_bytes = (format!("0.{fraction}").parse().unwrap_or(0.0) * unit as f64) as u64;
    let bytes = whole.parse().ok().and_then(|count: u64| count.checked_mul(unit)).ok_or(TOO_LARGE)?;
    bytes.checked_add(more_bytes).ok_or(TOO_LARGE)
}

pub fn size_text(bytes: u64) -> String {
    match SIZE_UNITS.iter().find(|(_, unit)| bytes.is_multiple_of(*unit)) {
        Some((letter, unit)) => format!("{}{letter}", bytes / unit),
        None => bytes.to_string(),
    }
}

/// A number and a unit, or several with falling units, as in `1m30s`. Only zero may go without one. Beyond 584 years the result saturates.
pub fn parse_time_ns(text: &str) -> Result<u64, &'static str> {
    const FORM: &str = "give a number and a unit (ns, us, ms, s, m or h), such as 250ms";
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.trim();
    let mut total_ns = 0u64;
    let mut last_unit_ns = u64::MAX;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let number: f64 = number.parse().map_err(|_| FORM)?;
        if number == 0.0 && unit.is_empty() {
            return Ok(total_ns);
        }
        let &(_, unit_ns) =
            TIME_UNITS.iter().find(|(name, ns)| *name == unit.trim() && *ns < last_unit_ns).ok_or(FORM)?;
        total_ns = total_ns.saturating_add((number * unit_ns as f64).round() as u64);
        if after.is_empty() {
            return Ok(total_ns);
        }
        rest = after;
        last_unit_ns = unit_ns;
    }
}

/// A time that comes back unchanged from [`duration_text`], as one that is sent to an agent must.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    // Up to here every count of nanoseconds is a float.
    Some(parse_time_ns(text)?).filter(|&ns| ns < 1 << 53).map(Duration::from_nanos).ok_or("the limit is 100 days")
}

pub fn duration_text(duration: Duration) -> String {
    let ns = duration.as_nanos() as u64;
    let (name, unit_ns) =
        TIME_UNITS.into_iter().find(|(_, unit)| ns >= *unit && ns.is_multiple_of(*unit)).unwrap_or(("ms", 1));
    format!("{}{name}", ns / unit_ns)
}

pub fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_micros(10)..=Duration::from_secs(3600);
    Some(parse_duration(text)?).filter(|it| range.contains(it)).ok_or("give from 10us to 1h, such as 1ms")
}

pub fn parse_keep(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&files| files > 0).ok_or("give a number of files, at least 1")
}

pub fn parse_watch_depth(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|depth| *depth <= 8).ok_or("give from 0 to 8 levels of fields")
}

/// Reads a share such as `5%`, to a hundredth of a percent, as 0.05.
pub fn parse_overhead(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    let percent = percent.filter(|it| (0.01..=1000.0).contains(it)).ok_or("give from 0.01% to 1000%, such as 5%")?;
    Ok((percent * 100.0).round() / 10_000.0)
}

pub fn overhead_text(share: f64) -> String {
    format!("{}%", (share * 10_000.0).round() / 100.0)
}

/// Checks what `--alloc` names: a class, a pattern of classes, or an array type such as `byte[]`.
pub fn parse_alloc(text: &str) -> Result<String, BadValue> {
    let element = text.trim_end_matches("[]");
    if element.contains(['[', ']']) {
        return Err("write an array type as in source code, such as byte[]".into());
    }
    if !element.parse::<Pattern>()?.can_be_class() {
        return Err("name the class that is allocated, without a method".into());
    }
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit_unless_they_are_zero() {
        let texts = ["0", " 1.5s ", "250ms", "12 \u{B5}s", "12\u{3BC}s", "0.07ms", "2m"];
        let expected = [0, 1_500_000_000, 250_000_000, 12_000, 12_000, 70_000, 120_000_000_000];
        assert_eq!(texts.map(parse_time_ns), expected.map(Ok));
        assert!(["5", "", "ms", "-1s", "1,5s", "1d", "0d"].iter().all(|text| parse_time_ns(text).is_err()));
    }

    #[test]
    fn times_have_several_units_and_sizes_have_fractions() {
        assert_eq!(
            ["1m30s", "1h 2min", "1s500ms"].map(parse_time_ns),
            [90_000, 3_720_000, 1500].map(|ms| Ok(ms * 1_000_000))
        );
        assert!(["1m30", "30s1m", "1s1s"].iter().all(|text| parse_time_ns(text).is_err()));
        assert_eq!(["1.5GB", "0.5m", "2 KiB"].map(parse_size), [3 << 29, 1 << 19, 2048].map(Ok));
        assert!(["1.5", "1.G", "1.2.3M", "1,5G"].iter().all(|text| parse_size(text).is_err()));
    }

    #[test]
    fn only_durations_have_a_limit() {
        assert_eq!(parse_time_ns("9999999h"), Ok(u64::MAX));
        assert_eq!(parse_duration("2400h"), Ok(Duration::from_secs(2400 * 3600)));
        assert_eq!(parse_duration("9999h"), Err("the limit is 100 days"));
    }
}
