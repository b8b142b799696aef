//! Records real JVMs and reads the traces back.

mod allocations;
mod counting;
mod epochs;
mod failures;
mod jit;
mod loading;
mod outputs;
mod puppet;
mod running;
mod sampling;
mod sequences;
mod stalls;
mod support;
mod threads;
mod unusual_programs;
mod values;
mod whole_programs;
