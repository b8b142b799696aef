//! Traces that are deep, big, empty or flawed.

use std::fs;

use callreel_model::Clocks;
use callreel_testkit::{Recording, run};
use serde_json::json;

use crate::summed::folded_totals;
use crate::support::consumers::*;
use crate::support::*;

fn deep(desk: &Desk, methods: u64) {
    const DEPTH: u64 = 50_000;
    let mut deep = Recording::new(Clocks::Wall);
    (0..DEPTH).for_each(|level| _ = deep.enter(&format!("a.A.m{}", level % methods), level * 1000));
    deep.call("a.A.leaf", DEPTH * 1000, 2 * DEPTH * 1000);
    (0..DEPTH).for_each(|level| _ = deep.exit((2 * DEPTH + level) * 1000));
    desk.save("deep.trace", &mut deep);
}

#[test]
fn recursion_50_000_deep_converts_within_a_gigabyte_and_keeps_its_totals() {
    let desk = Desk::new();
    deep(&desk, 3);
    for format in FORMATS {
        let stderr = desk
            .shell(&format!("ulimit -v 1000000; $0 convert deep.trace --to {format} -o out.{format}"))
            .success()
            .stderr;
        match format {
            "art3" => assert_says(&stderr, "dmtracedump stops at 10,000"),
            "perfetto" | "chrome" => assert_says(&stderr, "Stacks pass 512 calls"),
            "pprof" | "folded" | "svg" => assert_says(&stderr, "Recursion deeper than 1,000 frames is folded"),
            _ => {}
        }
        assert!(desk.path(&format!("out.{format}")).metadata().unwrap().len() < 10_000_000, "{format}");
    }
    assert_totals(&folded_totals(&desk), &desk.totals("deep.trace", "/wall/exclusive_ns"), "folded");
    assert_eq!(desk.report("out.art5")["methods"], desk.report("deep.trace")["methods"]);
    assert_eq!(desk.query("deep.trace", "SELECT max(depth) AS depth FROM calls")[0]["depth"], 50_000);
}

#[test]
fn stacks_of_thousands_of_different_methods_are_cut_and_keep_their_own_times() {
    let desk = Desk::new();
    deep(&desk, 2100);
    assert_says(&desk.convert("deep.trace", "folded"), "Stacks are cut to 2,000 frames");
    assert_totals(&folded_totals(&desk), &desk.totals("deep.trace", "/wall/exclusive_ns"), "folded");
}

#[test]
fn an_output_too_big_for_its_viewer_gets_a_warning_whose_flags_help() {
    let desk = Desk::new();
    let mut busy = Recording::new(Clocks::Wall);
    (0..100_000).for_each(|call| _ = busy.call("a.A.tick", 10 * call, 10 * call + 3));
    desk.save("busy.trace", &mut busy);
    let convert = |flags| {
        desk.run(&format!("convert {} --to chrome -o /dev/null {flags}", "busy.trace ".repeat(16))).success().stderr
    };
    let warning = "The output passes 3,000,000 events, which may be too big for chrome://tracing. Cut it with --from and \
                   --until, --thread, --focus or --hide, or add calls up with --summed.";
    assert_eq!(convert("").matches(warning).count(), 1);
    assert!(["--summed", "--until 100us"].into_iter().all(|flags| !convert(flags).contains("too big")));
}

#[test]
fn a_selection_without_calls_gives_files_that_open() {
    let desk = Desk::new();
    for format in FORMATS {
        assert_says(&desk.convert("shop.trace --thread nobody", format), "There are no calls to write");
    }
    for file in ["out.art3", "out.art5"] {
        assert_eq!(desk.report(file)["trace"]["calls"], 0);
    }
    assert_says(&dmtracedump(&desk, ""), "Total cycles: 0");
    assert_eq!(perfetto(&desk, "perfetto", "'slices', (SELECT count(*) FROM slice)")["slices"], 0);
    assert!(Firefox::load(&desk).functions().is_empty());
    assert_says(&svg_texts(&desk, "text")[0], "no wall time to draw");
    assert_says(drawn(&graphviz(&desk))[0], "0 ns");
    assert_eq!(duckdb(&desk, "SELECT count(*) AS calls FROM 'out.parquet'")[0]["calls"], 0);
}

#[test]
fn caveats_go_to_stderr_and_into_every_format_that_has_room() {
    let desk = Desk::new();
    fs::write(desk.path("cut.trace"), &fs::read(desk.path("sampled.trace")).unwrap()[..200_001]).unwrap();
    for format in FORMATS {
        let stderr = desk.convert("cut.trace", format);
        let mut unpack = desk.command("gzip");
        let inside = run(unpack.args(["--decompress", "--force", "--stdout"]).arg(format!("out.{format}"))).stdout;
        let inside = if format == "art5" { desk.report("out.art5")["trace"].to_string() } else { inside };
        for caveat in ["The file is cut", "The trace is sampled"] {
            assert_says(&stderr, caveat);
            assert!(inside.contains(caveat) || ["art3", "folded"].contains(&format), "{format}: {caveat}");
        }
    }
}

#[test]
fn a_dump_without_times_has_null_times_or_a_warning() {
    let desk = Desk::new();
    let line = b"a.A\tm\t()V\tA.java\n";
    let events = [2, 7, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0x80, 0x20, 1];
    fs::write(desk.path("dump"), [&events[..], &[1, 0, 0x10, 0, 0, 0, 0, 0, 0, line.len() as u8, 0], line].concat())
        .unwrap();
    assert_says(&desk.convert("dump", "svg"), "dump has no times");
    desk.convert("dump --weight calls", "folded");
    assert_eq!(desk.read("out.folded"), "a.A.m 1\n");
    desk.convert("dump", "parquet");
    assert_eq!(duckdb(&desk, "SELECT wall_ns FROM 'out.parquet'"), [json!({"wall_ns": null})]);
    let sql = "SELECT coalesce(wall_ns, wall_inclusive_ns, wall_traced_ns) AS ns FROM calls, methods, threads";
    assert_eq!(desk.query("dump", sql), [json!({"ns": null})]);
}
