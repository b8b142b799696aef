//! pprof, folded, svg and dot.

use callreel_analysis::units::{counted, duration};
use callreel_model::Clocks;
use callreel_testkit::Recording;

use crate::support::consumers::{browser, drawn, graphviz, pprof, svg_texts};
use crate::support::*;

/// Each method's weight as the innermost frame.
pub fn folded_totals(desk: &Desk) -> Totals {
    let folded = desk.read("out.folded");
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    totals(lines.map(|(stack, weight)| (stack.rsplit(';').next().unwrap(), weight.parse().unwrap())))
}

#[test]
fn folded_stacks_are_as_expected() {
    let desk = Desk::new();
    assert_says(&desk.convert("shop.trace --by-thread --weight calls", "folded"), "the numbers are calls");
    let folded = desk.read("out.folded");
    let mut lines: Vec<_> = folded.lines().collect();
    lines.sort_unstable();
    let expected = [
        "[main];shop.Main.main 1",
        "[main];shop.Main.main;shop.Order.save 1",
        "[main];shop.Main.main;shop.Order.total(int) 1",
        "[main];shop.Main.main;shop.Order.total(int);shop.Line.price 1",
        "[main];shop.Main.main;shop.Order.total(int);shop.Order.total() 1",
        "[main];shop.Main.main;shop.Order.total(int);shop.Order.total(int) 1",
        "[main];shop.Main.main;shop.Order.total(int);shop.Order.total(int);shop.Line.price 1",
        "[worker];shop.Line.price 1",
        "[worker];shop.Worker.run 1",
        "[worker];shop.Worker.run;shop.Order.save 1",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn folded_stacks_add_up_to_our_totals() {
    let desk = Desk::new();
    for (inputs, flags, figure) in [
        ("android.trace javac.trace sampled.trace", "", "/wall/exclusive_ns"),
        ("android.trace --clock cpu --hide app.C1 --from 150ms", "--by-thread", "/cpu/exclusive_ns"),
        ("javac.trace shop.trace", "--weight calls", "/calls"),
    ] {
        desk.convert(&format!("{inputs} {flags}"), "folded");
        assert_totals(&folded_totals(&desk), &desk.totals(inputs, figure), inputs);
    }
    let refusal = desk.run("convert sampled.trace --to folded --weight calls -o out").exits_with(2).stderr;
    assert_says(&refusal, "sampled.trace is sampled, so it has no call counts");
}

/// Its flat and its cumulative figures.
pub fn pprof_totals(desk: &Desk, index: &str) -> [Totals; 2] {
    let unit = if index == "calls" { "count" } else { "ns" };
    let top = pprof(desk, &format!("-top -nodefraction=0 -sample_index={index} -unit={unit}"));
    let rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let rows: Vec<Vec<_>> = rows.map(|line| line.split_whitespace().collect()).collect();
    let number = |cell: &str| cell.trim_end_matches(char::is_alphabetic).parse().unwrap();
    [0, 3].map(|column| totals(rows.iter().map(|cells| (cells[5], number(cells[column])))))
}

#[test]
#[ignore = "slow: Go compiles pprof when it is first used"]
fn pprof_finds_our_totals() {
    let desk = Desk::new();
    for (inputs, clock) in [("android.trace", "cpu"), ("android.trace javac.trace shop.trace", "wall")] {
        desk.convert(inputs, "pprof");
        let [flat, cumulative] = pprof_totals(&desk, clock);
        assert_totals(&flat, &desk.totals(inputs, &format!("/{clock}/exclusive_ns")), inputs);
        assert_totals(&cumulative, &desk.totals(inputs, &format!("/{clock}/inclusive_ns")), inputs);
        assert_totals(&pprof_totals(&desk, "calls")[0], &desk.totals(inputs, "/calls"), inputs);
    }
    desk.convert("sampled.trace --by-thread", "pprof");
    let raw = pprof(&desk, "-raw");
    ["Comment: The trace is sampled", "\ncpu/nanoseconds wall/nanoseconds[dflt]\n", "thread:[t1]"]
        .into_iter()
        .for_each(|part| assert_says(&raw, part));
}

#[test]
fn the_flame_graph_has_a_frame_for_each_stack() {
    let desk = Desk::new();
    desk.convert("shop.trace --thread main", "svg");
    let mut frames = svg_texts(&desk, "title");
    frames.sort();
    let expected = [
        "all (19,000,776 ns, 100%)",
        "shop.Line.price (1,500,014 ns, 7.89%)",
        "shop.Main.main (19,000,776 ns, 100.00%)",
        "shop.Order.save (3,000,333 ns, 15.79%)",
        "shop.Order.total (6,000,997 ns, 31.58%)",
        "shop.Order.total() (2,250,129 ns, 11.84%)",
        "shop.Order.total(int) (1,500,014 ns, 7.89%)",
    ];
    assert_eq!(frames, expected);
}

#[test]
fn a_frame_stays_whole_beside_one_whose_name_extends_its_own() {
    let desk = Desk::new();
    let mut recording = Recording::new(Clocks::Wall);
    recording.enter("a.A.run", 0).call("a.A.inner", 10, 20).exit(30).call("a.A.run$1", 30, 40);
    desk.save("prefix.trace", &mut recording);
    desk.convert("prefix.trace", "svg");
    assert!(svg_texts(&desk, "title").contains(&"a.A.run (30 ns, 75.00%)".to_owned()));
}

#[test]
fn frames_too_narrow_to_draw_still_count() {
    let desk = Desk::new();
    assert_says(&desk.convert("android.trace --by-thread", "svg"), "left to their callers");
    let total: u64 = desk.totals("android.trace", "/wall/exclusive_ns").values().sum();
    assert_says(&desk.read("out.svg"), &format!("total_samples=\"{total}\""));
}

#[test]
#[ignore = "slow: needs a browser"]
fn the_flame_graphs_search_works_in_a_browser() {
    let desk = Desk::new();
    desk.convert("shop.trace --thread main", "svg");
    assert_says(&browser(&desk, &format!("file://{}?s=save", desk.path("out.svg").display())), "Matched: 15.8%");
}

#[test]
fn graphviz_draws_our_totals() {
    let desk = Desk::new();
    let said = desk.convert("android.trace --top 25", "dot");
    let graph = graphviz(&desk);
    let report = desk.report("android.trace");
    assert_says(&said, &format!("The graph shows 25 of {} methods", list(&report["methods"]).len()));
    assert_eq!(list(&graph["objects"]).len(), 25);
    for node in list(&graph["objects"]) {
        let lines = drawn(node);
        let is_drawn = |row: &serde_json::Value| {
            let time = |figure: &str| duration(row["wall"][figure].as_u64().unwrap());
            format!("{}.{}", lines[0], lines[1]).starts_with(&format!("{}.{}", text(&row["class"]), text(&row["name"])))
                && lines[2].starts_with(&format!("self {} (", time("exclusive_ns")))
                && lines[3].starts_with(&format!("total {} (", time("inclusive_ns")))
                && lines[4] == counted(row["calls"].as_u64().unwrap(), "call")
        };
        assert!(list(&report["methods"]).iter().any(is_drawn), "{lines:?}");
    }
    desk.convert("sampled.trace", "dot");
    assert!(list(&graphviz(&desk)["objects"]).iter().all(|node| drawn(node).last().unwrap().starts_with("total")));
}

#[test]
fn arrows_carry_the_callers_share_or_say_what_they_skip() {
    let desk = Desk::new();
    let mut chain = Recording::new(Clocks::Wall);
    let arrows = || {
        let graph = graphviz(&desk);
        let name = |end: &serde_json::Value| drawn(&graph["objects"][end.as_u64().unwrap() as usize])[1];
        let arrow = |edge: &serde_json::Value| {
            format!("{} > {}: {}", name(&edge["tail"]), name(&edge["head"]), drawn(edge).join(", "))
        };
        list(&graph["edges"]).iter().map(arrow).collect::<Vec<_>>()
    };
    desk.convert("shop.trace", "dot");
    let found = arrows();
    assert_eq!(found.len(), 6);
    assert!(found.contains(&"Worker.run > Order.save: 9.20 ms, 1 call".to_owned()), "{found:?}");
    assert!(found.contains(&"Order.total(int) > Line.price: 1.50 ms, 2 calls".to_owned()), "{found:?}");

    chain
        .enter("a.A.root", 0)
        .enter("a.A.one", 1)
        .enter("a.A.two", 2)
        .call("a.A.hot", 3, 900)
        .exit(901)
        .exit(902)
        .exit(903);
    desk.save("chain.trace", &mut chain);
    desk.convert("chain.trace --top 3", "dot");
    assert_eq!(arrows(), ["A.root > A.two: via 1 method", "A.two > A.hot: 897 ns, 1 call"]);
}
