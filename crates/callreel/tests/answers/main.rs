//! `explain`, `diff` and `check`, run as a user runs them.

mod commands;
mod counted;
mod real_programs;
mod shop;
mod support;
