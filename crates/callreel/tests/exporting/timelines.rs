//! perfetto, chrome, firefox and speedscope.

use callreel_model::Clocks;
use serde_json::{Value, json};

use crate::support::consumers::{Firefox, perfetto, speedscope};
use crate::support::*;

/// Each name's slices, and their time less their children's.
const METHODS: &str = "'methods', (SELECT json_group_array(json_object('label', name, 'calls', calls, 'wall', wall, \
    'cpu', cpu)) FROM (SELECT name, sum(one) AS calls, sum(wall) AS wall, coalesce(sum(cpu), 0) AS cpu FROM ( \
    SELECT name, 1 AS one, dur AS wall, thread_dur AS cpu FROM slice UNION ALL \
    SELECT p.name, 0, -c.dur, -c.thread_dur FROM slice c JOIN slice p ON c.parent_id = p.id) GROUP BY name))";

fn marked(mark: &str) -> String {
    format!("'{mark}', (SELECT count(*) FROM slice JOIN args USING (arg_set_id) WHERE key LIKE '%.{mark}')")
}

fn check_in_perfetto(format: &str) {
    let desk = Desk::new();
    let inputs = "android.trace javac.trace shop.trace shop.trace";
    desk.convert(inputs, format);
    let threads = "'workers', (SELECT count(DISTINCT upid) FROM thread WHERE name = 'worker')";
    let cpu = "'cpu', (SELECT sum(thread_dur) FROM slice WHERE depth = 0)";
    let interpolated = "'interpolated', (SELECT count(*) FROM slice WHERE category = 'interpolated')";
    let answer = perfetto(
        &desk,
        format,
        &[METHODS, &marked("partial"), &marked("exception"), threads, cpu, interpolated].join(", "),
    );
    let methods = list(&answer["methods"]);
    assert_totals(&column(methods, "calls"), &desk.totals(inputs, "/calls"), format);
    assert_totals(&column(methods, "wall"), &desk.totals(inputs, "/wall/exclusive_ns"), format);
    let sum = |inputs, figure| desk.totals(inputs, figure).values().sum::<u64>();
    assert_eq!([&answer["partial"], &answer["exception"]], [sum(inputs, "/partial"), sum(inputs, "/unwinds")]);
    assert_eq!(answer["cpu"], sum("android.trace", "/cpu/exclusive_ns"));
    assert_eq!(answer["workers"], 2);
    let expected = desk.query("javac.trace", "SELECT sum(interpolated) AS calls FROM calls");
    assert_eq!(answer["interpolated"], expected[0]["calls"]);
}

#[test]
fn perfetto_finds_our_totals_in_its_own_format() {
    check_in_perfetto("perfetto");
}

#[test]
fn perfetto_finds_our_totals_in_chromes_format() {
    check_in_perfetto("chrome");
}

#[test]
fn perfetto_finds_our_totals_in_summed_slices() {
    let desk = Desk::new();
    let inputs = "android.trace sampled.trace";
    desk.convert(&format!("{inputs} --summed --by-thread"), "perfetto");
    let notes = "'notes', (SELECT group_concat(str_value) FROM metadata WHERE name LIKE '%note%')";
    let answer = perfetto(&desk, "perfetto", &[METHODS, notes].join(", "));
    for clock in ["wall", "cpu"] {
        let expected = desk.totals(inputs, &format!("/{clock}/exclusive_ns"));
        assert_totals(&column(list(&answer["methods"]), clock), &expected, clock);
    }
    assert_says(text(&answer["notes"]), "sampled.trace: The trace is sampled");
}

#[test]
fn perfetto_opens_art3_of_one_clock() {
    let desk = Desk::new();
    desk.convert("javac.trace", "art3");
    let answer = perfetto(&desk, "art3", "'finished', (SELECT sum(dur >= 0) FROM slice)");
    assert_eq!(answer["finished"], desk.report("javac.trace")["trace"]["calls"]);
}

#[test]
fn perfetto_and_firefox_profiler_open_art3_that_says_it_is_sampled() {
    let desk = Desk::new();
    desk.convert("sampled.trace", "art3");
    let total: u64 = desk.totals("sampled.trace", "/wall/exclusive_ns").values().sum();
    assert_eq!(perfetto(&desk, "art3", "'total', (SELECT sum(dur) FROM slice WHERE depth = 0)")["total"], total);
    std::fs::rename(desk.path("out.art3"), desk.path("out.firefox")).unwrap();
    assert_says(&Firefox::load(&desk).ask("thread list").to_string(), r#""name":"t1""#);
}

pub fn firefox_totals(functions: &[Value], key: &str) -> Totals {
    totals(functions.iter().map(|row| (text(&row["name"]), (row[key].as_f64().unwrap() * 1e6).round() as u64)))
}

#[test]
fn firefox_profiler_finds_our_totals() {
    let desk = Desk::new();
    let cases = [("javac.trace shop.trace", "", "wall"), ("android.trace --clock cpu", "--summed", "cpu")];
    for (inputs, flags, clock) in cases {
        desk.convert(&format!("{inputs} {flags}"), "firefox");
        let functions = Firefox::load(&desk).functions();
        for (key, figure) in [("selfSamples", "exclusive_ns"), ("totalSamples", "inclusive_ns")] {
            assert_totals(
                &firefox_totals(&functions, key),
                &desk.totals(inputs, &format!("/{clock}/{figure}")),
                inputs,
            );
        }
    }
}

#[test]
#[ignore = "slow: needs a browser"]
fn speedscope_finds_our_totals() {
    let desk = Desk::new();
    let expected = [
        ["19.00ms (100%)", "10.00ms (53%)", "shop.Main.main"],
        ["3.00ms (16%)", "3.00ms (16%)", "shop.Order.save"],
        ["6.00ms (32%)", "2.25ms (12%)", "shop.Order.total(int)"],
        ["2.25ms (12%)", "2.25ms (12%)", "shop.Order.total()"],
        ["1.50ms (7.9%)", "1.50ms (7.9%)", "shop.Line.price"],
    ];
    for flags in ["", "--summed --by-thread"] {
        desk.convert(&format!("shop.trace {flags}"), "speedscope");
        let rows = speedscope(&desk, "speedscope");
        assert_eq!(rows[rows.len() - expected.len()..], expected);
        assert!(rows[1][1].starts_with("worker (wall time") && rows[1][2] == "11.20ms", "{rows:?}");
    }
    desk.convert("shop.trace --thread main", "folded");
    assert!(speedscope(&desk, "folded").iter().any(|row| row[..2] == ["19,000,776 (100%)", "9,999,446 (53%)"]));
}

/// Each method's own time. The browser shows three digits, so this adds the events up as it does.
pub fn speedscope_totals(desk: &Desk) -> Totals {
    let file: Value = serde_json::from_str(&desk.read("out.speedscope")).unwrap();
    let mut figures = Vec::new();
    for profile in list(&file["profiles"]) {
        let mut stack = Vec::new();
        let mut latest = profile["startValue"].as_u64().unwrap();
        for event in list(&profile["events"]) {
            let frame = event["frame"].as_u64().unwrap() as usize;
            let at = event["at"].as_u64().unwrap();
            figures.extend(stack.last().map(|top| (text(&file["shared"]["frames"][*top]["name"]), at - latest)));
            latest = at;
            if event["type"] == "O" { stack.push(frame) } else { assert_eq!(stack.pop(), Some(frame)) }
        }
        assert_eq!((stack.len(), json!(latest)), (0, profile["endValue"].clone()));
    }
    totals(figures)
}

#[test]
fn speedscopes_events_add_up_to_our_totals() {
    let desk = Desk::new();
    let inputs = "android.trace javac.trace shop.trace";
    desk.convert(inputs, "speedscope");
    assert_totals(&speedscope_totals(&desk), &desk.totals(inputs, "/wall/exclusive_ns"), inputs);
}

#[test]
fn a_later_trace_without_the_first_ones_clock_is_refused_with_the_flag_that_helps() {
    let desk = Desk::new();
    desk.save("cpu.trace", &mut shop(Clocks::Cpu));
    for format in ["perfetto", "art3", "art5"] {
        let stderr = desk.run(&format!("convert android.trace cpu.trace --to {format} -o out")).exits_with(2).stderr;
        assert_says(&stderr, "cpu.trace has no wall clock, which the first trace has; add --clock cpu");
        desk.convert("android.trace cpu.trace --clock cpu", format);
    }
    assert_says(&desk.convert("cpu.trace android.trace", "chrome"), "each thread's own CPU time");
    assert_says(&desk.run("convert shop.trace cpu.trace --to svg -o out").exits_with(2).stderr, "no clock in common");
}
