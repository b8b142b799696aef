//! Both ends of the Dart VM service protocol. Internal to callreel: the API may change in any release.

pub mod client;
pub mod server;
