//! `explain`, `diff` and `check`, run as a user runs them.

mod commands;
mod counted;
mod mocks;
mod real_programs;
mod shop;
mod support;
mod test_labels;
