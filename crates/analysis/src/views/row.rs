//! The parts that the rows of several views have.

use callreel_model::Method;
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, Default, Serialize, TS)]
pub struct MethodNames<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub signature: &'a str,
}

impl<'a> From<&'a Method> for MethodNames<'a> {
    fn from(Method { class, name, signature, .. }: &'a Method) -> Self {
        Self { class, name, signature }
    }
}

impl MethodNames<'_> {
    pub fn to_method(self) -> Method {
        Method {
            class: self.class.into(),
            name: self.name.into(),
            signature: self.signature.into(),
            source: String::new(),
        }
    }
}

/// Each is null if that clock is not shown.
#[derive(Clone, Copy, Debug, Serialize, TS)]
pub struct ByClock<T> {
    pub wall: Option<T>,
    pub cpu: Option<T>,
}

impl<T> ByClock<T> {
    /// On the wall clock if it is shown, and on the CPU clock if not.
    pub fn main(&self) -> Option<&T> {
        self.wall.as_ref().or(self.cpu.as_ref())
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, TS)]
pub struct RowTimes {
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
    /// Two standard errors of the sampled part of the inclusive time, in the views that know it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub error_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub exclusive_error_ns: Option<u64>,
}

#[derive(Clone, Copy, Serialize, TS)]
pub struct TreeRow<'a> {
    /// Its position among the rows.
    pub id: usize,
    /// Always an earlier row.
    pub parent: Option<usize>,
    pub depth: usize,
    #[serde(flatten)]
    pub method: MethodNames<'a>,
    pub calls: Option<u64>,
    pub interpolated: bool,
    /// Some of its time comes from sampled stacks.
    pub sampled: bool,
    pub lower_bound: bool,
    #[serde(flatten)]
    pub times: ByClock<RowTimes>,
}
