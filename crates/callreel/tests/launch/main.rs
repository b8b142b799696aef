//! `record`, `agent` and `demo` as a user meets them, with real JVMs.

mod agent_library;
mod demo;
mod doctor;
mod flags;
mod install;
mod java_lint;
mod launchers;
mod manual;
mod many_jvms;
mod output_file;
mod pass_through;
mod platforms;
mod support;
