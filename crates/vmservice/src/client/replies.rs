//! The parts of the VM's replies that recording uses. Whatever can be done without is optional.

use serde::Deserialize;

pub type Ignored = serde::de::IgnoredAny;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vm {
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub pid: u32,
    pub isolates: Vec<IsolateRef>,
    #[serde(default)]
    pub system_isolates: Vec<IsolateRef>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IsolateRef {
    pub id: String,
    pub name: String,
    pub is_system_isolate: bool,
    pub isolate_group_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IsolateState {
    pub pause_event: Event,
}

#[derive(Deserialize)]
pub struct Event {
    pub kind: String,
    pub isolate: Option<IsolateRef>,
}

#[derive(Deserialize)]
pub struct Timestamp {
    pub timestamp: u64,
}

#[derive(Deserialize)]
pub struct FlagList {
    pub flags: Vec<Flag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flag {
    pub name: String,
    pub value_as_string: Option<String>,
}

#[derive(Deserialize)]
pub struct Samples {
    #[serde(default)]
    pub functions: Vec<ProfileFunction>,
    pub samples: Vec<Sample>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProfileFunction {
    pub kind: String,
    pub function: Option<Named>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    /// In microseconds of the VM's monotonic clock.
    pub timestamp: u64,
    /// Indexes into the reply's functions, innermost first.
    #[serde(default)]
    pub stack: Vec<i64>,
    #[serde(default)]
    pub truncated: bool,
    pub vm_tag: Option<String>,
    pub class_id: Option<u64>,
}

/// A function, a class or a library.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub r#type: String,
    pub id: String,
    pub name: String,
    /// Of a library.
    pub uri: Option<String>,
    /// Of a function.
    pub owner: Option<Box<Named>>,
    /// Of a class.
    pub library: Option<Box<Named>>,
    pub location: Option<Location>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Location {
    pub script: Option<Box<Named>>,
    pub line: Option<i64>,
    pub column: Option<i64>,
}

#[derive(Deserialize)]
pub struct ClassList {
    pub classes: Vec<Named>,
}

#[derive(Deserialize)]
pub struct AllocationProfile {
    pub members: Vec<ClassHeapStats>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassHeapStats {
    pub class: Named,
    pub instances_current: u64,
    pub bytes_current: u64,
}
