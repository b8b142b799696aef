//! What each fuzz target does with its input. Internal to callreel.
//!
//! A `check` panics if a parser panics or breaks a promise. They are in a library so that ordinary builds keep them
//! compiling.

pub mod agent_options;
pub mod baseline;
pub mod class_file;
pub mod ddms;
pub mod heap;
pub mod mapping;
pub mod messages;
pub mod notes;
pub mod pattern;
pub mod service;
pub mod trace;
