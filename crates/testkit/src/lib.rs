//! Finds and runs the programs that tests and benchmarks use. Internal to callreel.
//!
//! Nothing here skips a test: a missing tool is a failure that says how to install it. `scripts/test` knows what each
//! suite needs.

mod android;
mod browser;
mod generated;
mod hprof;
mod jdk;
mod leaky;
mod postgres;
mod process;
mod recording;
mod shop;
mod usage;

use std::env;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, general_purpose};

pub use android::{AndroidEvent, AndroidLayout, AndroidTrace};
pub use browser::{chromium, playwright, viewer_scenario};
pub use generated::{sampled_app, traced_app};
pub use hprof::Hprof;
pub use jdk::Jdk;
pub use leaky::Leaky;
pub use postgres::Postgres;
pub use process::{Finished, Running, run, run_within};
pub use recording::Recording;
pub use shop::{Client, Container, H2_IN_MEMORY, Shop};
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

/// Whether a recording has this text anywhere, also inside the base64 of its notes.
pub fn holds_text(recording: &Path, text: &str) -> bool {
    let file = String::from_utf8_lossy(&std::fs::read(recording).unwrap()).into_owned();
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/');
    let payloads = file.split("\t()V\t1:").skip(1).flat_map(|rest| rest.split(|c| !is_base64(c)).next());
    // A byte of the next packet may pass for one more digit.
    let whole = payloads.map(|digits| &digits[..digits.len() - usize::from(digits.len() % 4 == 1)]);
    let config = general_purpose::NO_PAD.with_decode_allow_trailing_bits(true);
    let decoded: Vec<_> =
        whole.flat_map(|digits| GeneralPurpose::new(&STANDARD, config).decode(digits).unwrap()).collect();
    file.contains(text) || String::from_utf8_lossy(&decoded).contains(text)
}

pub fn h2_jar() -> PathBuf {
    tool("h2/usr/share/java/h2.jar")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(path.exists(), "{} is missing: {remedy}", path.display());
    path
}
