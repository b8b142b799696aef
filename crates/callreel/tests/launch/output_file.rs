//! What `-o` accepts, and what it refuses before the command runs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use callreel_testkit::run;

use crate::support::{Desk, assert_says};

#[test]
fn any_name_is_used_exactly_and_the_suggested_command_reads_it() {
    let desk = Desk::new();
    let names: [&[u8]; 4] =
        [b"a b,c='d' \"e\" $(f) %p%2C", b"-x", b"\xff\n\x1b[2J'\\.trace", "трасса 痕.trace".as_bytes()];
    for name in names.map(OsStr::from_bytes) {
        let flag = [OsStr::new("--output="), name].join(OsStr::new(""));
        let stderr = run(desk.callreel("record").arg(flag).args(["java", "Guest", "steps", "7"])).success().stderr;
        assert_eq!(desk.steps(name), 7);
        assert!(!stderr.contains('\x1b'), "{stderr:?}");
        let (_, suggested) = stderr.split_once("callreel: next: ").unwrap();
        assert_says(&desk.shell(suggested).success().stdout, "Guest.step");
    }
    assert_eq!(desk.files().len(), names.len());
}

#[test]
fn an_older_file_is_replaced_through_its_link() {
    let desk = Desk::new();
    fs::write(desk.path("old"), vec![b'x'; 1 << 20]).unwrap();
    symlink("old", desk.path("link")).unwrap();
    desk.run("record -o link --force -- java Guest steps 2").success();
    assert_eq!(desk.steps("old"), 2);
}

#[test]
fn only_a_trace_is_replaced_and_only_by_one_with_calls() {
    let desk = Desk::new();
    fs::write(desk.path("app.jar"), "PK and more").unwrap();
    for command in ["record -o app.jar -- touch ran", "jar -o app.jar", "demo -o app.jar"] {
        assert_says(&desk.run(command).exits_with(2).stderr, "add --force");
    }
    assert_eq!((desk.files().len(), &fs::read(desk.path("app.jar")).unwrap()[..]), (1, &b"PK and more"[..]));
    desk.run("jar -o app.jar --force").success();
    desk.run("jar -o app.jar").success();

    desk.run("record -- java Guest steps 2").success();
    let said = desk.run("record -- java NoSuchClass").exits_with(1).stderr;
    assert_says(&said, "nothing was recorded, and callreel.trace is as it was");
    assert!(!said.contains("next:"), "{said}");
    assert_eq!(desk.steps("callreel.trace"), 2);
}

#[test]
fn a_trace_that_the_command_destroys_is_reported() {
    for (harm, fate) in [("rm callreel.trace", "deleted"), (": >callreel.trace", "truncated")] {
        let said =
            Desk::new().shell(&format!("callreel record -- sh -c 'java Guest steps 1; {harm}'")).success().stderr;
        assert!(said.contains(fate) && !said.contains("next:") && !said.contains(" calls,"), "{said}");
    }
}

#[test]
fn a_trace_can_go_down_a_pipe() {
    let desk = Desk::new();
    desk.shell("callreel record -o >(gzip >a.gz) -- java Guest steps 8 && wait $!").success();
    assert_eq!(desk.steps("a.gz"), 8);
    desk.shell("mkfifo pipe; cat pipe >b.trace & callreel record -o pipe -- java Guest steps 9 && wait $!").success();
    assert_eq!(desk.steps("b.trace"), 9);
}

#[test]
fn two_recordings_at_once_do_not_share_a_file() {
    let desk = Desk::new();
    let script = "callreel record -- java Guest touch up await go steps 1 &
                  until [ -e up ]; do sleep 0.05; done
                  callreel record -- java Guest steps 2 touch go && wait $!";
    desk.shell(script).success();
    assert_eq!([desk.steps(&desk.files()[0]), desk.steps("callreel.trace")], [2, 1]);
}

#[test]
fn a_place_that_cannot_take_a_trace_is_refused_before_the_command_runs() {
    let desk = Desk::new();
    symlink("gone/a.trace", desk.path("dangling")).unwrap();
    for (output, reason) in [
        ("missing/a.trace", "does not exist"),
        ("dangling", "does not exist"),
        (".", "names a folder"),
        ("new/", "names a folder"),
        ("/proc/a.trace", "no file can be made"),
        (&"n".repeat(300), "too long"),
        ("-", "own output goes there"),
        ("/dev/stdout", "own output goes there"),
    ] {
        assert_says(&desk.run(&format!("record -o {output} -- touch ran")).exits_with(2).stderr, reason);
    }
    assert_eq!(desk.files(), ["dangling"]);
}
