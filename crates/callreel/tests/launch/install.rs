//! `cargo install` gives one binary that works with the checkout gone.

use std::fs;
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{repository, run, run_within};

use crate::support::{Desk, assert_says};

const BUILD_TIMEOUT: Duration = Duration::from_secs(1800);

#[test]
#[ignore = "slow: an optimised build of the last commit, from nothing"]
fn cargo_install_brings_the_agent() {
    let desk = Desk::new();
    let checkout = desk.path("checkout");
    run(Command::new("git").args(["clone", "--quiet"]).arg(repository()).arg(&checkout)).success();
    run(Command::new("git").args(["checkout", "--quiet", "-B", "tested"]).current_dir(&checkout)).success();
    let build = |command: &mut Command| {
        // With a build folder of the user's own, a nested cargo that shared it would wait for ever.
        command.env("CARGO_BUILD_BUILD_DIR", desk.path("build")).env("CARGO_TARGET_DIR", desk.path("build"));
        run_within(command.current_dir(desk.path("")).env_remove("CALLREEL_AGENT_LIBRARY"), BUILD_TIMEOUT).success()
    };
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--locked", "--git", &format!("file://{}", checkout.display())]);
    build(install.arg("--root").arg(desk.path("installed")).arg("callreel"));

    for gone in [checkout, desk.path("build")] {
        fs::remove_dir_all(gone).unwrap();
    }
    desk.shell("installed/bin/callreel record -o a.trace -- java Guest steps 6").success();
    assert_eq!(desk.steps("a.trace"), 6);
    assert_says(&desk.shell("installed/bin/callreel report a.trace").success().stdout, "Guest.step");
}
