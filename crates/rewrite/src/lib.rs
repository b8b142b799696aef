//! Adds probes to the methods of a JVM class file: bytes in, bytes out. Internal to callreel: the API may change in
//! any release.
//!
//! This runs inside the traced JVM on every class load. So it never looks at another class, only appends to the
//! constant pool, copies whatever it does not change, and answers bad input with an error. Section numbers (§) are
//! those of the Java Virtual Machine Specification.
//!
//! ```
//! use callreel_rewrite::{Class, ClassError, Probes};
//!
//! fn traced(bytes: &[u8]) -> Result<Option<Vec<u8>>, ClassError> {
//!     let (enter, exit, unwind, caught) = ("enter", "exit", "unwind", "caught");
//!     let probes = Probes { class: "demo/Probe", enter, exit, unwind, caught, around_super: None };
//!     let class = Class::parse(bytes)?;
//!     let result = class.rewrite(&[class.plan_calls(|index| Some((probes, index as u32)))]);
//!     for (index, reason) in &result.skipped[0] {
//!         eprintln!("{} is not traced: {reason}", class.methods()[*index].name());
//!     }
//!     Ok(result.bytes)
//! }
//! assert_eq!(traced(b"text").unwrap_err().to_string(), "not a class file: wrong magic number at byte 0");
//! ```

#![forbid(unsafe_code)]

mod accessor;
mod annotation;
mod bytes;
mod class;
mod code;
mod descriptor;
mod error;
mod instrument;
mod method;
mod parameters;
mod pool;
mod redefinition;
mod state_machine;

pub use class::Class;
pub use error::{ClassError, SkipReason};
pub use instrument::{
    AllocationProbes, ClassPlan, DIRECT_ARGUMENTS, Hook, Point, Probes, RESUMES, Resumable, Rewritten, Where,
    is_delegation,
};
pub use method::MethodInfo;
pub use parameters::Parameter;
pub use pool::{has_nan_constant, methods_in_constants, replace_in_constants, with_separate_member_owner};
pub use redefinition::{LoadedParameters, METHOD_PARAMETERS, MethodParameters, without_component_type_annotations};
pub use state_machine::StateMachine;
