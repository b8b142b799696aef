//! `convert` and `query`. Each export is loaded by its real consumer, whose totals must be those of `report`.

mod android;
mod counted;
mod files;
mod hostile_names;
mod limits;
mod notes;
mod parquet;
mod query;
mod summed;
mod support;
mod timelines;
