//! The JVMTI agent: adds probes to classes as they load, and feeds a recorder. Internal to callreel, but for its
//! options, which `callreel-control` defines.
//!
//! No module imports from a group above its own.

// The JVM calls these.
mod callbacks;

// What the agent does when the JVM, the command line or the program asks.
mod class_files;
mod connection;
mod dry_run;
mod heap;
mod inspector;
mod java_api;
mod lifecycle;
mod requests;
mod server;
mod startup;

// The features.
mod allocations;
mod calls;
mod compiled_code;
mod debugger;
mod hooks;
mod samples;

// What the features share.
mod agent;
mod feature;
mod hand_offs;
mod heap_walk;
mod labels;
mod limiter;
mod methods;
mod near_names;
mod probe_rules;
mod recording;
mod retransform;
mod sampler_thread;
mod scopes;
mod untraceable;
mod values;

// Calls into the JVM.
mod jvm;

// What needs no JVM.
mod error;
mod probe;
mod stderr;
