//! The release archives, on old glibc, Arm and musl, and JVMs that are built to keep their files elsewhere.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use callreel_testkit::{Jdk, Running, repository, run, run_within, tool};
use serde_json::Value;

use crate::support::{Desk, TIMEOUT, assert_says, methods};

const BUILD_TIMEOUT: Duration = Duration::from_secs(1800);
/// More than the million after which methods are counted.
const STEPS: u64 = 3_000_000;

/// Into `unpacked` on the desk.
fn unpack_archive(desk: &Desk, arch: &str) {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _turn = BUILDING.lock();
    let mut release = Command::new(repository().join("scripts/release"));
    let archive = run_within(release.args(["--arch", arch]).arg(desk.path("archives")), BUILD_TIMEOUT).success().stdout;
    desk.shell("cd archives && sha256sum --check ./*.sha256").success();
    desk.shell(&format!("mkdir unpacked && tar -xzf '{}' --strip-components 1 -C unpacked", archive.trim())).success();
    let shared = ["man/man1/callreel.1", "zsh/site-functions/_callreel", "doc/callreel/licences/inferno/LICENSE"];
    assert!(shared.iter().all(|file| desk.path("unpacked/share").join(file).is_file()));
}

/// `callreel` and `java` are the words that start them.
fn attaches(desk: &Desk, callreel: &str, java: &str) {
    let _ = fs::remove_file(desk.path("go"));
    let mut bash = desk.command("bash");
    let mut jvm =
        Running::start(bash.arg("-c").arg(format!("exec {java} Guest say ready await go steps 1000")), TIMEOUT);
    jvm.wait_for_stdout("ready");
    desk.shell(&format!("{callreel} ctl {} start -o attached.trace && touch go", jvm.child.id())).success();
    assert_eq!(jvm.finish().success().stdout, "ready\n", "a signal without its trigger file dumps the threads");
    assert_eq!(desk.steps("attached.trace"), 1000);
}

/// Returns the report's `trace`.
fn records_reports_and_attaches(desk: &Desk, callreel: &str, java: &str) -> Value {
    desk.shell(&format!("{callreel} record -o a.trace -- {java} Guest steps {STEPS}")).success();
    let report = desk.shell(&format!("{callreel} report a.trace --json")).success().stdout;
    let mut report: Value = serde_json::from_str(&report).unwrap();
    let step = methods(&report).iter().find(|row| row["name"] == "step").unwrap();
    assert_eq!((&step["calls"], &step["counted"]), (&STEPS.into(), &true.into()));
    assert!(report["trace"]["sampling"]["technique"].is_string(), "{}", report["trace"]);
    attaches(desk, callreel, java);
    report["trace"].take()
}

/// The binary, the agent and the preloaded library.
fn needs_only_old_glibc(desk: &Desk, callreel: &str) {
    desk.shell(&format!("{callreel} record -- sh -c true")).success();
    let libraries = fs::read_dir(desk.cache().join("callreel/agent")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = libraries.filter(|file| file.extension().is_some_and(|it| it == "so")).collect();
    files.push(desk.path("unpacked/bin/callreel"));
    assert_eq!(files.len(), 3, "{files:?}");
    for file in files {
        let needs =
            run(Command::new("readelf").args(["--wide", "--dynamic", "--version-info"]).arg(&file)).success().stdout;
        let minor = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap();
        let newest = needs.split("GLIBC_2.").skip(1).map(minor).max().unwrap();
        assert!(newest <= 17 && !needs.contains("libgcc") && !needs.contains("PATH)"), "{}: {needs}", file.display());
    }
}

/// The new bytes are padded with zeroes.
fn patch(desk: &Desk, file: &str, old: &str, new: &str) {
    let mut bytes = fs::read(desk.path(file)).unwrap();
    let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    bytes[at..at + old.len()].fill(0);
    bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
    fs::write(desk.path(file), bytes).unwrap();
}

const JVM_LIBRARY: &str = "jre/lib/amd64/server/libjvm.so";

fn with_copy_of_jre_8() -> Desk {
    let desk = Desk::new();
    run(desk.command("cp").arg("-rL").arg(Jdk::new(8).home.join("jre")).arg("jre")).success();
    desk
}

/// No JDK here has `-XX:AltTempDir` yet, so the folder's name is changed in a copy of one.
#[test]
fn a_jvm_whose_temporary_folder_is_moved_is_attached_to() {
    let desk = with_copy_of_jre_8();
    patch(&desk, JVM_LIBRARY, "\0/tmp\0", "\0away");
    fs::create_dir(desk.path("away")).unwrap();
    attaches(&desk, "callreel", "jre/bin/java");
    let flag = format!("-XX:+IgnoreUnrecognizedVMOptions -XX:AltTempDir={}", desk.path("away").display());
    attaches(&desk, "callreel", &format!("jre/bin/java -XX:-UsePerfData {flag}"));
}

#[test]
#[ignore = "slow: an optimised build"]
fn the_archive_for_x86_64_needs_only_glibc_2_17() {
    let desk = Desk::new();
    unpack_archive(&desk, "x86_64");
    needs_only_old_glibc(&desk, "unpacked/bin/callreel");
    records_reports_and_attaches(&desk, "unpacked/bin/callreel", "java");

    let old = tool("release-compilers/x86_64-conda-linux-gnu/sysroot/lib64");
    let on_old_glibc = format!("{0}/ld-2.17.so --library-path {0} unpacked/bin/callreel", old.display());
    assert_says(&desk.shell(&format!("{on_old_glibc} report a.trace")).success().stdout, "3,000,000");
}

#[test]
#[ignore = "slow: an optimised build, and an emulated JVM"]
fn the_archive_for_arm_works_under_emulation_with_that_processors_counter() {
    let desk = Desk::new();
    unpack_archive(&desk, "aarch64");
    // The emulator looks for each file in this root first, so it can show the kernel of an Arm machine.
    let sources = "root/sys/devices/system/clocksource/clocksource0";
    let arm = tool("arm64");
    let make_root = format!(
        "mkdir -p {sources} && echo arch_sys_counter >{sources}/current_clocksource && ln -s '{}'/{{lib,usr}} root",
        arm.display()
    );
    desk.shell(&make_root).success();
    let qemu = format!("{} -L {}", tool("qemu/usr/bin/qemu-aarch64-static").display(), desk.path("root").display());
    let callreel = format!("{qemu} unpacked/bin/callreel");
    needs_only_old_glibc(&desk, &callreel);
    let java = format!("{qemu} {}/usr/lib/jvm/java-17-openjdk-arm64/bin/java", arm.display());
    let trace = records_reports_and_attaches(&desk, &callreel, &java);
    assert_eq!(trace["properties"]["clock source"], "hardware counter");
}

/// The registries have no JDK that was built for musl, so this is one for glibc that musl's loader runs.
#[test]
#[ignore = "slow: an optimised build"]
fn the_archives_agent_works_in_a_jvm_on_musl() {
    let desk = with_copy_of_jre_8();
    unpack_archive(&desk, "x86_64");
    fs::copy(tool("musl/lib/x86_64-linux-musl/libc.so"), desk.path("ld-musl-x86_64.so.1")).unwrap();
    desk.shell("./ld-musl-x86_64.so.1 --list \"$(unpacked/bin/callreel agent)\"").success();

    patch(&desk, "jre/bin/java", "/lib64/ld-linux-x86-64.so.2", "./ld-musl-x86_64.so.1");
    patch(&desk, JVM_LIBRARY, "ld-linux-x86-64.so.2", "libc.so.6");
    let names = repository().join("crates/callreel/tests/launch/glibc_names.c");
    run(desk.command("cc").args(["-shared", "-nostdlib", "-fPIC", "-Wall", "-Werror", "-o", "names.so"]).arg(names))
        .success();
    let java = "env LD_PRELOAD=./names.so LD_LIBRARY_PATH=$PWD/jre/lib/amd64/server:$PWD/jre/lib/amd64 jre/bin/java";
    records_reports_and_attaches(&desk, "unpacked/bin/callreel", java);
    let refused = desk.shell(&format!("{java} -agentpath:$(callreel agent)=idle Guest")).exits_with(1);
    assert_says(&refused.stdout, "Could not find agent library");
}
