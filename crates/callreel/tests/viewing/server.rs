//! The command and its server, without a browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use callreel_model::Clocks;
use callreel_testkit::{Recording, Running, run, traced_app};
use tempfile::tempdir;

use crate::CALLREEL;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Viewer {
    running: Running,
    host: String,
    token: String,
}

fn callreel(command: &str, file: &Path) -> Command {
    let mut callreel = Command::new(CALLREEL);
    callreel.arg(command).arg(file);
    callreel
}

impl Viewer {
    pub fn start(command: &mut Command) -> Self {
        let mut running = Running::start(command, PATIENCE);
        let printed = running.wait_for_stdout("\n");
        let ["http:", "", host, token, "\n"] = printed.split('/').collect::<Vec<_>>()[..] else { panic!("{printed}") };
        Self { running, host: host.into(), token: token.into() }
    }

    pub fn exchange(&self, line: &str, headers: &str) -> Vec<u8> {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!("{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.replace("TOKEN", &self.token).replace("HOST", &self.host).as_bytes()).unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        response
    }

    pub fn send(&self, line: &str, headers: &str) -> (u16, String) {
        let response = String::from_utf8_lossy(&self.exchange(line, headers)).into_owned();
        (response[9..12].parse().unwrap(), response)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET /TOKEN/{path}"), "Host: HOST")
    }
}

fn android() -> Viewer {
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trace, traced_app()).unwrap();
    Viewer::start(callreel("view", trace.path()).arg("--no-open"))
}

#[test]
fn a_wrong_token_origin_or_host_gets_403() {
    let viewer = android();
    for path in ["", "app.js", "api/session"] {
        let line = format!("GET /TOKEN/{path}");
        assert_eq!(viewer.send(&line, "Host: HOST\r\nOrigin: http://HOST").0, 200);
        assert_eq!(viewer.send(&line.replace("TOKEN", "0123"), "Host: HOST").0, 403);
        assert_eq!(viewer.send(&line, "Host: other.test").0, 403);
        assert_eq!(viewer.send(&line, "Host: HOST\r\nOrigin: http://other.test").0, 403);
        assert_eq!(viewer.send(&line, "Host: HOST\r\nOrigin: http://127.0.0.1:1").0, 403);
    }
    assert!(viewer.get("").1.contains("Content-Security-Policy: default-src 'none'"));
}

#[test]
fn bad_and_huge_requests_get_an_error_and_the_server_goes_on() {
    let viewer = android();
    let most = u64::MAX;
    let cases = [
        ("nothing".to_owned(), 404),
        ("api/nothing".into(), 404),
        ("api/live".into(), 404),
        ("api/methods?from=soon".into(), 400),
        ("api/methods?from=9&until=9".into(), 400),
        ("api/methods?focus=a/b".into(), 400),
        ("api/methods?edition=7".into(), 409),
        (format!("api/methods?{}", "hide=a&".repeat(500)), 400),
        (format!("api/methods?hide={}", "a".repeat(400_000)), 431),
        (format!("api/methods?from={most}"), 200),
        ("api/picture?start=9&end=1".into(), 400),
        ("api/picture?start=0&end=9&track=99.0.0.9.1".into(), 400),
        ("api/picture?start=0&end=9&track=0.64.0.9.1".into(), 400),
        ("api/picture?start=0&end=9&track=0.0.0.9.0".into(), 400),
        (format!("api/picture?start=0&end={most}&track=0.0.0.9.1"), 400),
        ("api/picture?start=0&end=9000&track=0.0.0.4000000000.1".into(), 400),
        (format!("api/picture?start=0&end={most}&track=0.62.4000000000.9.4000000000"), 200),
        ("api/ownTime?id=9.9.9".into(), 200),
        ("api/call?id=1.2".into(), 400),
        ("api/call?id=9.9.9".into(), 200),
        ("api/call?id=0.0.4000000000".into(), 200),
        ("api/call?track=0&method=99999&start=0&end=0".into(), 400),
        (format!("api/search?text=a&at={most}&after=9.9.9"), 200),
        ("api/neighbour?track=9&row=0&at=0".into(), 400),
        ("api/threads?also=4000000000".into(), 200),
        ("api/tree?weight=gold".into(), 400),
        ("api/tree?weight=wall&path=4000000000.1".into(), 200),
        ("api/edges?method=99999".into(), 400),
        ("api/disassembly?method=0&version=7".into(), 200),
    ];
    for (path, status) in cases {
        let (got, response) = viewer.get(&path);
        assert_eq!(got, status, "{:.80}: {response}", path);
    }
    assert_eq!(viewer.send("POST /TOKEN/api/start", "Host: HOST\r\nContent-Length: 9999999999").0, 413);
    assert_eq!(viewer.send("POST /TOKEN/api/start?mode=trace", "Host: HOST").0, 404);
    assert_eq!(viewer.send("DELETE /TOKEN/", "Host: HOST").0, 405);
    assert_eq!(viewer.get("api/methods").0, 200);
}

#[test]
fn a_damaged_file_gets_the_message_of_report() {
    let folder = tempdir().unwrap();
    let mut wrong_index = Recording::new(Clocks::Wall);
    wrong_index.call("app.A.run", 10, 20).end_block_with(|block| block.last.wall_ns = 30);
    let files = [folder.path().join("missing"), wrong_index.save(folder.path(), "events"), folder.path().join("text")];
    fs::write(&files[2], "not a trace at all, whatever its name").unwrap();
    for file in files {
        let expected = run(&mut callreel("report", &file)).exits_with(2).stderr;
        let viewed = run(callreel("view", &file).arg("--no-open")).exits_with(2);
        assert_eq!((viewed.stdout.as_str(), &viewed.stderr), ("", &expected));
        assert_eq!(run(callreel("convert", &file).args(["--to", "html", "-o", "-"])).exits_with(2).stderr, expected);
    }
}

#[test]
fn a_comparison_finds_a_thread_under_another_id_and_colours_the_callers_of_a_real_change() {
    const MS: u64 = 1_000_000;
    let folder = tempdir().unwrap();
    let [old, new] = [([1, 2], 1), ([2, 1], 100)].map(|([main, other], query_ms)| {
        let mut recording = Recording::new(Clocks::Wall);
        recording.thread(other, "other").call("a.B.idle", 0, MS);
        recording.thread(main, "main").enter("a.B.main", 0).call("a.B.query", 0, query_ms * MS);
        recording.exit((1000 + query_ms) * MS).save(folder.path(), &format!("{main}.trace"))
    });
    let viewer = Viewer::start(callreel("view", &old).arg(new).arg("--no-open"));
    let paths = viewer.get("api/diffPaths?thread=2").1;
    assert!(
        paths.contains(r#"["a.B","main","()"],1001000000,1100000000,false,0]"#) && !paths.contains("idle"),
        "{paths}"
    );
}

#[test]
fn the_browser_is_started_on_a_ticket_and_names_are_restored() {
    let folder = tempdir().unwrap();
    let trace = Recording::new(Clocks::Wall).call("a.b.c", 10, 20).save(folder.path(), "app.trace");
    fs::write(folder.path().join("mapping.txt"), "com.acme.Order -> a.b:\n    void total() -> c\n").unwrap();
    fs::write(folder.path().join("browser"), "echo \"$1\" > opening && mv opening opened").unwrap();
    let mut command = callreel("view", &trace);
    command.args(["--mapping", "mapping.txt"]).env("BROWSER", "no-such-browser:sh browser").current_dir(&folder);
    let mut viewer = Viewer::start(&mut command);
    assert!(viewer.get("api/session").1.contains(r#"["com.acme.Order","total","()"]"#));
    while !folder.path().join("opened").exists() {
        // This fails at the process's timeout.
        viewer.running.wait_for_stdout("");
    }
    let opened = fs::read_to_string(folder.path().join("opened")).unwrap();
    assert!(!opened.contains(&viewer.token), "any user can read a browser's command line");
    let ticket = opened.trim().strip_prefix(&format!("http://{}", viewer.host)).unwrap();
    assert!(viewer.send(&format!("GET {ticket}"), "Host: HOST").1.contains(&format!("Location: /{}/", viewer.token)));
}

#[test]
fn counts_search_and_the_slowest_call_follow_the_range_and_see_a_hung_call() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(7, "worker");
    (0..10).for_each(|call| _ = recording.call("a.B.handle", call * 100, call * 100 + 10));
    recording.enter("a.B.handle", 1000).supplied_exit(9000);
    let viewer = Viewer::start(callreel("view", &recording.save(folder.path(), "a.trace")).arg("--no-open"));
    let ask = |question: &str| {
        let response = viewer.get(&format!("api/{question}")).1;
        serde_json::from_str::<serde_json::Value>(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    };
    let thread = &ask("threads?from=250&until=550")["rows"][0];
    assert_eq!((&thread["calls"], &thread["key"]), (&3.into(), &"worker".into()), "a name holds in a later recording");
    for (step, start) in [("at=0", 300), ("at=501", 300), ("at=299&backward=true", 500), ("at=301", 400)] {
        assert_eq!(ask(&format!("search?text=handle&first=250&last=550&{step}"))["start"], start, "{step}");
    }
    assert_eq!(ask("histograms?method=0&clock=wall")[0][3], serde_json::json!([8000, 0, 1000, 9000, true]));
}
