//! The replies about sums. `answers.rs` lists their types, from which the page's are generated.

pub mod allocations;
pub mod code;
pub mod findings;
pub mod labels;
pub mod methods;
pub mod overview;
pub mod own_time;
pub mod tree;

use std::str::FromStr;

use callreel_analysis::text::{Plain, qualified_name, readable_name};
use callreel_analysis::{Caveat, MethodTable};
use callreel_model::{Clocks, Method};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use ts_rs::TS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Wall,
    Cpu,
}

impl Clock {
    pub fn name(self) -> &'static str {
        self.alone().name()
    }

    pub fn alone(self) -> Clocks {
        if self == Self::Wall { Clocks::Wall } else { Clocks::Cpu }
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

/// A view's row, with the number by which the page knows its method.
#[derive(Serialize, TS)]
pub struct OfMethod<Row> {
    pub method: u32,
    #[serde(flatten)]
    pub row: Row,
}

/// Rows, and what must be said of them.
#[derive(Serialize, TS)]
pub struct Listed<Row> {
    pub rows: Vec<Row>,
    pub caveats: Vec<PageCaveat>,
}

#[derive(Clone, Serialize, TS)]
#[ts(rename = "Caveat")]
pub struct PageCaveat {
    pub kind: &'static str,
    pub message: String,
}

/// A method's class, its name, and its parameters as source code has them.
#[derive(Clone, Serialize, TS)]
pub struct NameParts(String, String, String);

impl NameParts {
    pub fn of(method: &Method) -> Self {
        let parameters = readable_name(method).split_off(qualified_name(method).len());
        Self(plain(&method.class), plain(&method.name), plain(&parameters))
    }

    fn of_class(class: &str) -> Self {
        Self(plain(class), String::new(), String::new())
    }

    fn of_remark(remark: &str) -> Self {
        Self(String::new(), remark.to_owned(), String::new())
    }
}

/// The number by which the page knows a method.
pub fn id(names: &MethodTable, method: &Method) -> u32 {
    names.find(method).expect("every method of a sum is among the names").0
}

pub fn plain(text: &str) -> String {
    Plain(text).to_string()
}

pub fn caveats(caveats: &[Caveat]) -> Vec<PageCaveat> {
    caveats.iter().map(|caveat| PageCaveat { kind: caveat.kind.name(), message: plain(&caveat.message) }).collect()
}

/// Sentences quote names from the trace, whose direction marks could reorder the text around them.
pub fn with_plain_text<S: Serializer>(answer: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    fn visit(value: &mut Value) {
        match value {
            Value::String(text) => *text = plain(text),
            Value::Array(items) => items.iter_mut().for_each(visit),
            Value::Object(fields) => fields.values_mut().for_each(visit),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(answer).map_err(S::Error::custom)?;
    visit(&mut value);
    value.serialize(serializer)
}
