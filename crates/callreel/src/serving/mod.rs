//! A running JVM as the clients of `serve` see it: Dart's tools, and Android's.

mod arbiter;
mod ddms;

pub use ddms::DdmsArgs;
