//! Durations and counts as people read them.

/// Three significant digits and a unit, such as `1.25 ms`.
pub fn duration(ns: u64) -> String {
    let (value, unit) = match ns {
        0..1000 => return format!("{ns} ns"),
        1000..999_500 => (ns as f64 / 1e3, "µs"),
        999_500..999_500_000 => (ns as f64 / 1e6, "ms"),
        _ => (ns as f64 / 1e9, "s"),
    };
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}

/// Three significant digits and a binary unit, such as `1.25 MiB`.
pub fn size(bytes: u64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].into_iter().zip(1..);
    let mut scaled = units.map(|(unit, power)| (bytes as f64 / 1024f64.powi(power), unit));
    match scaled.find(|(value, _)| *value < 1023.5).filter(|_| bytes >= 1024) {
        Some((value, unit)) => format!("{value:.*} {unit}", usize::from(value < 9.995) + usize::from(value < 99.95)),
        None => format!("{bytes} B"),
    }
}

/// With commas between thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// Such as `1 call` or `2,000 calls`.
pub fn counted(number: u64, noun: &str) -> String {
    let plural = match noun {
        _ if number == 1 => "",
        _ if noun.ends_with("ss") => "es",
        _ => "s",
    };
    format!("{} {noun}{plural}", count(number))
}

/// With one decimal and no sign.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}", part as f64 * 100.0 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_unit_boundaries() {
        let shown = [999, 1000, 9_996, 99_960, 999_499, 999_500, 1_250_000_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["999 ns", "1.00 µs", "10.0 µs", "100 µs", "999 µs", "1.00 ms", "1.25 s", "7200 s"]);
    }

    #[test]
    fn sizes_keep_three_digits_across_unit_boundaries() {
        let shown = [1023, 1024, 24_000, 1_048_575, 5 << 30, u64::MAX].map(size);
        assert_eq!(shown, ["1023 B", "1.00 KiB", "23.4 KiB", "1.00 MiB", "5.00 GiB", "16.0 EiB"]);
    }

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!([counted(1, "call"), counted(1_002_030, "class")], ["1 call", "1,002,030 classes"]);
    }
}
