//! Why a class cannot be read, and why a method is left alone.

use thiserror::Error;

/// What is wrong with a class file, and where.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{problem} at byte {offset}")]
pub struct ClassError {
    /// Counted from the start of the class file.
    pub offset: usize,
    problem: Problem,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum Problem {
    #[error("not a class file: wrong magic number")]
    Magic,
    #[error("data ends too early")]
    Truncated,
    #[error("unexpected extra data")]
    ExtraData,
    #[error("unknown {0} {1}")]
    Unknown(&'static str, u8),
    #[error("constant {0} is not {1}")]
    WrongConstant(u16, &'static str),
    #[error("invalid {0}")]
    Invalid(&'static str),
    #[error("a constant would grow past 65,535 bytes")]
    ConstantTooLong,
}

impl Problem {
    pub fn at(self, offset: usize) -> ClassError {
        ClassError { offset, problem: self }
    }
}

/// Why a method got no probes. The text completes "the method is not traced: ...".
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum SkipReason {
    #[error("probes would push it past the JVM's limit of 65,535 bytes of code")]
    TooLarge,
    #[error("probes would push it past 8,000 bytes of code, above which the JIT compiles nothing")]
    TooLargeToCompile,
    #[error("probes would put the target of a branch out of reach")]
    BranchTooFar,
    #[error("its class has no room for more constants")]
    ConstantPoolFull,
    #[error("it has no room for more local variables")]
    TooManyLocals,
    #[error("it has no room for a deeper operand stack")]
    StackTooDeep,
    #[error("probes would overflow its {0}")]
    TableFull(&'static str),
    #[error("it is unclear which parts of this constructor run before its super or this call")]
    UnclearConstructor,
    #[error("it is an empty finalize method, and with any code in it the JVM would finalize every instance")]
    EmptyFinalizer,
    #[error("its code cannot be read: {0}")]
    Malformed(#[from] ClassError),
}
