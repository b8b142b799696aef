//! Names full of markup, quotes, separators and escape codes stay text in every output.

use callreel_analysis::text::{Plain, is_active};
use callreel_model::note::Note;
use callreel_model::{Action, Clocks, Method, Times};
use callreel_testkit::{Recording, run, tool};
use serde_json::{Value, json};

use crate::support::consumers::*;
use crate::support::*;

const CLASS: &str = "=cmd|'/c calc'!A1<script>alert(1)</script>]]>--&amp;";
const NAME: &str = "\"];a->b[label=\"\\N\\\x1b[2J\u{9b}\u{202e}\0\u{ffff}é😀, 42";
const THREAD: &str = "@SUM(1)\n*end\n\"</text>;\t\x1b]0;x\x07\\";

fn desk() -> Desk {
    let desk = Desk::new();
    let mut recording = Recording::new(Clocks::Wall);
    let id =
        recording.list(Method { class: CLASS.into(), name: NAME.into(), signature: "()V".into(), source: NAME.into() });
    recording.thread(1, THREAD).enter("a.A.main", 0).event(Action::Enter, id, Times { wall_ns: 1000, cpu_ns: 0 });
    recording.exit(4000).exit(9000).note(Note::Warning(format!("{CLASS}{NAME}{THREAD}")));
    desk.save("hostile.trace", &mut recording);
    desk
}

fn label() -> String {
    format!("{CLASS}.{NAME}")
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.contains(|c| c != '\n' && is_active(c)), "{text:?}");
}

#[test]
fn no_text_output_holds_a_code_that_a_terminal_acts_on() {
    let desk = desk();
    for format in FORMATS {
        assert_inert(&desk.convert("hostile.trace", format));
    }
    for format in ["chrome", "firefox", "speedscope", "folded", "dot"] {
        assert_inert(&desk.read(&format!("out.{format}")));
    }
    assert!(!desk.read("out.svg").contains(['\x1b', '\u{9b}', '\u{202e}']));
}

#[test]
fn formats_for_programs_keep_names_exactly() {
    let desk = desk();
    FORMATS.iter().for_each(|format| _ = desk.convert("hostile.trace", format));
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
    let sql = "SELECT hex(class || '.' || name) AS label, hex(thread) AS thread FROM 'out.parquet' WHERE depth = 1";
    assert_eq!(duckdb(&desk, sql), [json!({"label": hex(&label()), "thread": hex(THREAD)})]);
    assert_eq!(desk.report("out.art5")["methods"], desk.report("hostile.trace")["methods"]);
    for format in ["perfetto", "chrome"] {
        let cells =
            "'label', (SELECT name FROM slice WHERE dur = 3000), 'thread', (SELECT name FROM thread WHERE tid = 1)";
        let answer = perfetto(&desk, format, cells);
        // Perfetto's strings end at a zero.
        assert!(text(&answer["label"]).starts_with(label().split('\0').next().unwrap()), "{answer}");
        assert_eq!(answer["thread"], THREAD);
    }
    let firefox = Firefox::load(&desk);
    assert_eq!(firefox.functions()[1]["nameWithLibrary"], label());
    assert_eq!(firefox.ask("thread list")["threads"][0]["name"], THREAD);
    let speedscope: Value = serde_json::from_str(&desk.read("out.speedscope")).unwrap();
    assert_eq!(speedscope["shared"]["frames"][1]["name"], label());
}

#[test]
fn art3_keeps_its_lines_and_fields() {
    let desk = desk();
    desk.convert("hostile.trace", "art3");
    assert_says(&dmtracedump(&desk, ""), &label().replace(char::is_control, " "));
    let rows = desk.query("out.art3", "SELECT thread, wall_ns FROM calls WHERE depth = 1");
    assert_eq!(rows, [json!({"thread": THREAD.replace(char::is_control, " "), "wall_ns": 3000})]);
}

#[test]
fn drawings_show_names_as_text() {
    let desk = desk();
    let shown = Plain(&label()).to_string().replace('\u{ffff}', "\u{fffd}");
    desk.convert("hostile.trace", "dot");
    let graph = graphviz(&desk);
    assert_eq!([list(&graph["objects"]).len(), list(&graph["edges"]).len()], [2, 1]);
    // Graphviz's JSON garbles backslashes, so its drawing is asked.
    run(desk.command(tool("graphviz/bin/dot")).args(["-Tsvg", "out.dot", "-o", "out.svg"])).success();
    assert!(svg_texts(&desk, "text").contains(&shown), "{:?}", svg_texts(&desk, "text"));

    std::fs::remove_file(desk.path("out.svg")).unwrap();
    let frame = format!("`{}`", shown.replace(';', ":"));
    desk.convert("hostile.trace --by-thread", "folded");
    let thread = format!("[{}]", Plain(THREAD)).replace(';', ":");
    assert_eq!(desk.read("out.folded"), format!("{thread};a.A.main 6000\n{thread};a.A.main;{frame} 3000\n"));
    desk.convert("hostile.trace --by-thread", "svg");
    let frames = svg_texts(&desk, "title");
    assert!(frames.len() == 4 && frames.contains(&format!("{frame} (3,000 ns, 33.33%)")), "{frames:?}");
    assert_says(&svg_texts(&desk, "desc")[0], CLASS);
    assert!(svg_texts(&desk, "script").iter().all(|script| !script.contains("alert(1)")));
}

#[test]
#[ignore = "slow: needs pprof and a browser"]
fn pprof_and_speedscope_show_names_as_text() {
    let desk = desk();
    desk.convert("hostile.trace --by-thread", "pprof");
    assert_says(&pprof(&desk, "-top"), &Plain(&label()).to_string());
    assert_inert(&pprof(&desk, "-tags"));
    desk.convert("hostile.trace", "speedscope");
    assert_says(&speedscope(&desk, "speedscope").concat().concat(), "&lt;script&gt;alert(1)&lt;/script&gt;");
}

#[test]
fn query_keeps_names_as_text() {
    let desk = desk();
    let sql = "SELECT class, name, thread AS \"=1,2\" FROM calls WHERE depth = 1";
    assert_eq!(desk.query("hostile.trace", sql), [json!({"class": CLASS, "name": NAME, "=1,2": THREAD})]);
    let outputs =
        ["", "--csv", "--json"].map(|flag| run(desk.callreel(&format!("query hostile.trace {flag}")).arg(sql)));
    let [plain, csv, _] = outputs.map(|finished| {
        assert_inert(&format!("{}{}", finished.stdout, finished.stderr));
        finished.success().stdout
    });
    assert_eq!(plain.lines().count(), 2);
    let cell = |text| Plain(text).to_string().replace('"', "\"\"");
    assert_eq!(csv, format!("class,name,\"'=1,2\"\n\"'{CLASS}\",\"{}\",\"'{}\"\n", cell(NAME), cell(THREAD)));
    let failure = run(desk.callreel("query hostile.trace").arg("SELECT json_extract('{}', thread) FROM calls"));
    assert_inert(&failure.exits_with(2).stderr);
}
