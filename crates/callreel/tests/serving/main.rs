//! `callreel serve`, as its clients see it.

mod beside_dart;
mod counted;
mod debugger;
mod devtools;
mod errors;
mod instances;
mod live;
mod objects;
mod samples;
mod support;
mod till;
mod timeline;
mod watched_lines;
