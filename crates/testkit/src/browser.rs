//! The browser, and the library that drives it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::tool;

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
