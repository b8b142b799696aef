//! Records real JVMs and reads the traces back.

mod failures;
mod loading;
mod sequences;
mod support;
mod threads;
mod whole_programs;
