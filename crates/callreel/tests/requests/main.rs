//! Labels on real servers, pools and databases.

mod counts;
mod explaining;
mod readers;
mod secrets;
mod support;
