//! Records the shop, and reads what was recorded.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{Container, Finished, Jdk, Shop, run};
use serde_json::Value;
use tempfile::TempDir;

pub const CALLREEL: &str = env!("CARGO_BIN_EXE_callreel");
pub const TRACE: &str = "shop.trace";
const TIMEOUT: Duration = Duration::from_secs(240);

pub struct Folder(pub TempDir);

#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// With these flags of `record`.
    Launched(&'a [&'a str]),
    /// After each of these requests has been answered once.
    Attached(&'a [&'a str]),
}

impl Folder {
    /// Records the shop while `work` uses it.
    pub fn record(container: Container, jdk: u32, database: &str, start: Start, work: impl FnOnce(&Shop)) -> Self {
        let folder = Self(TempDir::new().unwrap());
        let jdk = Jdk::new(jdk);
        let mut java = jdk.command("java");
        if let Start::Launched(flags) = start {
            java = folder.command(&[&["record", "-o", TRACE], flags, &["--"]].concat());
            java.arg(jdk.program("java"));
        }
        java.args(["-Xcheck:jni", "-Xverify:all"]).args(container.compile(folder.0.path(), database));
        let shop = Shop::start(java.current_dir(folder.0.path()), TIMEOUT);
        let pid = shop.process.child.id().to_string();
        if let Start::Attached(targets) = start {
            shop.load(1, |client, _| targets.iter().for_each(|target| drop(client.get(target))));
            folder.run(&["ctl", &pid, "start", "-o", TRACE]);
        }
        work(&shop);
        let output = shop.finish().stdout;
        // JDK 8's launcher gets a warning of its own.
        assert_eq!(output.matches("WARNING").count(), usize::from(jdk.version == 8), "{output}");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(CALLREEL);
        command.args(words).current_dir(self.0.path()).env_remove("JAVA_TOOL_OPTIONS").env_remove("COLUMNS");
        command
    }

    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Finished {
        run(&mut self.command(words)).success()
    }

    #[track_caller]
    pub fn read(&self, command: &str, flags: &[&str]) -> String {
        self.run(&[&[command, TRACE], flags].concat()).stdout
    }

    #[track_caller]
    pub fn json(&self, command: &str, flags: &[&str]) -> Value {
        serde_json::from_str(&self.read(command, &[&["--json"], flags].concat())).unwrap()
    }

    /// Each label's count and queries.
    pub fn requests(&self) -> BTreeMap<String, (u64, u64)> {
        let report = self.json("report", &["--view", "requests"]);
        let row = |row: &Value| (text(&row["label"]), (number(&row["count"]), number(&row["queries"])));
        list(&report["requests"]).iter().map(row).collect()
    }

    /// How often each statement ran under each request.
    pub fn statements(&self) -> BTreeMap<(String, String), u64> {
        let report = self.json("report", &["--view", "sql"]);
        let shares = list(&report["sql"]).iter().flat_map(|row| list(&row["requests"]).iter().map(move |it| (row, it)));
        shares.map(|(row, share)| ((text(&share["label"]), text(&row["statement"])), number(&share["count"]))).collect()
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a text")).to_owned()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
