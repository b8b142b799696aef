//! The functions that the table names, by subject.

pub(super) mod coverage;
pub(super) mod debug;
pub(super) mod flags;
pub(super) mod inspect;
pub(super) mod instances;
pub(super) mod memory;
mod perfetto;
mod profile;
pub(super) mod samples;
pub(super) mod self_tests;
pub(super) mod timeline;
pub(super) mod tries;
pub(super) mod vm;

use serde_json::{Value, json};

use super::fault::Result;

fn success() -> Result<Value> {
    Ok(json!({"type": "Success"}))
}
