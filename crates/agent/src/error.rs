//! Why the agent cannot do something.

use std::io;
use std::sync::Arc;

use callreel_control::{OpenError, OptionError};
use callreel_recorder::raw::MAX_RULES;
use callreel_rewrite::ClassError;
use jvmti_bindings::sys::jvmti::jvmtiError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It can be cloned, since what is tried once in a JVM's life fails again with the same error.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error(transparent)]
    System(Arc<io::Error>),
    #[error(transparent)]
    Options(#[from] OptionError),
    #[error(transparent)]
    Open(Arc<OpenError>),
    #[error(transparent)]
    Class(#[from] ClassError),
    /// Something that this JVM or this recording lacks.
    #[error("{0}")]
    Unable(&'static str),
    #[error("they came with Java {first}, and this is {found}")]
    OldJava { first: u32, found: u32 },
    #[error("a recording takes at most {MAX_RULES} triggers")]
    TooManyTriggers,
    #[error("{0:?} is not the name of a class")]
    NotAClass(String),
    #[error("{variable} is {value:?}, and neither timers nor safepoints")]
    UnknownSampler { variable: &'static str, value: String },
    #[error("Objects that {code} makes are not traced: {reason}.")]
    Untraced { code: String, reason: String },
    #[error("{asker} needs the JVM's allocation events, but {cause}")]
    NoAllocationEvents { asker: String, cause: Box<Error> },
    #[error("{0}: {1}")]
    Context(&'static str, Box<Error>),
}

/// A JVMTI function's error.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the JVM refused {function}{}", error.map_or(String::new(), |error| format!(" with {error:?}")))]
pub struct Refused {
    pub function: &'static str,
    pub error: Option<jvmtiError>,
}

pub trait Context<T> {
    /// Says what failed, in front of why.
    fn context(self, failure: &'static str) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, failure: &'static str) -> Result<T> {
        self.map_err(|cause| Error::Context(failure, Box::new(cause.into())))
    }
}

impl From<&'static str> for Error {
    fn from(reason: &'static str) -> Self {
        Self::Unable(reason)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::System(error.into())
    }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        Self::Open(error.into())
    }
}
