//! Why loading the agent failed.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::jvm_facts::{LAUNCH_ADVICE, Obstacle};
use crate::ProcessError;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Obstacle(#[from] Obstacle),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("another callreel is attaching to it")]
    Contended,
    /// The caller could not provide the library.
    #[error("{0:#}")]
    NoLibrary(Box<dyn Error + Send + Sync>),
    #[error(
        "it cannot load {path:?}, and no copy can be put in its {}. Give it a folder among those that it can write \
         and run programs from",
        problems.join("; nor ")
    )]
    NoPlaceForLibrary { path: PathBuf, problems: Vec<String> },
    #[error("it does not handle SIGQUIT, as with -Xrs, and its attach socket {0:?} is not there. {LAUNCH_ADVICE}")]
    NoSignalHandler(PathBuf),
    #[error(
        "{name:?} embeds a JVM, and may take SIGQUIT, which attaching needs, as an order to exit. If you know that it \
         does not, run `jcmd {pid} VM.version` once, after which no signal is needed. {LAUNCH_ADVICE}"
    )]
    Embedded { name: String, pid: u32 },
    #[error("no file can be made in its temporary or its working folder, as attaching needs: {0}")]
    NoTriggerFile(io::Error),
    #[error("it cannot be signalled: {0}")]
    Signal(io::Error),
    #[error(
        "it did not open {0:?} within {1:?}. It may hang, or cannot write that folder; and JDK 8 never opens \
         that socket again once it was removed. {LAUNCH_ADVICE}"
    )]
    NoAttachSocket(PathBuf, Duration),
    #[error("its attach socket failed: {0}")]
    AttachSocket(io::Error),
    #[error("it hung up; it may be exiting")]
    HungUp,
    #[error("it forbids loading agents; -XX:+EnableDynamicAgentLoading allows that. {LAUNCH_ADVICE}")]
    Forbidden,
    #[error("it could not load the agent's library: {0}")]
    NotLoaded(String),
    #[error(
        "it uses the C library musl, as in Alpine, and could not load this build of the agent ({0}). Use a release archive"
    )]
    NotForMusl(String),
    #[error("the agent could not start, and says why on the JVM's stderr")]
    AgentFailed,
    #[error("the agent does not listen; see the JVM's stderr")]
    NotListening,
    #[error(
        "it has callreel's agent from {path:?}, which takes no requests. A second copy must not be loaded, so restart \
         the JVM{}",
        cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"))
    )]
    SecondCopy { path: PathBuf, cause: Option<Box<LoadError>> },
}
