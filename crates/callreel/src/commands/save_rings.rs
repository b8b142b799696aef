//! `callreel save-rings`, which only callreel runs: makes a ring's numbered files for a JVM that cannot.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;

use callreel_control::{Siblings, save_for_jvm};
use callreel_recorder::raw::Reserve;

#[derive(clap::Args)]
pub struct Args {
    /// The trace beside which to save. Stdin is the socket to the JVM
    trace: PathBuf,
}

pub fn run(Args { trace }: Args) -> anyhow::Result<ExitCode> {
    let jvm = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let reserve = std::cell::OnceCell::new();
    let check_room = |file: &_, bytes| reserve.get_or_init(|| Reserve::of(file)).check(file, bytes);
    save_for_jvm(&jvm, &Siblings::beside(&trace)?, check_room)?;
    Ok(ExitCode::SUCCESS)
}
