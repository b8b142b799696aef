//! Labels on real servers, pools and databases.

mod coroutines;
mod counts;
mod explaining;
mod hand_offs;
mod readers;
mod secrets;
mod support;
