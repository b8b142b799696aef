//! `view` and `convert --to html`: the server over plain HTTP, and the page in Chromium.

mod browser;
mod live;
mod server;
mod traces;

const CALLREEL: &str = env!("CARGO_BIN_EXE_callreel");
