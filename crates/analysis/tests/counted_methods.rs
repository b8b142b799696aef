//! Counters and sampled stacks complete what the timeline of `--mode auto` lacks.

use callreel_analysis::*;
use callreel_model::note::{Label, LabelKind, Note, Span, WaitKind};
use callreel_model::{Clocks, Method, ThreadId};
use callreel_source::{OpenOptions, Trace};
use callreel_testkit::Recording;

const MS: u64 = 1_000_000;

/// `main` runs for 1 s. Its first 600 ms go to counted methods and the JDK, and then it calls `save` through one.
fn shop() -> Recording {
    let mut shop = Recording::auto(Clocks::Wall);
    shop.thread(1, "main").enter("A.main", 0).call("A.price", 0, 0).call("A.save", 800 * MS, 1000 * MS).exit(1000 * MS);
    shop.counted("A.price", 0, 500 * MS, 700, 7).counted("A.price", 500 * MS, 1000 * MS, 300, 0);
    shop.counted("A.round", 0, 1000 * MS, 5000, 0).counted("A.each", 0, 1000 * MS, 9, 0);
    shop.samples(&["A.main", "A.price"], 0, 200 * MS, 5 * MS);
    shop.samples(&["A.main", "A.price", "A.round", "Jdk.divide", "Jdk.shift"], 200 * MS, 500 * MS, 5 * MS);
    shop.samples(&["A.main"], 500 * MS, 600 * MS, 5 * MS);
    shop.wait_under(&["A.main", "A.round", "Jdk.sleep"], "A.main", WaitKind::Sleep, 600 * MS, 800 * MS);
    shop.samples(&["A.main", "Jdk.forEach", "A.each", "A.save", "Jdk.deflate"], 800 * MS, 1000 * MS, 5 * MS);
    shop
}

fn select(recording: &mut Recording, filters: Filters) -> Selection {
    Selection::new(Trace::from_reader("test", &recording.bytes()[..], OpenOptions::default()).unwrap(), &filters)
        .unwrap()
}

/// Each method's name, calls with a mark for a bound, and inclusive and exclusive milliseconds.
fn profile(selection: &Selection) -> Vec<String> {
    let mut profile = Profile::default();
    profile.add(selection, &()).unwrap();
    let line = |row: &MethodFigures| {
        let bound = if row.is_lower_bound { ">=" } else { "" };
        let times = row.wall;
        format!("{} {bound}{} {} {}", row.method.name, row.calls, times.inclusive_ns / MS, times.exclusive_ns / MS)
    };
    profile.rows().iter().map(line).collect()
}

fn tree(selection: &Selection) -> Vec<String> {
    let mut tree = CallTree::default();
    tree.add(selection, &()).unwrap();
    let line = |(index, node): (u32, &Node)| {
        let mut path: Vec<_> = tree.path(NodeIndex(index)).map(|it| &tree.methods()[it.method].name[..]).collect();
        path.reverse();
        let mark = if tree.sampled(NodeIndex(index)).is_some() { " sampled" } else { "" };
        format!("{} {} {}{mark}", path.join(";"), node.inclusive.wall_ns / MS, node.exclusive.wall_ns / MS)
    };
    let mut lines: Vec<_> = (0..).zip(tree.nodes()).map(line).collect();
    lines.sort();
    lines
}

fn patterns(text: &str) -> Vec<callreel_model::Pattern> {
    vec![text.parse().unwrap()]
}

#[test]
fn a_profile_has_every_call_and_divides_own_time() {
    let selection = select(&mut shop(), Filters::default());
    assert_eq!(
        profile(&selection),
        ["each 9 200 0", "main 1 1000 100", "price 1001 500 200", "round 5000 500 500", "save 1 200 200"]
    );
    let mut profile = Profile::default();
    profile.add(&selection, &()).unwrap();
    let rows = profile.rows();
    let [_, main, price, round, _] = &rows[..] else { panic!("five rows") };
    assert_eq!((price.traced_calls, price.unwinds, price.is_counted, main.is_counted), (1, 7, true, false));
    // Two standard errors of a hundred samples, and of the one that could have come.
    assert_eq!((price.wall.error_ns, main.wall.error_ns), ((2.0 * 101_f64.sqrt() * 5e6) as u64, 0));
    assert_eq!((round.waits.total_ns(), main.waits.total_ns()), (200 * MS, 0));
    let named =
        |row: &UntracedFigures| (row.caller.name.clone(), row.method.name.clone(), row.estimate.time.wall_ns / MS);
    let untraced: Vec<_> = profile.untraced_rows().iter().map(named).collect();
    assert_eq!(untraced, [("round".into(), "divide".into(), 300), ("save".into(), "deflate".into(), 200)]);
}

#[test]
fn the_tree_goes_on_below_the_traced_calls() {
    let expected = [
        "main 1000 100",
        "main;price 500 200 sampled",
        "main;price;round 300 0 sampled",
        "main;price;round;divide 300 0 sampled",
        "main;price;round;divide;shift 300 300 sampled",
        "main;round 200 0 sampled",
        "main;round;sleep 200 200 sampled",
        "main;save 200 0",
        "main;save;deflate 200 200 sampled",
    ];
    assert_eq!(tree(&select(&mut shop(), Filters::default())), expected);
}

#[test]
fn the_own_time_of_a_node_has_the_error_of_the_samples_that_it_gained_or_gave() {
    let mut tree = CallTree::default();
    tree.add(&select(&mut shop(), Filters::default()), &()).unwrap();
    let error_ns = |name: &str| {
        let index = tree.nodes().iter().position(|node| tree.methods()[node.method].name == name).unwrap();
        tree.exclusive_error(NodeIndex(index as u32)).wall_ns
    };
    let of_samples = |samples: f64| (2.0 * samples.sqrt() * 5e6) as u64;
    assert_eq!(["price", "divide", "shift", "sleep"].map(error_ns), [40.0, 0.0, 60.0, 0.0].map(of_samples));
    // It gave a hundred samples, and they and its wait left it an eighth of its exact own time.
    assert_eq!(error_ns("main"), of_samples(100.0 / 8.0));
}

#[test]
fn the_callers_of_a_method_add_up_to_its_row() {
    let selection = select(&mut shop(), Filters::default());
    let mut graph = CallGraph::default();
    let mut profile = Profile::default();
    graph.add(&selection, &()).unwrap();
    profile.add(&selection, &()).unwrap();
    let edges = graph.edges();
    for row in profile.rows() {
        let mut sum = Figures::default();
        edges.iter().filter(|edge| edge.callee == row.method).for_each(|edge| sum.absorb(&edge.figures));
        assert_eq!(sum, Figures { calls: row.traced_calls, ..row.figures() }, "{}", row.method.name);
    }
    let untraced: Vec<&Method> = edges.iter().filter(|edge| edge.is_callee_untraced).map(|edge| edge.callee).collect();
    assert_eq!(untraced.iter().map(|method| &method.name).collect::<Vec<_>>(), ["deflate", "divide"]);
}

#[test]
fn an_edge_is_marked_where_a_counted_method_hides_calls_or_their_real_caller() {
    let mut shop = shop();
    shop.thread(2, "early").enter("A.warm", 0).enter("A.each", 0).call("A.log", 0, 0).exit(0).exit(0);
    let mut graph = CallGraph::default();
    graph.add(&select(&mut shop, Filters::default()), &()).unwrap();
    let edges = graph.edges();
    let marks = |caller: &str, callee: &str| {
        let is_it = |edge: &&Edge| edge.caller.is_some_and(|it| it.name == caller) && edge.callee.name == callee;
        edges.iter().find(is_it).map(|edge| (edge.is_lower_bound, edge.is_indirect))
    };
    assert_eq!([marks("main", "price"), marks("each", "log")], [Some((true, false)); 2]);
    assert_eq!(marks("main", "save"), Some((false, true)));
}

#[test]
fn a_sample_inside_a_wait_adds_no_time() {
    let mut server = Recording::auto(Clocks::Wall);
    server.thread(1, "main").call("A.serve", 0, 1000 * MS);
    server.counted("A.read", 0, 1000 * MS, 10, 0).counted("A.parse", 0, 1000 * MS, 10, 0);
    server.wait_under(&["A.serve", "A.read", "Jdk.read"], "A.serve", WaitKind::Io, 0, 500 * MS);
    server.samples(&["A.serve", "A.read", "Jdk.read"], 100 * MS, 400 * MS, 5 * MS);
    server.samples(&["A.serve", "A.parse"], 500 * MS, 1000 * MS, 5 * MS);
    let rows = profile(&select(&mut server, Filters::default()));
    assert_eq!(rows, ["parse 10 500 500", "read 10 500 500", "serve 1 1000 0"]);
}

#[test]
fn filters_that_counters_cannot_follow_give_bounds() {
    let rows = |filters| profile(&select(&mut shop(), filters));
    let by_thread = rows(Filters { threads: vec!["main".into()], ..Filters::default() });
    assert_eq!(by_thread[1..4], ["main 1 1000 100", "price >=1 500 200", "round >=0 500 500"]);
    let first_half = rows(Filters { until_ns: Some(500 * MS), ..Filters::default() });
    assert_eq!(first_half, ["main 1 500 0", "price 701 500 200", "round >=0 300 300"]);
    let on_price = rows(Filters { focus: patterns("A::price"), ..Filters::default() });
    assert_eq!(on_price, ["price 1001 500 200", "round >=0 300 300"]);
    let on_each = rows(Filters { focus: patterns("A::each"), ..Filters::default() });
    assert_eq!(on_each, ["each 9 200 0", "save >=0 200 200"]);
    let without_round = rows(Filters { hide: patterns("A::round"), ..Filters::default() });
    assert_eq!(without_round[1..3], ["main 1 1000 300", "price 1001 500 500"]);
}

#[test]
fn time_without_samples_stays_with_the_caller() {
    let mut blocked = Recording::auto(Clocks::Wall);
    blocked.thread(1, "main").call("A.read", 0, 1000 * MS).counted("A.parse", 0, 1000 * MS, 10, 0);
    blocked.samples(&["A.read", "A.parse"], 0, 50 * MS, 5 * MS);
    assert_eq!(profile(&select(&mut blocked, Filters::default())), ["parse 10 50 50", "read 1 1000 950"]);
}

#[test]
fn the_outer_calls_of_a_recursion_that_became_counted_keep_their_callees() {
    let mut deep = Recording::auto(Clocks::Wall);
    deep.thread(1, "main").enter("A.main", 0).call("A.eval", 0, 100 * MS).exit(100 * MS);
    deep.counted("A.eval", 0, 100 * MS, 10, 0).counted("A.leaf", 0, 100 * MS, 20, 0);
    deep.samples(&["A.main", "A.eval", "A.eval", "A.leaf"], 0, 100 * MS, 5 * MS);
    assert_eq!(profile(&select(&mut deep, Filters::default())), ["eval 11 100 0", "leaf 20 100 100", "main 1 100 0"]);
}

#[test]
fn a_thread_that_only_runs_counted_methods_has_its_time() {
    let mut pool = Recording::auto(Clocks::Wall);
    pool.thread(2, "worker").counted("A.task", 0, 100 * MS, 10, 0).samples(&["Jdk.run", "A.task"], 0, 100 * MS, 5 * MS);
    let selection = select(&mut pool, Filters::default());
    assert_eq!(
        (profile(&selection), tree(&selection)),
        (vec!["task 10 100 100".into()], vec!["task 100 100 sampled".into()])
    );
}

#[test]
fn a_focus_on_a_counted_method_says_what_is_missing() {
    let says_so = |focus| {
        let caveats = select(&mut shop(), Filters { focus: patterns(focus), ..Filters::default() }).caveats();
        caveats.iter().any(|it| it.kind == CaveatKind::CountedFocus)
    };
    assert_eq!(["A::each", "A::price", "A::save"].map(says_so), [true, true, false]);
}

#[test]
fn a_focus_above_a_label_keeps_the_samples_under_the_label() {
    let mut server = Recording::auto(Clocks::Wall);
    server.thread(1, "main").enter("A.serve", 0).call("A.handle", 50 * MS, 150 * MS);
    let method = Some(server.method("A.handle"));
    let span = Span::between(50 * MS, 150 * MS);
    let label =
        Label { thread: ThreadId(1), kind: LabelKind::Http, span, text: "GET /".into(), method, ..Label::default() };
    server.note(label.into()).exit(200 * MS).counted("A.parse", 0, 200 * MS, 10, 0);
    server.samples(&["A.serve", "A.handle", "A.parse"], 50 * MS, 150 * MS, 5 * MS);
    let filters = Filters { focus: patterns("A::serve"), labels: vec!["GET /".into()], ..Filters::default() };
    assert_eq!(profile(&select(&mut server, filters)), ["handle 1 100 0", "parse >=0 100 100"]);
}

#[test]
fn a_wait_in_a_ring_is_no_longer_than_what_is_left_of_its_call() {
    let mut ring = Recording::auto(Clocks::Wall);
    ring.note(Note::RingStart(900 * MS)).thread(1, "main").supplied_entry("A.serve", 900 * MS);
    ring.wait(WaitKind::Sleep, 0, 950 * MS).exit(1000 * MS);
    let mut profile = Profile::default();
    profile.add(&select(&mut ring, Filters { focus: patterns("A::serve"), ..Filters::default() }), &()).unwrap();
    assert_eq!(profile.rows()[0].waits.total_ns(), 50 * MS);
}
