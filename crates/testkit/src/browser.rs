//! The browser, and the library that drives it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{repository, run, tool};

pub fn chromium() -> PathBuf {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join("chromium")).find(|path| path.is_file());
    found.expect("chromium is not on PATH: run scripts/install-tools")
}

/// Node.js, for a script that requires `playwright-core` and launches the browser that `CHROMIUM` names.
pub fn playwright() -> Command {
    let mut node = Command::new("node");
    node.env("NODE_PATH", tool("web/node_modules")).env("CHROMIUM", chromium());
    node
}

/// Node.js on one of the scenarios in `crates/viewer/web/test`, which is built into `folder` and runs there.
pub fn viewer_scenario(callreel: &str, folder: &Path, name: &str) -> Command {
    let script = folder.join("scenarios.js");
    let mut esbuild = Command::new(tool("web/node_modules/.bin/esbuild"));
    esbuild.arg(repository().join("crates/viewer/web/test/main.ts"));
    esbuild.args(["--bundle", "--platform=node", "--packages=external"]).arg(format!("--outfile={}", script.display()));
    run(&mut esbuild).success();
    let mut node = playwright();
    node.arg(script).arg(name).env("CALLREEL", callreel).current_dir(folder);
    node
}
