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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_unit_boundaries() {
        let shown = [999, 1000, 9_996, 99_960, 999_499, 999_500, 1_250_000_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["999 ns", "1.00 µs", "10.0 µs", "100 µs", "999 µs", "1.00 ms", "1.25 s", "7200 s"]);
    }

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!([counted(1, "call"), counted(1_002_030, "class")], ["1 call", "1,002,030 classes"]);
    }
}
