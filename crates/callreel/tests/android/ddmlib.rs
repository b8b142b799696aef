//! Android's own client library, which reaches `serve --ddms` through a stand-in adb server.

use std::fs;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::thread;

use callreel_testkit::{Jdk, run, tool};

use crate::support::*;

/// Not an emulator's, whose console ddmlib would look for on another port.
const SERIAL: &str = "stand-in";

/// Offers one device with one app, and returns its port.
fn adb_server(pid: String, ddms: String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let wire = Wire::new(stream.unwrap());
            let pid = pid.clone();
            let ddms = ddms.clone();
            thread::spawn(move || serve_adb(wire, &pid, &ddms));
        }
    });
    port
}

fn serve_adb(mut wire: Wire, pid: &str, ddms: &str) -> Option<()> {
    let sized = |status: &str, text: String| format!("{status}{:04x}{text}", text.len()).into_bytes();
    loop {
        let length = usize::from_str_radix(str::from_utf8(&wire.read(4)?).unwrap(), 16).unwrap();
        match String::from_utf8(wire.read(length)?).unwrap().as_str() {
            "host:track-devices" => wire.write(&sized("OKAY", format!("{SERIAL}\tdevice\n"))),
            "track-jdwp" => wire.write(&sized("OKAY", format!("{pid}\n"))),
            request if request == format!("host:transport:{SERIAL}") => wire.write(b"OKAY"),
            request if request.starts_with("shell:") => return wire.stream.write_all(b"OKAY").ok(),
            request if request == format!("jdwp:{pid}") => {
                let app = TcpStream::connect(ddms).unwrap();
                let tool = wire.stream;
                (&tool).write_all(b"OKAY").unwrap();
                return thread::scope(|scope| {
                    scope.spawn(|| io::copy(&mut &app, &mut &tool));
                    io::copy(&mut &tool, &mut &app).ok();
                    app.shutdown(std::net::Shutdown::Both).ok()
                });
            }
            request => wire.write(&sized("FAIL", format!("unknown service {request}"))),
        }
    }
}

fn ddmlib(served: &Served, pid: String) -> Puppet {
    let jars = ["com.android.tools.ddms.ddmlib", "com.android.tools.common", "com.android.tools.annotations", "guava"];
    let jars = jars.map(|name| tool(&format!("ddmlib/usr/share/java/{name}.jar")));
    let path = std::env::join_paths(jars.into_iter().chain([served.file("")])).unwrap();
    let jdk = Jdk::new(17);
    let port = adb_server(pid, served.address.clone()).to_string();
    // The jars' manifests name other jars by where Debian would install them.
    let lints = ["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path", "-Werror", "-cp"];
    run(jdk.command("javac").args(lints).arg(&path).arg("-d").arg(served.file("")).arg(source("Ddmlib.java")))
        .success();
    let mut java = jdk.command("java");
    Puppet::start(
        java.env("ANDROID_ADB_SERVER_PORT", &port)
            .arg("-cp")
            .arg(path)
            .args(["Ddmlib", &port])
            .current_dir(&served.folder),
    )
}

/// As dmtracedump counts them: calls and recursive calls, as in `3+0`.
fn dmtracedump_calls(file: &Path, methods: &[&str]) -> Vec<String> {
    let finished = run(Command::new(tool("dmtracedump/usr/bin/dmtracedump")).arg(file)).success();
    assert_eq!(finished.stderr, "");
    let rows = || {
        finished
            .stdout
            .lines()
            .filter(|line| line.starts_with('['))
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
    };
    let calls = |method: &&str| rows().find(|cells| cells[4] == *method).map_or("none", |cells| cells[2]).to_owned();
    methods.iter().map(calls).collect()
}

#[test]
fn ddmlib_traces_samples_and_fetches_allocations() {
    let mut shop = Puppet::shop(17);
    let served = Served::start(&shop, &[]);
    let mut ddmlib = ddmlib(&served, shop.pid());
    let fetch = |ddmlib: &mut Puppet| {
        ddmlib.tell("fetch allocations.txt");
        fs::read_to_string(served.file("allocations.txt")).unwrap()
    };
    let tickets = |allocations: &str| {
        let is_ticket = |line: &&str| *line == "Shop$Ticket 16 [Shop.issue(Shop.java), Shop.main(Shop.java)]";
        allocations.lines().filter(is_ticket).count()
    };

    assert_says(&ddmlib.tell("trace 8"), &format!("app Shop {} JVM 17", shop.pid()));
    shop.tell("orders 1000");
    shop.tell("clerk 77");
    ddmlib.tell("save calls.trace");
    let calls = dmtracedump_calls(&served.file("calls.trace"), &["Shop.order", "Shop.price", "Shop$Clerk.file"]);
    assert_eq!(calls, ["1000+0", "2000+0", "77+0"]);

    ddmlib.tell("sample 500");
    shop.tell("spin 500");
    ddmlib.tell("save samples.trace");
    assert_ne!(dmtracedump_calls(&served.file("samples.trace"), &["Shop.spin"]), ["none"]);
    assert_eq!(report(&served.file("samples.trace"), &[])["trace"]["mode"], "sample");

    // The records outlast a trace that begins and ends while they are being made.
    ddmlib.tell("track ON");
    shop.tell("tickets 30");
    assert_eq!(tickets(&fetch(&mut ddmlib)), 30);
    ddmlib.tell("trace 1");
    shop.tell("tickets 12");
    ddmlib.tell("save both.trace");
    shop.tell("tickets 1");
    shop.tell("arrays 20000");
    let allocations = fetch(&mut ddmlib);
    assert_eq!(tickets(&allocations), 43);
    let position = |class| allocations.find(class).unwrap();
    assert!(position("short[] 1016 [Shop.main(Shop.java)]") < position("Shop$Ticket"), "the newest come first");
    assert_eq!(dmtracedump_calls(&served.file("both.trace"), &["Shop.issue"]), ["12+0"]);
    ddmlib.tell("track OFF");
    assert_eq!(fetch(&mut ddmlib), "");
    ddmlib.exit();
    shop.exit();
}
