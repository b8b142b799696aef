//! What a trace is made of, with no I/O. Internal to callreel: the API may change in any release.

mod annotation;
mod attached;
mod call;
mod coroutine;
pub mod descriptor;
mod event;
pub mod hint;
mod method;
pub mod note;
pub mod object;
pub mod packages;
mod pattern;
pub mod secrets;
mod stack;
pub mod utf8;
pub mod waiting;

pub use call::{Call, CallId, CallSink, Exit, MethodIndex, ThreadIndex};
pub use event::{Action, Clocks, ThreadId, Times};
pub use method::{Method, MethodId};
pub use pattern::{Pattern, PatternError, Reading, wildcard_matches};
pub use stack::{ExitMatch, StackTracker};
