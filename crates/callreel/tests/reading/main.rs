//! `info`, `report` and `dump`, run as a user runs them.

mod allocations;
mod bad_input;
mod counts;
mod figures_that_agree;
mod jit;
mod layouts;
mod mapping;
mod pinned;
mod real_traces;
mod recordings;
mod support;
mod views;
