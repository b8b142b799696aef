//! Lints the Java that no other test compiles with warnings on.

use std::fs;

use callreel_testkit::{Jdk, repository};

#[test]
fn the_demo_and_the_benchmarks_compile_without_warnings() {
    let package = repository().join("crates/callreel");
    let classes = tempfile::tempdir().unwrap();
    let benchmarks = fs::read_dir(package.join("benches/record/java")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = benchmarks.chain([package.join("demo/Orders.java")]).collect();
    Jdk::new(25).compile(&sources, classes.path());
    assert!(classes.path().join("Orders.class").is_file());
}
