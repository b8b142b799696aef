//! Traces to convert, and what `report` says of them.

pub mod consumers;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use callreel_model::Clocks;
use callreel_testkit::{Finished, Recording, repository, run, sampled_app, traced_app};
use serde_json::Value;
use tempfile::TempDir;

pub const FORMATS: [&str; 11] =
    ["art3", "art5", "perfetto", "chrome", "pprof", "firefox", "speedscope", "folded", "svg", "dot", "parquet"];

/// A folder to run callreel in. Arguments are split at spaces.
pub struct Desk(TempDir);

impl Desk {
    /// With `shop.trace`, `android.trace` (two clocks, repaired), `sampled.trace` and `javac.trace` (a real recording,
    /// with interpolated times).
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.save("shop.trace", &mut shop(Clocks::Wall));
        fs::write(desk.path("android.trace"), traced_app()).unwrap();
        fs::write(desk.path("sampled.trace"), sampled_app()).unwrap();
        fs::copy(repository().join("crates/callreel/demo/javac.trace.gz"), desk.path("javac.trace")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, recording: &mut Recording) {
        recording.save(self.0.path(), name);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn callreel(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_callreel"));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        run(&mut self.callreel(arguments))
    }

    /// In `script`, `$0` is callreel.
    pub fn shell(&self, script: &str) -> Finished {
        run(self.command("bash").args(["-c", script, env!("CARGO_BIN_EXE_callreel")]))
    }

    /// Writes `out.FORMAT`, and returns stderr.
    #[track_caller]
    pub fn convert(&self, inputs: &str, format: &str) -> String {
        self.run(&format!("convert {inputs} --to {format} -o out.{format}")).success().stderr
    }

    #[track_caller]
    pub fn report(&self, inputs: &str) -> Value {
        serde_json::from_str(&self.run(&format!("report {inputs} --json")).success().stdout).unwrap()
    }

    /// One figure of `report` for each method, such as `/calls` or `/wall/exclusive_ns`.
    #[track_caller]
    pub fn totals(&self, inputs: &str, figure: &str) -> Totals {
        let report = self.report(inputs);
        let rows = list(&report["methods"]).iter();
        let name = |row: &Value| format!("{}.{}", text(&row["class"]), text(&row["name"]));
        let totals = totals(rows.map(|row| (name(row), row.pointer(figure).and_then(Value::as_u64).expect(figure))));
        assert!(!totals.is_empty());
        totals
    }

    #[track_caller]
    pub fn query(&self, inputs: &str, sql: &str) -> Vec<Value> {
        let stdout = run(self.callreel(&format!("query {inputs} --json")).arg(sql)).success().stdout;
        list(&serde_json::from_str::<Value>(&stdout).unwrap()["rows"]).to_vec()
    }
}

/// Two threads, with recursion, an overload, an exception, equal times, a gap and calls that are partial at either end.
pub fn shop(clocks: Clocks) -> Recording {
    let mut shop = Recording::new(clocks);
    shop.block_events = 5;
    shop.thread(1, "main").supplied_entry("shop.Main.main", 1_000_001).enter("shop.Order.total(I)J", 2_000_002);
    shop.enter("shop.Order.total(I)J", 3_000_003).call("shop.Line.price", 3_000_003, 4_500_017).exit(4_500_017);
    shop.call("shop.Line.price", 4_500_017, 4_500_017)
        .call("shop.Order.total()J", 5_000_000, 7_250_129)
        .exit(8_000_999);
    shop.enter("shop.Order.save", 9_000_000).unwind(12_000_333).supplied_exit(20_000_777);
    shop.thread(7, "worker").call("shop.Line.price", 2_500_005, 3_700_011).enter("shop.Worker.run", 6_000_000);
    shop.call("shop.Order.save", 6_100_001, 15_300_003).exit(16_000_013);
    shop
}

/// By class and name, so overloads are added up. Zeroes are left out, as they are by some consumers.
pub type Totals = BTreeMap<String, u64>;

pub fn totals(figures: impl IntoIterator<Item = (impl AsRef<str>, u64)>) -> Totals {
    let mut totals = Totals::new();
    for (label, figure) in figures.into_iter().filter(|(_, figure)| *figure > 0) {
        let label = label.as_ref();
        let end = label.match_indices('(').map(|(at, _)| at).find(|at| *at > 0).unwrap_or(label.len());
        *totals.entry(label[..end].to_owned()).or_default() += figure;
    }
    totals
}

/// One column of rows that have a `label`.
pub fn column(rows: &[Value], key: &str) -> Totals {
    totals(rows.iter().map(|row| (text(&row["label"]), row[key].as_u64().unwrap_or_else(|| panic!("{key} in {row}")))))
}

/// Names the first method that differs, where `assert_eq!` would print thousands.
#[track_caller]
pub fn assert_totals(found: &Totals, expected: &Totals, context: &str) {
    for method in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(method), expected.get(method), "{method} in {context}");
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {}", &text[..text.floor_char_boundary(4000)]);
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// The SQL examples of a page of the manual.
pub fn documented_sql(page: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    page.split("```sql\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}
