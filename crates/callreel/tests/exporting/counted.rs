//! Traces of `--mode auto`, whose timelines lack the counted calls.

use callreel_model::Clocks;
use callreel_model::note::{Note, Settings, Span, WaitKind};
use callreel_testkit::{Recording, run};
use serde_json::{Value, json};

use crate::android::oracle_totals;
use crate::summed::{folded_totals, pprof_totals};
use crate::support::consumers::*;
use crate::support::*;
use crate::timelines::{firefox_totals, speedscope_totals};

const MS: u64 = 1_000_000;
const STEP: u64 = 5 * MS;
/// `report` leaves the time of untraced code with its caller, as do stacks without its frames.
const WITHOUT_JDK: &str = "auto.trace --hide jdk.**";

/// `main` runs counted methods for 800 ms, and then calls `save` through one. The worker has no events.
pub fn auto(clocks: Clocks) -> Recording {
    let mut auto = Recording::auto(clocks);
    auto.thread(1, "main").enter("a.A.main", 0).call("a.A.price", 0, 0);
    auto.call("a.A.save", 800 * MS, 1000 * MS).exit(1000 * MS);
    auto.counted("a.A.price", 0, 500 * MS, 700, 7).counted("a.A.price", 500 * MS, 1000 * MS, 300, 0);
    auto.counted("a.A.round", 0, 1000 * MS, 5000, 0).counted("a.A.each", 0, 1000 * MS, 9, 0);
    auto.samples(&["a.A.main", "a.A.price"], 0, 200 * MS, STEP);
    auto.samples(&["a.A.main", "a.A.price", "a.A.round", "jdk.Math.divide"], 200 * MS, 500 * MS, STEP);
    auto.samples(&["a.A.main"], 500 * MS, 600 * MS, STEP);
    auto.wait_under(&["a.A.main", "a.A.round", "jdk.Thread.sleep"], "a.A.main", WaitKind::Sleep, 600 * MS, 800 * MS);
    auto.samples(&["a.A.main", "jdk.List.forEach", "a.A.each", "a.A.save", "jdk.Zip.pack"], 800 * MS, 1000 * MS, STEP);
    auto.thread(2, "worker").counted("a.A.task", 0, 500 * MS, 10, 0);
    auto.samples(&["jdk.Thread.run", "a.A.task"], 0, 100 * MS, STEP);
    auto
}

/// Calls that are shorter than the samples' interval, whose own time the samples miss by a little.
fn choppy() -> Recording {
    let mut choppy = Recording::auto(Clocks::Dual);
    choppy.thread(1, "main").enter("a.A.main", 0).counted("a.A.price", 0, 700 * MS, 9, 0);
    choppy.counted("a.A.round", 0, 700 * MS, 9, 0);
    for start in (0..100).map(|call| call * 7 * MS) {
        choppy.call("a.A.handle", start, start + 3 * MS + 11);
    }
    for start in (0..140).map(|sample| sample * STEP) {
        let is_handling = (start + STEP / 2) % (7 * MS) < 3 * MS;
        let callee = if start % (3 * STEP) == 0 { "a.A.round" } else { "a.A.price" };
        let stack = if is_handling { &["a.A.main", "a.A.handle", callee][..] } else { &["a.A.main", callee] };
        choppy.samples(stack, start, start + STEP, STEP);
    }
    choppy.note(Note::GcPause(Span { start_ns: 100 * MS, duration_ns: 2 * MS })).exit(700 * MS);
    choppy
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.save("auto.trace", &mut auto(Clocks::Wall));
    desk.save("dual.trace", &mut auto(Clocks::Dual));
    desk.save("choppy.trace", &mut choppy());
    desk
}

#[test]
fn folded_stacks_have_the_sampled_time_and_every_call() {
    let desk = desk();
    assert_says(&desk.convert("auto.trace", "folded"), "cannot mark the frames");
    assert_says(&desk.read("out.folded"), "a.A.main;a.A.price;a.A.round;jdk.Math.divide 300000000\n");
    desk.convert(WITHOUT_JDK, "folded");
    assert_totals(&folded_totals(&desk), &desk.totals("auto.trace", "/wall/exclusive_ns"), "time");

    assert_says(&desk.convert("auto.trace auto.trace --weight calls", "folded"), "Counted calls have no stack");
    assert_totals(&folded_totals(&desk), &desk.totals("auto.trace auto.trace", "/calls"), "calls");
    assert_says(&desk.read("out.folded"), "(counted calls);a.A.round 10000\n");
    desk.convert("auto.trace --weight calls --until 600ms", "folded");
    assert_says(&desk.read("out.folded"), "(counted calls, at least);a.A.price 700\n");
}

#[test]
fn the_flame_graph_marks_sampled_frames_with_their_error() {
    let desk = desk();
    desk.convert("auto.trace --thread main", "svg");
    let frames = svg_texts(&desk, "title");
    for frame in [
        "a.A.save (200,000,000 ns, 20.00%)",
        "[partly sampled ±100 ms] a.A.price (500,000,000 ns, 50.00%)",
        "[sampled ±77.5 ms] jdk.Math.divide (300,000,000 ns, 30.00%)",
    ] {
        assert!(frames.iter().any(|found| found == frame), "{frames:?}");
    }
    assert_says(&desk.read("out.svg"), "from samples where blue");
}

#[test]
fn a_differential_flame_graph_takes_changes_within_the_error_for_noise() {
    let desk = desk();
    let mut traced = Recording::new(Clocks::Wall);
    traced.thread(1, "main").enter("a.A.main", 0).call("a.A.price", 0, 410 * MS);
    desk.save("traced.trace", traced.call("a.A.save", 800 * MS, 1000 * MS).exit(1000 * MS));
    desk.run("diff traced.trace auto.trace --svg out.svg");
    let frames = svg_texts(&desk, "title");
    let frame = |name: &str| frames.iter().find(|frame| frame.contains(name)).unwrap();
    assert_says(frame("a.A.price"), "[+90.0 ms ±100 ms, sampled, noise]");
    assert_says(frame("jdk.Zip.pack"), ", sampled, noise]");
    assert_says(frame("a.A.task"), ", sampled, new]");
}

#[test]
#[ignore = "slow: Go compiles pprof when it is first used"]
fn pprof_finds_the_sampled_time_and_every_call() {
    let desk = desk();
    desk.convert(WITHOUT_JDK, "pprof");
    assert_totals(&pprof_totals(&desk, "wall")[0], &desk.totals("auto.trace", "/wall/exclusive_ns"), "time");
    assert_totals(&pprof_totals(&desk, "calls")[0], &desk.totals("auto.trace", "/calls"), "calls");
    assert_says(&pprof(&desk, "-tags"), "partly sampled");
}

#[test]
fn graphviz_draws_exact_counts_in_boxes_and_bounds_on_arrows() {
    let desk = desk();
    desk.convert("auto.trace", "dot");
    let graph = graphviz(&desk);
    let price = list(&graph["objects"]).iter().find(|node| drawn(node)[1] == "A.price").unwrap();
    assert_eq!(drawn(price)[3..], ["total 500 ms ±100 ms (45.5 %)", "1,001 calls"]);
    assert_says(text(&price["style"]), "dashed");
    let mut arrows: Vec<_> = list(&graph["edges"]).iter().map(|edge| drawn(edge).join(", ")).collect();
    arrows.sort();
    assert_eq!(arrows, ["200 ms", "200 ms ±63.2 ms", "200 ms, 1 call", "300 ms ±77.5 ms", "500 ms ±100 ms, ≥1 call"]);
    desk.convert("auto.trace --until 600ms", "dot");
    assert_says(&desk.read("out.dot"), "≥701 calls");
}

#[test]
fn perfetto_has_the_traced_calls_and_the_samples_beside_them() {
    let desk = desk();
    assert_says(&desk.convert("auto.trace auto.trace", "perfetto"), "The slices are the traced calls");
    let cells = "'slices', (SELECT count(*) FROM slice), 'samples', (SELECT json_group_object(name, samples) FROM ( \
        SELECT t.name || ' ' || f.name || ' ' || c.depth AS name, count(*) AS samples FROM perf_sample s \
        JOIN thread t USING (utid) JOIN stack_profile_callsite c ON c.id = s.callsite_id \
        JOIN stack_profile_frame f ON f.id = c.frame_id GROUP BY 1))";
    let answer = perfetto(&desk, "perfetto", cells);
    let samples = json!({
        "main a.A.main 0": 40, "main a.A.price 1": 80, "main jdk.Math.divide 3": 120, "main jdk.Zip.pack 3": 80,
        "worker a.A.task 0": 40,
    });
    assert_eq!([&answer["slices"], &answer["samples"]], [&json!(6), &samples]);

    for format in ["perfetto", "chrome"] {
        desk.convert("auto.trace --summed", format);
        let cells = "'ns', (SELECT sum(dur) FROM slice WHERE category = 'sampled' AND name = 'a.A.round')";
        assert_eq!(perfetto(&desk, format, cells)["ns"], 500 * MS);
    }
}

#[test]
fn chromes_format_has_the_traced_calls_and_the_samples_beside_them() {
    let desk = desk();
    desk.convert("auto.trace", "chrome");
    assert_eq!(perfetto(&desk, "chrome", "'slices', (SELECT count(*) FROM slice)")["slices"], 3);
    assert_says(&desk.read("out.chrome"), "counted calls are not on the timeline");
    let file: Value = serde_json::from_str(&desk.read("out.chrome")).unwrap();
    let samples = list(&file["samples"]);
    let frames = &file["stackFrames"];
    let innermost = &frames[text(&samples[0]["sf"])];
    assert_eq!(
        json!([samples.len(), samples[0]["ts"], innermost["name"], frames[text(&innermost["parent"])]["name"]]),
        json!([180, 2500, "a.A.price", "a.A.main"])
    );
}

#[test]
fn firefox_profiler_adds_up_the_sampled_time() {
    let desk = desk();
    let inputs = "auto.trace choppy.trace --hide jdk.**";
    assert_says(&desk.convert(inputs, "firefox"), "come from samples");
    let functions = Firefox::load(&desk).functions();
    assert_totals(&firefox_totals(&functions, "selfSamples"), &desk.totals(inputs, "/wall/exclusive_ns"), inputs);
    let prices = functions.iter().filter(|row| row["name"] == "a.A.price");
    assert_eq!(prices.count(), 2, "one for each trace, whether its calls are traced or sampled");
}

#[test]
fn speedscopes_events_add_up_to_the_sampled_time_through_every_filter() {
    let desk = desk();
    for (inputs, clock) in [
        ("auto.trace", "wall"),
        ("auto.trace --from 150ms --until 700ms", "wall"),
        ("auto.trace --focus a.A::price", "wall"),
        ("dual.trace --clock cpu", "cpu"),
        ("choppy.trace", "wall"),
        ("choppy.trace --clock cpu --from 33ms", "cpu"),
        ("choppy.trace --focus a.A::handle", "wall"),
    ] {
        let inputs = format!("{inputs} --hide jdk.**");
        desk.convert(&inputs, "speedscope");
        assert_totals(&speedscope_totals(&desk), &desk.totals(&inputs, &format!("/{clock}/exclusive_ns")), &inputs);
    }
}

#[test]
#[ignore = "slow: needs a browser"]
fn speedscope_shows_counted_methods() {
    let desk = desk();
    desk.convert("auto.trace", "speedscope");
    let rows = speedscope(&desk, "speedscope");
    assert!(rows.iter().any(|row| row[..] == ["500.00ms (50%)", "200.00ms (20%)", "a.A.price"]), "{rows:?}");
}

#[test]
fn art3_and_dump_have_the_traced_calls_and_say_so() {
    let desk = desk();
    assert_says(&desk.convert("auto.trace", "art3"), "counted calls are missing");
    assert_eq!(desk.report("out.art3")["trace"]["complete"], false);
    assert_totals(
        &oracle_totals(&desk, "out.art3", "/calls", 1.0),
        &desk.totals("auto.trace", "/traced_calls"),
        "art3",
    );
    assert_says(&dmtracedump(&desk, ""), "a.A.save");
    let dump = desk.run("dump auto.trace").success();
    assert_eq!(dump.stdout.lines().count(), 7);
    assert_says(&dump.stderr, "are not on the timeline");
}

#[test]
fn an_art5_copy_gives_the_reports_of_its_original() {
    let desk = desk();
    let mut ring = auto(Clocks::Wall);
    let settings =
        Settings { mode: callreel_model::note::Mode::Auto, options: Some("ring=1M".into()), ..Settings::default() };
    desk.save("ring.trace", ring.note(Note::Settings(settings)).note(Note::RingStart(100 * MS)));
    for input in ["auto.trace", "dual.trace", "choppy.trace", "ring.trace"] {
        desk.convert(input, "art5");
        for view in ["methods", "tree", "callers", "threads", "exceptions"] {
            let [before, after] = [input, "out.art5"].map(|file| {
                let report = desk.report(&format!("{file} --view {view}"));
                json!([report[view], report["trace"]["notes"]]).to_string().replace(file, "FILE")
            });
            assert_eq!(after, before, "{view} of {input}");
        }
        assert_totals(&oracle_totals(&desk, "out.art5", "/calls", 1.0), &desk.totals(input, "/traced_calls"), input);
    }
    assert_says(&desk.run("info out.art5").success().stdout, "ring=1M");
    desk.convert("ring.trace auto.trace", "art5");
    assert_totals(&desk.totals("out.art5", "/calls"), &desk.totals("ring.trace auto.trace", "/calls"), "ring");
    let refusal = desk.run("convert auto.trace --compensate --to art5 -o out").exits_with(2).stderr;
    assert_says(&refusal, "convert without --compensate");
}

#[test]
fn a_filtered_or_merged_art5_copy_has_the_same_figures_and_keeps_their_bounds() {
    let desk = desk();
    for inputs in [
        "auto.trace auto.trace",
        "shop.trace auto.trace",
        "choppy.trace choppy.trace",
        "auto.trace --thread main",
        "auto.trace --thread worker",
        "auto.trace --until 500ms",
        "auto.trace --from 150ms --until 700ms",
        "auto.trace --focus a.A::price",
        "auto.trace --focus a.A::each",
        "auto.trace --focus a.A::save",
        "auto.trace --hide a.A::round",
        "auto.trace --hide a.A::main",
        "choppy.trace --hide a.A::handle",
        "dual.trace --clock wall",
    ] {
        desk.convert(inputs, "art5");
        let before = desk.report(inputs);
        let after = desk.report("out.art5");
        assert_eq!(after["trace"]["mode"], "auto");
        assert_eq!(list(&after["methods"]).len(), list(&before["methods"]).len(), "{inputs}");
        for (before, after) in list(&before["methods"]).iter().zip(list(&after["methods"])) {
            let keys = "/name /calls /traced_calls /unwinds /waits /wall/inclusive_ns /wall/exclusive_ns".split(' ');
            keys.for_each(|key| assert_eq!(after.pointer(key), before.pointer(key), "{key} in {inputs}: {before}"));
            assert!(after["lower_bound"] == true || before["lower_bound"] == false, "{inputs}: {after}");
            assert!(after["lower_bound"] == false || inputs.contains("--"), "{inputs}: {after}");
        }
        oracle_totals(&desk, "out.art5", "/calls", 1.0);
    }
    desk.convert("auto.trace --thread main", "art5");
    assert_says(&desk.run("report out.art5").success().stdout, "converted from a part of a trace");
}

#[test]
fn parquet_and_query_have_the_totals_of_all_calls_and_rows_for_the_traced() {
    let desk = desk();
    desk.convert("dual.trace --summed", "parquet");
    let sql =
        |table: &str| format!("SELECT class || '.' || name AS label, CAST(counted AS INTEGER) AS flag, * FROM {table}");
    for rows in [duckdb(&desk, &sql("'out.parquet'")), desk.query("dual.trace", &sql("methods"))] {
        for figure in
            "calls traced_calls unwinds wall/inclusive_ns wall/error_ns cpu/exclusive_ns cpu/error_ns".split(' ')
        {
            let expected = desk.totals("dual.trace", &format!("/{figure}"));
            assert_totals(&column(&rows, &figure.replace('/', "_")), &expected, figure);
        }
        assert_eq!(rows.iter().filter(|row| row["flag"] == 1).count(), 4);
    }
    let manual = std::fs::read_to_string(callreel_testkit::repository().join("docs/converting.md")).unwrap();
    for name in duckdb(&desk, "SELECT * FROM 'out.parquet'")[0].as_object().unwrap().keys() {
        assert_says(&manual, &format!("`{name}`"));
    }
    let bounded = desk.query("auto.trace --thread main", "SELECT name FROM methods WHERE NOT lower_bound ORDER BY 1");
    assert_eq!(bounded, [json!({"name": "main"}), json!({"name": "save"})]);

    assert_says(&desk.convert("auto.trace", "parquet"), "The rows are the traced calls");
    assert_eq!(duckdb(&desk, "SELECT name FROM 'out.parquet' WHERE counted"), [json!({"name": "price"})]);
    let finished =
        run(desk.callreel("query auto.trace --csv").arg("SELECT count(*) AS n, sum(counted) AS m FROM calls"));
    assert_eq!(finished.stdout, "n,m\n3,1\n");
    assert_says(&finished.stderr, "only the traced calls");
}

#[test]
fn query_has_the_sampled_stacks() {
    let sql = "SELECT thread, stack, wait, wall_ns, s.wall_error_ns > 0 AS has_error FROM stacks s \
               JOIN methods m USING (method_id) WHERE m.name = 'round' ORDER BY wall_ns";
    let rows = desk().query("auto.trace", sql);
    let cells: Value = rows.iter().map(|row| Value::from_iter(row.as_object().unwrap().values().cloned())).collect();
    let expected = json!([
        ["main", "a.A.main;a.A.round;jdk.Thread.sleep", "sleep", 200 * MS, 0],
        ["main", "a.A.main;a.A.price;a.A.round;jdk.Math.divide", null, 300 * MS, 1],
    ]);
    assert_eq!(cells, expected);
}
