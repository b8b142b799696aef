//! The output is whole or absent, and the input is never harmed.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::time::Duration;

use callreel_testkit::Running;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_output_that_is_an_input_is_refused_by_any_name() {
    let desk = Desk::new();
    symlink("shop.trace", desk.path("link")).unwrap();
    fs::hard_link(desk.path("shop.trace"), desk.path("twin")).unwrap();
    fs::write(desk.path("mapping.txt"), "a.B -> shop.Line:\n").unwrap();
    let android = fs::read(desk.path("android.trace")).unwrap();
    let (key, data) = android.split_at(android.windows(9).position(|bytes| bytes == b"*end\nSLOW").unwrap() + 5);
    fs::write(desk.path("split.key"), key).and_then(|()| fs::write(desk.path("split.data"), data)).unwrap();
    let contents = || desk.files().iter().map(|name| fs::read(desk.path(name)).unwrap()).collect::<Vec<_>>();
    let before = contents();
    for arguments in [
        "shop.trace -o ./shop.trace",
        "android.trace shop.trace -o link",
        "link -o twin",
        "- -o shop.trace <shop.trace",
        "shop.trace -o - >>shop.trace",
        "shop.trace -o /dev/stdout >>twin",
        "shop.trace --mapping mapping.txt -o mapping.txt",
        "split.key -o split.data",
        "android.trace split.key -o - >>split.data",
    ] {
        let stderr = desk.shell(&format!("$0 convert --to chrome {arguments}")).exits_with(2).stderr;
        assert_says(&stderr, "would overwrite the input");
        assert!(contents() == before, "{arguments}");
    }
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let desk = Desk::new();
    fs::write(desk.path("text.trace"), "not a trace at all").unwrap();
    fs::write(desk.path("old"), "precious").unwrap();
    let before = desk.files();
    for format in FORMATS {
        let stderr =
            desk.run(&format!("convert android.trace text.trace --to {format} -o old --force")).exits_with(2).stderr;
        assert_says(&stderr, "text.trace");
        // A limit on the size of files stands in for a full disk.
        let full = format!("trap '' XFSZ; ulimit -f 4; $0 convert android.trace --to {format} -o new");
        assert_says(&desk.shell(&full).exits_with(2).stderr, "File too large");
        assert_eq!((desk.files(), desk.read("old")), (before.clone(), "precious".into()), "{format}");
    }
}

#[test]
fn json_describes_the_traces_and_never_mixes_with_the_output() {
    let desk = Desk::new();
    let printed = desk.run("convert shop.trace android.trace --to folded -o out --json").success().stdout;
    let printed: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(printed, json!({"trace": desk.report("shop.trace android.trace")["trace"]}));
    assert_says(&desk.read("out"), "shop.");
    for output in ["-", "/dev/stdout"] {
        let refused = desk.run(&format!("convert shop.trace --to folded -o {output} --json")).exits_with(2);
        assert_says(&refused.stderr, "--json needs stdout");
        assert_eq!(refused.stdout, "");
    }
}

#[test]
fn a_killed_conversion_leaves_nothing() {
    let desk = Desk::new();
    let before = desk.files();
    let mut convert = desk.callreel("convert android.trace - --to chrome -o out");
    let mut running = Running::start(convert.stdin(Stdio::piped()), Duration::from_secs(60));
    // More than a pipe holds, so the first trace has been written when this returns.
    let mut stdin = running.child.stdin.take().unwrap();
    stdin.write_all(&fs::read(desk.path("android.trace")).unwrap()).unwrap();
    running.child.kill().unwrap();
    assert!(!running.finish().status.success());
    assert_eq!(desk.files(), before);
}

#[test]
fn links_and_permissions_outlast_a_replacement() {
    let desk = Desk::new();
    symlink("target", desk.path("link")).unwrap();
    desk.shell("umask 027; $0 convert shop.trace --to folded -o link").success();
    let mode = || desk.path("target").metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o640);
    fs::set_permissions(desk.path("target"), Permissions::from_mode(0o600)).unwrap();
    desk.run("convert shop.trace --to dot -o link --force").success();
    assert!(desk.path("link").is_symlink() && desk.read("target").starts_with("digraph") && mode() == 0o600);
    fs::set_permissions(desk.path("target"), Permissions::from_mode(0o400)).unwrap();
    assert_says(&desk.run("convert shop.trace --to dot -o link").exits_with(2).stderr, "read-only");
}

#[test]
fn every_format_is_the_same_through_pipes_and_on_each_run() {
    let desk = Desk::new();
    for format in FORMATS {
        let convert = format!("$0 convert - --to {format} <android.trace");
        desk.shell(&format!("set -eo pipefail; {convert} -o file --force; {convert} -o - | cmp - file")).success();
    }
    let finished = desk.shell("set -o pipefail; $0 convert android.trace --to chrome -o - | head -c 14").success();
    assert_eq!(finished.stdout, "{\"traceEvents\"");
}

#[test]
fn a_bad_place_or_flag_is_named() {
    let desk = Desk::new();
    for (arguments, message) in [
        ("--to svg -o no/such.svg", "cannot write no/such.svg: No such file or directory"),
        ("--to svg -o .", "cannot write .: Is a directory"),
        ("--to parquet -o /dev/full", "cannot write /dev/full: No space left"),
        ("--to jpeg -o out", "speedscope"),
        ("--to pprof --summed -o out", "--summed is for"),
        ("--to chrome --by-thread -o out", "--by-thread is for"),
        ("--to dot --weight calls -o out", "--weight is for"),
        ("--to svg --top 3 -o out", "--top is for"),
    ] {
        assert_says(&desk.run(&format!("convert shop.trace {arguments}")).exits_with(2).stderr, message);
    }
}

#[test]
fn only_a_file_of_the_same_format_is_replaced() {
    let desk = Desk::new();
    let formats = || FORMATS.into_iter().chain(["html"]);
    for format in formats() {
        fs::write(desk.path(format), "notes of my own\n").unwrap();
        let convert = format!("convert javac.trace --to {format} -o {format}");
        assert_says(&desk.run(&convert).exits_with(2).stderr, "add --force");
        assert_eq!(desk.read(format), "notes of my own\n");
        desk.run(&format!("{convert} --force")).success();
    }
    for (format, file) in formats().flat_map(|format| formats().map(move |file| (format, file))) {
        let is_same = format == file || [format, file].iter().all(|name| name.starts_with("art"));
        desk.run(&format!("convert shop.trace --to {format} -o {file}")).exits_with(if is_same { 0 } else { 2 });
    }
}
