//! `record --android`, against the stand-in `adb` beside this file.

use std::fs;
use std::io::Read;
use std::net::Shutdown;
use std::path::PathBuf;
use std::process::Command;

use callreel_testkit::{checker, run, shared};
use serde_json::json;
use tempfile::TempDir;

use crate::fake_app::FakeApp;
use crate::support::*;

const APP: &str = "com.acme.shop";
const BUFFER: &str = "debug.traceview-buffer-size-mb";
const LAUNCH: &str = "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER -n com.acme.shop/";

struct Phone {
    folder: TempDir,
    app: String,
}

impl Phone {
    /// Its app is running.
    fn new(level: u32, trace: &str) -> Self {
        let phone = Self { folder: TempDir::new().unwrap(), app: APP.to_owned() };
        ["files", "platform-tools"].into_iter().for_each(|folder| fs::create_dir(phone.path(folder)).unwrap());
        std::os::unix::fs::symlink(source("adb"), phone.path("platform-tools/adb")).unwrap();
        let mut bytes = fs::read(shared("traces").join(trace)).unwrap();
        if trace.ends_with(".gz") {
            flate2::read::GzDecoder::new(&std::mem::take(&mut bytes)[..]).read_to_end(&mut bytes).unwrap();
        }
        fs::write(phone.path("trace"), bytes).unwrap();
        phone.set("level", &level.to_string()).set("app", APP).set("pid", "4321").set("devices", "P1\tdevice");
        phone
    }

    fn modern() -> Self {
        Self::new(34, "perflib-streaming.trace")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn set(&self, name: &str, value: &str) -> &Self {
        fs::write(self.path(name), format!("{value}\n")).unwrap();
        self
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default().trim_end().to_owned()
    }

    fn kill_app(&self) {
        fs::remove_file(self.path("pid")).unwrap();
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = callreel();
        command.env("PATH", self.path("platform-tools")).env("DEVICE", self.folder.path());
        command.args(["record", "--android", &self.app, "-o"]).arg(self.path("out")).args(flags.split_whitespace());
        command
    }

    #[track_caller]
    fn record(&self, flags: &str) -> String {
        run(self.command(flags).args(["--for", "1ms"])).success().stderr
    }

    #[track_caller]
    fn refuses(&self, flags: &str, phrase: &str) {
        assert_says(&run(self.command(flags).args(["--for", "1ms"])).exits_with(2).stderr, phrase);
        assert!(!self.path("out").exists());
        self.assert_clean();
    }

    fn begin(&self, flags: &str) -> Background {
        Background::start(&mut self.command(flags)).wait_for("until Ctrl-C")
    }

    /// What the activity manager was asked to start, with FILE for the file.
    fn start_command(&self) -> String {
        let log = self.get("log");
        let line = log.lines().find_map(|line| line.split_once("shell am ")).unwrap_or_default().1;
        line.split(' ').map(|word| if word.starts_with("/data/") { "FILE" } else { word }).collect::<Vec<_>>().join(" ")
    }

    fn files(&self) -> usize {
        fs::read_dir(self.path("files")).unwrap().count()
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!((self.files(), self.path("profiling").exists(), self.path("forward").exists()), (0, false, false));
    }

    #[track_caller]
    fn assert_delivered(&self) {
        assert!(fs::read(self.path("out")).unwrap() == fs::read(self.path("trace")).unwrap(), "{}", self.get("log"));
        self.assert_clean();
    }
}

#[test]
fn each_api_level_gets_the_options_it_has_and_its_whole_trace_arrives() {
    let cases = [
        (19, "perflib-basic.trace", "", ""),
        (22, "perflib-exception.trace", "--clock cpu", ""),
        (23, "yamp-legacy.trace", "--mode sample", "--sampling 1000 "),
        (25, "perflib-char_2_bytes.trace", "", ""),
        (26, "perflib-streaming.trace", "--mode sample --interval 250us", "--sampling 250 --streaming "),
        (29, "firefox-regular.trace.gz", "--mode sample --buffer 8M", "--sampling 1000 "),
        (33, "firefox-streaming.trace.gz", "--streaming --clock dual", "--streaming "),
        (34, "perflib-mismatched.trace", "--buffer 1M --clock cpu", "--clock-type thread-cpu "),
        (36, "perflib-streaming.trace", "", "--streaming --clock-type wall "),
    ];
    std::thread::scope(|scope| {
        for (level, trace, flags, options) in cases {
            scope.spawn(move || {
                let phone = Phone::new(level, trace);
                assert_says(&phone.record(flags), &format!("on P1 (API level {level})"));
                assert_eq!(phone.start_command(), format!("profile start {options}{APP} FILE"));
                phone.assert_delivered();
                assert_eq!(phone.get("log").matches(" pull ").count(), 2, "half a file is pulled once, and not taken");
            });
        }
    });
}

#[test]
fn samples_that_readers_would_take_for_calls_get_a_warning() {
    for (trace, is_warned_of) in [("perflib-basic.trace", true), ("firefox-regular.trace.gz", false)] {
        let said = Phone::new(23, trace).record("--mode sample");
        assert_eq!(said.contains("does not show that it is sampled"), is_warned_of, "{said}");
    }
}

#[test]
fn an_app_is_started_under_the_profiler_if_it_is_not_running_or_on_request() {
    let phone = Phone::new(21, "yamp-legacy.trace");
    phone.kill_app();
    assert_says(&phone.record("--mode sample"), "from its start");
    assert_eq!(phone.start_command(), format!("start -S --start-profiler FILE --sampling 1000 {LAUNCH}.Main"));
    phone.assert_delivered();

    for (flags, intent) in [("--cold", &*format!("{LAUNCH}{APP}.Main")), ("--activity .Main", "-n com.acme.shop/.Main")]
    {
        let phone = Phone::modern();
        phone.record(flags);
        assert_eq!(
            phone.start_command(),
            format!("start -S --start-profiler FILE --streaming --clock-type wall {intent}")
        );
        phone.assert_delivered();
    }
}

#[test]
fn a_cold_start_is_made_only_of_what_the_device_will_profile() {
    let phone = Phone::new(30, "perflib-streaming.trace");
    for flags in ["--cold", "--activity .Main"] {
        phone.set("release-build", "").refuses(flags, "not debuggable. Install a debug build");
    }
    assert_eq!(phone.start_command(), "");
    for (file, value) in [("profileable", ""), ("ro.debuggable", "1")] {
        let phone = Phone::modern();
        phone.set("release-build", "").set(file, value).kill_app();
        phone.record("");
        phone.assert_delivered();
    }
}

#[test]
fn the_launchers_activity_must_be_one_and_may_have_a_process_of_its_own() {
    let several = "com.acme.shop/com.acme.shop.Leaks, com.acme.shop/com.acme.shop.Main. Choose one with --activity";
    Phone::modern().set("two-launchers", "").refuses("--cold", several);

    let mut phone = Phone::modern();
    phone.set("activity-process", "com.acme.shop:ui").refuses("--cold", "starts the process com.acme.shop:ui. Give");
    phone.app.push_str(":ui");
    phone.set("app", &phone.app).kill_app();
    phone.record("");
    phone.assert_delivered();
}

#[test]
fn ctrl_c_stops_the_profiler_and_restores_the_size_of_the_buffer() {
    let phone = Phone::new(28, "perflib-char_2_bytes.trace");
    phone.set(BUFFER, "12");
    let recording = phone.begin("--buffer 20500K");
    assert!(phone.path("profiling").exists());
    assert_says(&recording.interrupt(), "35,312 calls");
    assert_eq!([phone.get("buffer-at-start"), phone.get(BUFFER)], ["21", "12"]);
    phone.assert_delivered();
}

#[test]
fn ddms_is_used_for_what_the_activity_manager_lacks() {
    for (level, flags, start) in [
        (21, "--mode sample", "SPSS0000000000000010000003e8"),
        (23, "--buffer 32M --clock dual", "MPSS0200000000000000"),
    ] {
        let phone = Phone::new(level, "perflib-char_2_bytes.trace");
        let app = FakeApp::start();
        fs::write(phone.path("trace"), callreel_testkit::traced_app()).unwrap();
        phone.set("jdwp-port", &app.port.to_string()).record(flags);
        assert_says(&app.requests(), &format!("HELO00000001 FEAT MPRQ {start} "));
        assert_eq!(phone.start_command(), "");
        phone.assert_delivered();
    }
}

#[test]
fn allocation_records_join_the_trace() {
    let phone = Phone::new(30, "perflib-streaming.trace");
    let app = FakeApp::start();
    let said = phone.set("jdwp-port", &app.port.to_string()).record("--mode trace --alloc ** --count-allocs");
    assert_says(&said, "15,020 calls, 3 allocations");
    assert_says(&app.requests(), "REAQ MPRQ FEAT MPRQ MPSS0000000000000011 MPRQ REAE01 MPRQ REAL REAE00 MPRQ MPSE");
    fs::write(phone.path("sent"), callreel_testkit::traced_app()).unwrap();
    assert!(report(&phone.path("out"), &[])["methods"] == report(&phone.path("sent"), &[])["methods"]);
    let rows = report(&phone.path("out"), &["--view", "allocations", "--thread", "main"])["allocations"].take();
    let rows: Vec<_> =
        rows.as_array().unwrap().iter().map(|it| json!([it["class"], it["count"], it["bytes"], it["stack"]])).collect();
    let stack = ["com.acme.Cart.add", "com.acme.Cart.fill"];
    assert_eq!(rows, [json!(["byte[]", 2, 128, stack]), json!(["com.acme.Cart", 1, 16, stack])]);
    run(Command::new("python3").arg(checker("art_oracle.py")).arg(phone.path("out"))).success();
    phone.assert_clean();
}

#[test]
fn names_stay_text_in_the_devices_shell() {
    let name = "a'b\"c $(touch made) `touch made`; touch made & * \\";
    let mut phone = Phone::modern();
    phone.app = name.to_owned();
    phone.refuses("", "is not installed");
    phone.set("app", name).record("");
    phone.assert_delivered();

    let other = Phone::modern();
    let finished = run(other.command("--activity").arg(name)).exits_with(2);
    assert_says(&finished.stderr, "does not exist");
    assert!(!phone.path("made").exists() && !other.path("made").exists());
}

#[test]
fn what_keeps_a_recording_from_starting_is_told_with_what_to_do() {
    let phone = Phone::modern();
    assert_says(&run(phone.command("").env("PATH", phone.path("files"))).exits_with(2).stderr, "Platform-Tools");
    for (devices, flags, phrase) in [
        ("", "", "USB debugging switched on"),
        ("P1\tdevice\nP2\tdevice", "", "P1, P2. Choose one with --serial"),
        ("P1\tdevice", "--serial P3", "Give --serial one of: P1"),
        ("P1\tunauthorized", "", "accept its question"),
        ("P1\toffline", "", "Wait until it has booted"),
        ("P1\tno permissions (user in plugdev group; are your udev rules wrong?)", "", "udev rule"),
        ("P1\tdevice", "--include a.B", "--focus"),
        ("P1\tdevice", "--ring 1M", "--ring is for JVMs"),
        ("P1\tdevice", "--cold --count-allocs", "needs an app that is running"),
        ("P1\tdevice", "--alloc a.B", "up to API level 30, and the device has 34"),
        ("P1\tdevice", "--activity .Other", "{com.acme.shop/.Other} does not exist"),
    ] {
        phone.set("devices", devices).refuses(flags, phrase);
    }
    phone.set("no-launcher", "").refuses("--cold", "--activity");
    phone.set("level", "25").refuses("--streaming", "needs API level 26, and the device has 25");
    phone.set("level", "23").refuses("--cold --buffer 16M", "needs API level 24");
    for (level, flags) in [("22", ""), ("22", "--cold"), ("34", "--buffer 16M")] {
        phone.set("level", level).set("release-build", "").refuses(flags, "not debuggable. Install a debug build");
    }
    assert_eq!(phone.get(BUFFER), "");
    let app = FakeApp::misbehaving("handshake", |wire, _| wire.stream.shutdown(Shutdown::Both).unwrap());
    phone.set("jdwp-port", &app.port.to_string()).refuses("--count-allocs", "not debuggable");
    assert_says(&run(callreel().args(["record", "--serial", "P1", "--", "true"])).exits_with(2).stderr, "--android");
}

#[test]
fn the_device_is_chosen_by_flag_or_variable_and_adb_is_found_in_the_sdk() {
    let phone = Phone::modern();
    phone.set("devices", "P1\tunauthorized\nP2\tdevice\nP3\tdevice");
    let mut record = phone.command("--for 1ms");
    record.env("PATH", "").env("ANDROID_HOME", phone.folder.path()).env("ANDROID_SERIAL", "P2");
    assert_says(&run(&mut record).success().stderr, "on P2");
    assert_says(&run(record.args(["--serial", "P3"])).success().stderr, "on P3");
}

#[test]
fn an_app_that_dies_leaves_what_it_had_streamed() {
    let phone = Phone::modern();
    let recording = phone.begin("");
    phone.kill_app();
    assert_says(&recording.exits_with(2), "died while it was being recorded");
    let trace = report(&phone.path("out"), &[])["trace"].take();
    assert!(trace["complete"] == false && trace["events"].as_u64() > Some(10_000), "{trace}");
    assert_eq!(phone.files(), 0);

    let phone = Phone::new(23, "perflib-basic.trace");
    let recording = phone.set("out", "SLOW, an earlier trace").begin("");
    phone.kill_app();
    assert_says(&recording.exits_with(2), "died before it wrote its trace");
    assert_eq!((phone.get("out").as_str(), phone.files()), ("SLOW, an earlier trace", 0));
}

#[test]
#[ignore = "slow: waits until callreel gives up on the app"]
fn an_app_that_never_finishes_its_file_is_given_up_on() {
    let streaming = Phone::modern();
    let buffering = Phone::modern();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let said = run(&mut buffering.set("frozen", "").command("--buffer 8M --for 1ms")).exits_with(2).stderr;
            assert_says(&said, "wrote no trace. It may be frozen");
            buffering.assert_clean();
        });
        let said = run(&mut streaming.set("frozen", "").command("--for 1ms")).exits_with(2).stderr;
        assert_says(&said, "only a part is saved");
        assert_eq!((&report(&streaming.path("out"), &[])["trace"]["complete"], streaming.files()), (&json!(false), 1));
    });
}

#[test]
fn a_trace_that_cannot_be_pulled_stays_on_the_device() {
    for (file, value, phrase) in [("bad-cable", "", "connection reset"), ("devices", "", "device 'P1' not found")] {
        let phone = Phone::modern();
        let recording = phone.begin("");
        phone.set(file, value);
        let said = recording.press_ctrl_c().exits_with(2);
        assert_says(&said, phrase);
        assert_says(&said, "its trace is /data/local/tmp/callreel-");
        assert_eq!(phone.files(), 1);
    }
}
