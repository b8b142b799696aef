//! Finds and runs the programs that tests and benchmarks use. Internal to callreel.
//!
//! Nothing here skips a test: a missing tool is a failure that says how to install it. `scripts/test` knows what each
//! suite needs.

mod android;
mod browser;
mod generated;
mod jdk;
mod process;
mod recording;
mod usage;

use std::env;
use std::path::{Path, PathBuf};

pub use android::{AndroidEvent, AndroidLayout, AndroidTrace};
pub use browser::{chromium, playwright, viewer_scenario};
pub use generated::{sampled_app, traced_app};
pub use jdk::Jdk;
pub use process::{Finished, Running, run, run_within};
pub use recording::Recording;
pub use usage::{Usage, measure};

/// The root of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/").to_owned()
}

/// A path inside the folder that `scripts/install-tools` fills.
pub fn tool(relative: &str) -> PathBuf {
    let tools = env::var_os("CALLREEL_TOOLS").map(PathBuf::from).unwrap_or_else(|| {
        let home = || env::home_dir().expect("HOME is set").join(".cache");
        env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("callreel/tools")
    });
    existing(tools.join(relative), "run scripts/install-tools")
}

/// One of the scripts that read or write traces, and share no code with callreel.
pub fn checker(name: &str) -> PathBuf {
    repository().join("crates/testkit/checkers").join(name)
}

/// A path inside the folder of real traces, which may not be committed. A test that calls this needs `real_traces` in its
/// name or its module's, by which `scripts/test` leaves it out.
pub fn shared(relative: &str) -> PathBuf {
    let shared = env::var_os("CALLREEL_SHARED").map_or_else(|| repository().join("../shared"), PathBuf::from);
    existing(shared.join(relative), "set CALLREEL_SHARED to the folder that holds traces/")
}

pub fn h2_jar() -> PathBuf {
    tool("h2/usr/share/java/h2.jar")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing: {remedy}", path.display());
    path
}
