//! `callreel serve`, as its clients see it.

mod errors;
mod objects;
mod samples;
mod support;
mod timeline;
