//! `record --android`, `record --ddms` and `serve --ddms`. Every peer is one that the test started.

mod bad_peers;
mod ddmlib;
mod device;
mod fake_app;
mod served;
mod support;
