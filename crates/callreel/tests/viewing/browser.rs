//! Makes what each scenario of `crates/viewer/web/test` needs, and runs it.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use callreel_testkit::{Jdk, Leaky, repository, run, shared, viewer_scenario};
use tempfile::tempdir;

use crate::live::baker;
use crate::{CALLREEL, traces};

const ANDROID: &str = "traces/perflib-char_2_bytes.trace";

fn play(folder: &Path, scenario: &str, words: &[&dyn AsRef<OsStr>]) {
    run(viewer_scenario(CALLREEL, folder, scenario).args(words)).success();
}

#[test]
fn a_tour_of_one_of_the_real_traces_shows_the_numbers_of_report() {
    play(tempdir().unwrap().path(), "android", &[&shared(ANDROID)]);
}

fn record_javac(folder: &Path, flags: &[&str]) {
    let mut record = Command::new(CALLREEL);
    record.arg("record").args(flags).args(["-o", "javac.trace", "--"]).arg(Jdk::new(21).program("javac"));
    run(record.args(["-d", "."]).arg(repository().join("crates/callreel/demo/Orders.java")).current_dir(folder))
        .success();
}

#[test]
fn a_tour_of_a_javac_recording_shows_the_numbers_of_report() {
    let folder = tempdir().unwrap();
    record_javac(folder.path(), &["--mode", "trace", "--skip-trivial", "--exclude", "com.sun.tools.javac.code.**"]);
    play(folder.path(), "javac", &[&"javac.trace"]);
}

#[test]
fn counted_methods_and_untraced_code_are_shown_and_marked() {
    let folder = tempdir().unwrap();
    traces::of_counted_methods().save(folder.path(), "auto.trace");
    record_javac(folder.path(), &[]);
    play(folder.path(), "counted", &[&"auto.trace", &"javac.trace"]);
}

#[test]
fn generated_and_real_traces_of_every_kind_show_what_they_have_and_say_what_they_lack() {
    let folder = tempdir().unwrap();
    for (name, bytes) in traces::of_every_kind() {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    play(folder.path(), "kinds", &[&shared("traces/yamp-legacy.trace"), &shared("traces/perflib-basic-api10.trace")]);
}

#[test]
fn changes_and_findings_are_those_of_diff_and_explain() {
    let folder = tempdir().unwrap();
    traces::of_orders(1).save(folder.path(), "good.trace");
    traces::of_orders(50).save(folder.path(), "bad.trace");
    play(folder.path(), "findings", &[]);
}

#[test]
fn markup_stays_text_and_the_standalone_page_of_real_traces_needs_no_server() {
    let folder = tempdir().unwrap();
    traces::of_markup().save(folder.path(), "markup.trace");
    play(folder.path(), "markup", &[&traces::MARKUP, &shared(ANDROID)]);
}

#[test]
fn the_page_records_a_running_jvm_and_traces_a_ticked_class() {
    let folder = tempdir().unwrap();
    let jvm = baker(folder.path());
    play(folder.path(), "live", &[&jvm.child.id().to_string()]);
}

#[test]
fn the_page_keeps_a_recording_that_was_stopped_elsewhere_and_the_ring_of_a_killed_jvm() {
    let folder = tempdir().unwrap();
    let jvm = baker(folder.path());
    play(folder.path(), "mishaps", &[&jvm.child.id().to_string()]);
}

#[test]
fn a_heap_dump_shows_its_holders_its_classes_and_the_path_to_any_object() {
    let folder = tempdir().unwrap();
    let mut jvm = Leaky::start(&mut Jdk::new(21).command("java"));
    for (order, name) in [("map 6000", "old.hprof"), ("list 3000", "new.hprof")] {
        jvm.order(order);
        run(Command::new(CALLREEL).args(["heap", &jvm.pid(), "-o", name]).current_dir(&folder)).success();
    }
    play(folder.path(), "heap", &[&"old.hprof", &"new.hprof"]);
}

#[test]
fn the_timeline_keeps_its_place_and_obeys_the_keyboard() {
    let folder = tempdir().unwrap();
    traces::of_deep_threads(1).save(folder.path(), "deep.trace");
    traces::of_a_pool().save(folder.path(), "pool.trace");
    traces::shop().save(folder.path(), "trigger.trace");
    traces::of_counted_methods().save(folder.path(), "counted.trace");
    play(folder.path(), "navigation", &[]);
}

#[test]
fn a_search_finds_what_is_folded_or_left_out_and_says_what_it_found() {
    let folder = tempdir().unwrap();
    traces::of_deep_threads(1).save(folder.path(), "deep.trace");
    traces::of_deep_threads(3).save(folder.path(), "slower.trace");
    traces::of_many_methods().save(folder.path(), "wide.trace");
    play(folder.path(), "searching", &[]);
}

#[test]
fn the_live_page_has_near_names_and_the_same_ticks_in_every_tab() {
    let folder = tempdir().unwrap();
    let jvm = baker(folder.path());
    play(folder.path(), "choices", &[&jvm.child.id().to_string()]);
}
