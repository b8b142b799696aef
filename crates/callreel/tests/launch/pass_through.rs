//! The command's streams, environment, signals and status are as they would be without us.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use callreel_testkit::{Running, run};

use crate::support::{Desk, TIMEOUT, assert_says, eventually};

const WAITING_JVM: &str = "record -- java Guest hook steps 3 pid await go";

/// Returns once the JVM is running, with its process id.
fn ready(running: &mut Running) -> i32 {
    running.wait_for_stdout(" is ready").split(' ').next().unwrap().parse().unwrap()
}

fn send(signal: i32, pid: i32) {
    // SAFETY: `kill` touches no memory, and the process is one that this test started and that has not ended.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// Starts `record` as the leader of a terminal's session, and returns the keyboard's end of that terminal.
fn start_on_terminal(desk: &Desk) -> (Running, File) {
    let keyboard = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    let descriptor = keyboard.as_raw_fd();
    let mut record = desk.callreel(WAITING_JVM);
    // SAFETY: these are plain system calls on a descriptor that stays open until the child has started.
    unsafe {
        assert_eq!(libc::unlockpt(descriptor), 0);
        record.pre_exec(move || {
            // The leader of a group cannot start a session, so it leaves its group first.
            libc::setpgid(0, libc::getpgid(libc::getppid()));
            libc::setsid();
            libc::dup2(libc::ioctl(descriptor, libc::TIOCGPTPEER, libc::O_RDWR), 0);
            if libc::ioctl(0, libc::TIOCSCTTY, 0) == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        });
    }
    let mut running = Running::start(&mut record, TIMEOUT);
    ready(&mut running);
    (running, keyboard)
}

#[test]
fn stdin_stdout_and_the_status_are_the_commands_own() {
    let desk = Desk::new();
    let input: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    fs::write(desk.path("in"), &input).unwrap();
    desk.shell("cat in | callreel record -- java Guest copy exit 42 >out").exits_with(42);
    assert!(fs::read(desk.path("out")).unwrap() == input);
}

#[test]
fn the_status_survives_a_stderr_that_cannot_be_written() {
    Desk::new().shell("callreel record -- java Guest exit 3 2>/dev/full").exits_with(3);
}

#[test]
fn the_users_own_tool_options_still_apply() {
    let desk = Desk::new();
    let mut record = desk.callreel("record -- java Guest steps 1 property a property b");
    assert_eq!(run(record.env("JAVA_TOOL_OPTIONS", "-Da='x  y'\t-Db=z")).success().stdout, "x  y\nz\n");
    assert_eq!(desk.steps("callreel.trace"), 1);

    let mut record = desk.callreel("record -- true");
    assert_says(&run(record.env("JAVA_TOOL_OPTIONS", "-Da=b ".repeat(200))).success().stderr, "JDK 8 ignores");
}

#[test]
fn blocked_and_ignored_signals_are_inherited_unchanged() {
    let desk = Desk::new();
    let show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let masks = |prefix: &str| desk.shell(&format!("trap '' HUP CHLD; exec {prefix} {show}")).success().stdout;
    assert_eq!(masks("callreel record --"), masks(""));
}

#[test]
fn a_signal_sent_to_record_reaches_the_jvm() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let desk = Desk::new();
        let mut running = Running::start(&mut desk.callreel(WAITING_JVM), TIMEOUT);
        ready(&mut running);
        send(signal, running.child.id() as i32);
        let finished = running.finish().exits_with(128 + signal);
        assert_says(&finished.stdout, "the hook ran");
        assert_says(&finished.stderr, " calls, ");
        assert_eq!(desk.steps("callreel.trace"), 3);
    }
}

#[test]
fn the_terminals_keys_reach_the_jvm_once() {
    let desk = Desk::new();
    let (mut running, mut keyboard) = start_on_terminal(&desk);
    keyboard.write_all(b"\x1c").unwrap();
    running.wait_for_stdout("JNI global refs");
    keyboard.write_all(b"\x03").unwrap();
    let finished = running.finish().exits_with(130);
    assert_eq!(finished.stdout.matches("Full thread dump").count(), 1);
    assert_says(&finished.stderr, " calls, ");
    assert_eq!(desk.steps("callreel.trace"), 3);
}

#[test]
fn a_terminal_that_hangs_up_ends_the_jvm() {
    let desk = Desk::new();
    let (running, keyboard) = start_on_terminal(&desk);
    drop(keyboard);
    running.finish().exits_with(128 + libc::SIGHUP);
    assert_eq!(desk.steps("callreel.trace"), 3);
}

#[test]
fn record_dies_of_the_signal_that_the_command_died_of() {
    let desk = Desk::new();
    for signal in [libc::SIGINT, libc::SIGSEGV, libc::SIGPIPE] {
        let status = run(desk.callreel("record -- sh -c").arg(format!("ulimit -c 0; kill -{signal} $$"))).status;
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
    }
    let mut running = Running::start(&mut desk.callreel(WAITING_JVM), TIMEOUT);
    send(libc::SIGKILL, ready(&mut running));
    let finished = running.finish();
    assert_eq!(finished.status.signal(), Some(libc::SIGKILL));
    assert_says(&finished.stderr, "callreel.trace: cut short");
}

#[test]
fn the_jvm_finishes_its_trace_after_record_is_killed() {
    let desk = Desk::new();
    let mut running = Running::start(&mut desk.callreel(WAITING_JVM), TIMEOUT);
    ready(&mut running);
    send(libc::SIGKILL, running.child.id() as i32);
    running.finish();
    fs::write(desk.path("go"), "").unwrap();
    eventually(|| desk.run("info --json callreel.trace").stdout.replace(' ', "").contains("\"complete\":true"));
    assert_eq!(desk.steps("callreel.trace"), 3);
}

#[test]
fn a_command_that_cannot_start_gives_the_shells_status() {
    let desk = Desk::new();
    assert_says(&desk.run("record -- no-such-program").exits_with(127).stderr, "no-such-program: not found");
    fs::write(desk.path("plain"), "").unwrap();
    assert_says(&desk.run("record -- ./plain").exits_with(126).stderr, "cannot run ./plain");
}
