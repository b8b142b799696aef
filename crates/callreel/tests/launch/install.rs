//! One `cargo install` gives a binary that records.

use std::fs;
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{repository, run, run_within};

use crate::support::Desk;

#[test]
#[ignore = "slow: an optimised build of the last commit, from nothing"]
fn cargo_install_from_git_brings_the_agent() {
    let desk = Desk::new();
    let head = run(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(repository())).success().stdout;
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--locked", "--git", &format!("file://{}", repository().display()), "--rev", head.trim()]);
    install.arg("--root").arg(desk.path("installed")).arg("callreel").env_remove("CALLREEL_AGENT_LIBRARY");
    // With a build folder of the user's own, a nested cargo that shared it would wait for ever.
    install.env("CARGO_BUILD_BUILD_DIR", desk.path("build")).env("CARGO_TARGET_DIR", desk.path("build"));
    run_within(&mut install, Duration::from_secs(1800)).success();

    fs::remove_dir_all(desk.path("build")).unwrap();
    desk.shell("installed/bin/callreel record -- java Guest steps 6").success();
    assert_eq!(desk.steps("callreel.trace"), 6);
}
