//! A running JVM as the clients of `serve` see it: Dart's tools, and Android's.

mod arbiter;
mod ddms;

pub use ddms::DdmsArgs;

/// An error with its causes, for a client that takes only text.
fn sentence(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}
