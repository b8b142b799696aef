//! `info`, `report` and `dump`, run as a user runs them.

mod real_traces;
mod recordings;
mod support;
