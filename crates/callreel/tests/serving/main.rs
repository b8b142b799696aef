//! `callreel serve`, as its clients see it.

mod beside_dart;
mod errors;
mod objects;
mod samples;
mod support;
mod timeline;
