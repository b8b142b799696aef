//! `callreel heap` and `--live`, on real JVMs and on dumps that are made by hand.

mod bad_dumps;
mod leaks;
mod live;
mod peers;
mod sizes;
mod support;
