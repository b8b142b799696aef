//! The rewriter, judged by real JVMs. One test program, so that its modules share compiled Java.

mod api;
mod constructors;
mod corpus;
mod debug_info;
mod events;
mod hand_built;
mod jit;
mod limits;
mod mutation;
mod support;
