//! Android's two channels for a trace. Internal to callreel: the API may change in any release.
//!
//! [`device`] drives the activity manager's profiler through the user's `adb`, and pulls its file. [`ddms`] is the
//! protocol of Android's debugging tools: a client for an app, and a server that lets a JVM pass for one.

pub mod ddms;
pub mod device;
