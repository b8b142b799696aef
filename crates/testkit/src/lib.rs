//! Finds and runs the programs that tests and benchmarks use. Internal to callreel.
//!
//! Nothing here skips a test: a missing tool is a failure that says how to install it.

mod android;
mod browser;
mod jdk;
mod process;
mod recording;
mod usage;

use std::env;
use std::path::{Path, PathBuf};

pub use android::{AndroidEvent, AndroidLayout, AndroidTrace};
pub use browser::{chromium, playwright, viewer_scenario};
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

/// A path inside the folder of real traces and independent readers, which is kept outside the repository.
pub fn shared(relative: &str) -> PathBuf {
    let shared = env::var_os("CALLREEL_SHARED").map_or_else(|| repository().join("../shared"), PathBuf::from);
    existing(shared.join(relative), "set CALLREEL_SHARED to the folder that holds traces/ and tools/")
}

pub fn h2_jar() -> PathBuf {
    tool("h2/usr/share/java/h2.jar")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing: {remedy}", path.display());
    path
}
