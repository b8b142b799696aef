//! JVMs in other namespaces, or of other users.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use callreel_testkit::{Jdk, Running, run};
use serde_json::Value;

use super::{Target, only_child, steps, wrapped};
use crate::support::{agent_option, callreel, java, on_jdks};

/// Runs `setup` and then `command` as process 1 of new PID, mount and network namespaces.
fn contained(more_flags: &[&str], setup: &str, command: &Command) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(more_flags).args(["--pid", "--mount", "--net", "--kill-child", "--mount-proc"]);
    unshare.args(["sh", "-ec", &format!("{setup}\nexec \"$@\""), "sh"]);
    wrapped(unshare, command)
}

/// Shell code that runs `mounts`, and then brings back the JDK and the build, which may lie under a folder that they hide.
fn keeping_programs(jdk: &Jdk, mounts: &str) -> String {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let jdk = callreel_testkit::tool(&format!("jdk{}", jdk.version));
    let bind = "mount --no-canonicalize --bind /proc/self/fd";
    format!(
        "exec 8<{jdk:?} 9<{build:?}; {mounts}; mkdir -p {jdk:?} {build:?}; {bind}/8 {jdk:?}; {bind}/9 {build:?}; exec 8<&- 9<&-"
    )
}

fn enter(command: &mut Command) -> Target {
    let mut target = Target::launch(command);
    target.order("step 0");
    target.pid = only_child(target.pid);
    target
}

on_jdks!(a_jvm_in_a_container_that_sees_none_of_our_files_is_recorded: jdk8 8, jdk25 25);
fn a_jvm_in_a_container_that_sees_none_of_our_files_is_recorded(jdk: &Jdk) {
    let setup = keeping_programs(jdk, "mount -t tmpfs -o noexec tmpfs /tmp; mount -t tmpfs tmpfs /var/tmp; cd /");
    let mut target = enter(&mut contained(&["--map-root-user"], &setup, java(jdk).arg("Obedient")));
    let mut start = target.callreel("ctl PID start --when Obedient::slow>1ms -o run.trace");
    run(start.env("CALLREEL_AGENT_DIR", target.path("agent"))).success();
    let descriptors = fs::read_dir(format!("/proc/{}/fd", target.pid)).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(descriptors.filter(|path| path.is_dir()).count(), 0, "a folder of ours would lead to all our files");
    target.order("step 5");
    target.order("slow 20");
    target.ctl("stop");
    assert_eq!([steps(&target.report("run-1.trace")), steps(&target.report("run.trace"))], [5, 5]);
    assert_eq!(fs::read_dir(format!("/proc/{}/root/var/tmp", target.pid)).unwrap().count(), 0, "the copy is gone");

    target.ctl("start -o aborted.trace");
    target.ctl("abort");
    assert!(!target.path("aborted.trace").exists());
    target.finish();
}

#[test]
fn the_heap_of_a_jvm_in_a_container_is_dumped_through_its_own_disk() {
    let jdk = Jdk::new(21);
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mounts = format!(
        "exec 7<{:?}; mount -t tmpfs tmpfs /tmp; mount --no-canonicalize --bind /proc/self/fd/7 /var/tmp; cd /tmp",
        disk.path()
    );
    let target =
        enter(&mut contained(&["--map-root-user"], &keeping_programs(&jdk, &mounts), java(&jdk).arg("Obedient")));
    run(&mut target.callreel("heap PID -o a.hprof")).success();
    assert_eq!(target.path("a.hprof").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(disk.path()).unwrap().count(), 0);
    let report: Value =
        serde_json::from_str(&run(&mut target.callreel("heap a.hprof --json")).success().stdout).unwrap();
    assert_eq!(report["complete"], true);
    target.finish();
}

#[test]
fn a_dump_is_refused_if_the_disk_lacks_room() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mount -t tmpfs -o size=8m tmpfs {0:?}; sleep 200 | \"$@\" & exec {1:?} heap $! -o {0:?}/a.hprof",
        folder.path(),
        env!("CARGO_BIN_EXE_callreel")
    );
    let refusal =
        run(&mut contained(&["--map-root-user"], &script, java(&Jdk::new(21)).arg("Obedient"))).exits_with(2).stderr;
    assert!(refusal.contains("and 8M is free. Make room") && !refusal.contains("pause"), "{refusal}");
}

#[test]
#[ignore = "needs root"]
fn root_records_the_jvm_of_another_user_who_cannot_read_the_library() {
    for jdk in [Jdk::new(8), Jdk::new(25)] {
        let classes = super::classes();
        let prefix = callreel_testkit::tool(&format!("jdk{}", jdk.version));
        let home = &jdk.home;
        let fresh_tmp = keeping_programs(&jdk, "mount -t tmpfs tmpfs /tmp");
        let setup = format!(
            "{fresh_tmp}; mkdir /tmp/jdk; mount --bind {prefix:?} /tmp/jdk; cp -r {classes:?} /tmp/classes; cd /"
        );
        let mut java = Command::new("setpriv");
        java.args(["--reuid=61234", "--regid=61235", "--clear-groups", "--pdeathsig=keep"]);
        java.arg(Path::new("/tmp/jdk").join(home.strip_prefix(&prefix).unwrap()).join("bin/java"));
        let mut target = enter(&mut contained(&[], &setup, java.args(["-cp", "/tmp/classes", "Obedient"])));
        target.check_recording(5);
        target.ctl("start --when Obedient::slow>1ms -o slow.trace");
        target.order("slow 20");
        target.ctl("stop");
        assert_eq!(target.report("slow-1.trace").method("Obedient", "slow")["calls"], 1);
        target.finish();
    }
}

#[test]
#[ignore = "needs root"]
fn another_user_is_turned_away_from_the_socket_whatever_its_mode() {
    let target = Target::start(&Jdk::new(21), &[&agent_option("idle")]);
    let socket = super::controlling::socket_of(&target);
    // An agent that admits a client waits for its request, and one that does not hangs up.
    let script = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.settimeout(30); s.connect(sys.argv[1]); print(s.recv(1))";
    let connect = || {
        run(Command::new("/usr/bin/python3").args(["-c", script]).arg(&socket).uid(61234).gid(61235).current_dir("/"))
    };
    assert!(connect().stderr.contains("PermissionError"));
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o666)).unwrap();
    assert_eq!(connect().success().stdout, "b''\n");
    assert_eq!(target.status()["state"], "idle");
}

#[test]
#[ignore = "needs root"]
fn another_user_gets_neither_the_viewer_s_token_nor_ddms() {
    let target = Target::start(&Jdk::new(21), &[]);
    let ask = |user: u32, address: &str, words: &str| {
        let script = "import socket, sys\ns = socket.create_connection(sys.argv[1].split(':'), 30)\ns.send(sys.argv[2].encode())\n\
                      try: print(s.recv(14))\nexcept ConnectionResetError: print(b'')";
        let mut python = Command::new("/usr/bin/python3");
        run(python.args(["-c", script, address, words]).uid(user).gid(user).current_dir("/")).success().stdout
    };
    let mut server = Running::start(&mut target.callreel("serve --pid PID --ddms 0"), super::TIMEOUT);
    let said = server.wait_for_stderr("can profile");
    let address = said.split_once("DDMS is on ").unwrap().1.split_once(". ").unwrap().0;
    assert_eq!([61234, 0].map(|user| ask(user, address, "JDWP-Handshake")), ["b''\n", "b'JDWP-Handshake'\n"]);

    let browser = target.path("browser");
    fs::write(&browser, "#!/bin/sh\necho \"$1\" >url.part; mv url.part url").unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let mut viewer = Running::start(target.callreel("view --pid PID").env("BROWSER", browser), super::TIMEOUT);
    super::wait_until(|| target.path("url").exists());
    let url = fs::read_to_string(target.path("url")).unwrap();
    assert_ne!(url, viewer.wait_for_stdout("\n"));
    let (address, path) = url.trim().trim_start_matches("http://").split_once('/').unwrap();
    let request = format!("GET /{path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
    assert_eq!([61234, 0].map(|user| ask(user, address, &request)), ["b'HTTP/1.0 403 F'\n", "b'HTTP/1.0 302 F'\n"]);
}

#[test]
fn recording_stops_while_the_disk_has_room() {
    let script = r#"mkdir small; mount -t tmpfs -o size=16m tmpfs small
        "$CALLREEL" record --mode trace -o small/run.trace -- "$@" Steady 50000000
        head -c 7000000 /dev/zero >small/own; exec "$CALLREEL" info small/run.trace"#;
    let folder = tempfile::tempdir().unwrap();
    let mut command = contained(&["--map-root-user"], script, &java(&Jdk::new(17)));
    let finished = run(command.env("CALLREEL", callreel().get_program()).current_dir(&folder)).success();
    assert!(finished.stderr.contains("nearly full") && finished.stdout.contains("nearly full"), "{finished:?}");
}

#[test]
fn ps_lists_the_jvms_and_nothing_else() {
    let script = r#"cd /tmp; mkfifo orders
        "$@" Obedient <>orders 2>first & "$@" Obedient <>orders 2>second & second=$!
        "$CALLREEL" ctl $second start --ring 1M -o a.trace
        until [ "$("$CALLREEL" ps | grep -c 'no agent')" = 1 ]; do sleep 0.1; done
        "$CALLREEL" ps; exec "$CALLREEL" ps --json"#;
    let jdk = Jdk::new(17);
    let script = format!("{}; {script}", keeping_programs(&jdk, "mount -t tmpfs tmpfs /tmp"));
    let mut command = contained(&["--map-root-user"], &script, &java(&jdk));
    let stdout = run(command.env("CALLREEL", callreel().get_program())).success().stdout;
    let lines: Vec<_> = stdout.lines().collect();
    assert_eq!(lines[0].split_whitespace().collect::<Vec<_>>(), ["pid", "user", "java", "state", "program"]);
    assert!(lines.len() == 4 && lines[2].contains(" 17.0.") && lines[2].ends_with("recording  Obedient"), "{stdout}");
    let jvms = &serde_json::from_str::<Value>(lines[3]).unwrap()["jvms"];
    assert_eq!([&jvms[0]["state"], &jvms[1]["status"]["output"]], ["no agent", "/tmp/a.trace"]);
}
