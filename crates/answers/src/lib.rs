//! Turns traces into answers. Internal to callreel: the API may change in any release.
//!
//! [`explain`] says where a trace's time went and [`slowest`] why one call was slow. [`Diff`] says what changed between
//! two traces, and [`check`] whether some runs keep to a [`Baseline`]. Each answer is a value that serialises to the
//! JSON of its command. Its sentences quote names from the trace, so they need escaping as those do.

mod baseline;
mod causes;
mod changes;
mod check;
mod diff;
mod error;
mod explain;
mod graph;
mod measurements;
mod moves;
mod names;
mod probes;
mod sampled;
mod slowest;
mod stable;
mod stalls;
mod test_changes;
mod totals;

pub use baseline::{Baseline, BaselineError};
pub use callreel_analysis::text::short_name;
pub use causes::Cause;
pub use check::{BudgetOutcome, BudgetResult, Check, Run, SetAside, Verdict, check, faults_of};
pub use diff::{AllocationChange, Diff, DiffSide, MethodChange, TimeChange};
pub use error::AnswerError;
pub use explain::{Explanation, Finding, FindingKind, Part, explain};
pub use names::{MethodName, More};
pub use slowest::{CallFigures, ChosenCall, Reason, ReasonKind, SlowCall, Subject, TreeRow, slowest};
pub use stable::stable_method;
pub use test_changes::{Presence, TestChange};
