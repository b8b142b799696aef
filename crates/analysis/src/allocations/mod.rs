//! What was allocated, and where.
//!
//! A trace has three sorts of allocations: traced ones, estimates scaled up from samples, and totals by class that
//! include the traced ones. [`AllocationLog`] turns them into entries that never overlap, and [`Allocations`] sums those.

mod live;
mod log;
mod sums;
mod totals;

pub use live::LiveFigures;
pub use log::{AllocationEntry, AllocationLog, AllocationStack};
pub use sums::{AllocationFigures, Allocations};
