//! One file for each kind of reply. Long lists are arrays of arrays, whose columns `web/src/answers.ts` names.

pub mod allocations;
pub mod calls;
pub mod code;
mod figures;
pub mod findings;
pub mod histograms;
pub mod marks;
pub mod methods;
pub mod overview;
pub mod own_time;
pub mod picture;
pub mod tree;

use std::str::FromStr;

use callreel_analysis::text::{Plain, qualified_name, readable_name};
use callreel_analysis::{Caveat, MethodTable};
use callreel_model::{Method, Times};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Wall,
    Cpu,
}

impl Clock {
    pub fn of(self, times: Times) -> u64 {
        if self == Self::Wall { times.wall_ns } else { times.cpu_ns }
    }
}

impl FromStr for Clock {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "wall" => Ok(Self::Wall),
            "cpu" => Ok(Self::Cpu),
            _ => Err("the clocks are wall and cpu"),
        }
    }
}

/// The number by which the page knows a method.
pub fn id(names: &MethodTable, method: &Method) -> u32 {
    names.find(method).expect("every method of a sum is among the names").0
}

/// Its class, its name, and its parameters as source code has them.
fn name_parts(method: &Method) -> [String; 3] {
    let parameters = readable_name(method).split_off(qualified_name(method).len());
    [&method.class, &method.name, &parameters].map(|text| Plain(text).to_string())
}

pub fn notes(caveats: &[Caveat]) -> Value {
    caveats
        .iter()
        .map(|caveat| json!({"kind": caveat.kind.name(), "message": Plain(&caveat.message).to_string()}))
        .collect()
}
