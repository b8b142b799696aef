//! `record --android`, `record --ddms` and `serve --ddms`. Every peer is one that the test started.

mod bad_peers;
mod ddmlib;
mod devices_with_real_traces;
mod fake_app;
mod served;
mod support;
