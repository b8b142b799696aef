//! Builds the agent with a second cargo and hands it to the binary, so that one `cargo install` brings both.

use std::env;
use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names a library that is already built, for packagers.
const OVERRIDE: &str = "CALLREEL_AGENT_LIBRARY";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    let library = match env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        Some(path) => {
            watch(Path::new(&path));
            path.into()
        }
        None => build_agent(&out)?,
    };
    let bytes = fs::read(&library)
        .map_err(|error| format!("cannot read {}: {error}. {OVERRIDE} takes an absolute path", library.display()))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    hasher.write(&fs::read(build_preload(&out)?)?);
    println!("cargo::rustc-env=CALLREEL_AGENT_HASH={:016x}", hasher.finish());
    Ok(fs::write(out.join("agent.so"), bytes)?)
}

/// Without the standard library, since every process of a recorded script loads it. Cargo cannot build that beside tests.
fn build_preload(out: &Path) -> Result<PathBuf> {
    let source = Path::new("../preload/src/lib.rs");
    let library = out.join("preload.so");
    watch(source);
    let status = Command::new(env::var_os("RUSTC").ok_or("cargo sets RUSTC")?)
        .args(["--edition=2024", "--crate-type=cdylib", "--crate-name=callreel_preload", "--cfg=freestanding"])
        .args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols", "-Clink-arg=-Wl,-z,defs"])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &env::var("TARGET")?, "-o"])
        .args([&library, source])
        .status()?;
    if !status.success() {
        return Err(format!("building the preloaded library failed ({status}); its errors are above").into());
    }
    Ok(library)
}

/// Always optimised: even a debug build of the command line must not slow the traced program down.
fn build_agent(out: &Path) -> Result<PathBuf> {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or("cargo sets CARGO_MANIFEST_DIR")?);
    let workspace = package.ancestors().nth(2).ok_or("this package belongs in the workspace's crates folder")?;
    let target = env::var("TARGET")?;
    let folder = build_folder(out);
    let status = Command::new(env::var_os("CARGO").ok_or("cargo sets CARGO")?)
        .args(["build", "--package", "callreel-agent", "--lib", "--release", "--locked", "--target", &target])
        .current_dir(workspace)
        // Both, or a user's own build-dir would have this cargo wait for the lock that the outer one holds.
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Under clippy, which would otherwise replace the compiler and make the next build start over.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(format!("building the agent failed ({status}); its errors are above").into());
    }
    let library = folder.join(target).join("release/libcallreel_agent.so");
    for file in ["Cargo.toml", "Cargo.lock"] {
        watch(&workspace.join(file));
    }
    for source in sources(&fs::read_to_string(library.with_extension("d"))?) {
        watch(&source);
        source.ancestors().map(|folder| folder.join("Cargo.toml")).find(|it| it.exists()).inspect(|it| watch(it));
    }
    Ok(library)
}

/// `check`, `clippy`, `test` and each profile have an `OUT_DIR` of their own. One folder at the top of `target`, which
/// cargo marks with a tag, lets them share one build of the agent.
fn build_folder(out: &Path) -> PathBuf {
    // `OUT_DIR` is TARGET/[TRIPLE/]PROFILE/build/PACKAGE/out.
    out.ancestors().nth(4).filter(|top| top.join("CACHEDIR.TAG").exists()).unwrap_or(out).join("agent")
}

/// The files in cargo's dependency list, which is a rule for `make`.
fn sources(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    rule.split_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

/// A path that is not a file would count as changed on every build.
fn watch(path: &Path) {
    if path.is_file() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}
