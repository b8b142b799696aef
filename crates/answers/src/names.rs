//! How answers name methods, and the commands that show more.

use callreel_analysis::text::{qualified_name, short_name};
use callreel_model::{Method, Pattern};
use serde::Serialize;
use ts_rs::TS;

/// A longer statement is abridged in a sentence.
pub(crate) const STATEMENT_WIDTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct MethodName {
    pub class: String,
    pub name: String,
    pub signature: String,
}

impl From<&Method> for MethodName {
    fn from(method: &Method) -> Self {
        Self { class: method.class.clone(), name: method.name.clone(), signature: method.signature.clone() }
    }
}

impl From<&MethodName> for Method {
    fn from(name: &MethodName) -> Self {
        let MethodName { class, name, signature } = name.clone();
        Self { class, name, signature, source: String::new() }
    }
}

/// A callreel command, less the file that goes after its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct More {
    pub command: &'static str,
    pub flags: Vec<String>,
}

impl More {
    pub(crate) fn new(command: &'static str, flags: &[&str]) -> Self {
        Self { command, flags: flags.iter().map(|flag| (*flag).to_owned()).collect() }
    }

    /// Adds a flag that names the method, unless no pattern can.
    pub(crate) fn naming(mut self, flag: &str, method: &Method) -> Self {
        let text = pattern_for(method);
        if text.parse::<Pattern>().is_ok() {
            self.flags.extend([flag.to_owned(), text]);
        }
        self
    }

    pub(crate) fn view(view: &str, focus: &Method) -> Self {
        Self::new("report", &["--view", view]).naming("--focus", focus)
    }
}

pub(crate) fn pattern_for(method: &Method) -> String {
    format!("{}::{}", method.class, method.name)
}

pub(crate) fn short(method: &Method) -> String {
    short_name(&qualified_name(method)).to_owned()
}

/// For a trace without the labels of statements: whether a call sends a query, to judge by the names of JDBC, JPA, MyBatis, Spring and Android.
pub(crate) fn is_query(class: &str, name: &str) -> bool {
    const ANYWHERE: [&str; 7] =
        ["query", "executeQuery", "rawQuery", "execSQL", "getResultList", "getSingleResult", "uniqueResult"];
    let class = class.rsplit('.').next().unwrap_or(class);
    ANYWHERE.contains(&name)
        || name.starts_with("queryFor")
        || (class.contains("Statement") && matches!(name, "execute" | "executeUpdate" | "executeLargeUpdate"))
        || (class.contains("Session") && matches!(name, "selectOne" | "selectList"))
}

pub(crate) fn makes_an_exception(method: &Method) -> bool {
    let is_throwable = ["Exception", "Error", "Throwable"].iter().any(|ending| method.class.ends_with(ending));
    is_throwable && (method.name == "<init>" || method.name.to_lowercase().contains("fillinstacktrace"))
}

/// Calls for each call, with as many digits as tell it from a whole number.
pub(crate) fn rate(value: f64) -> String {
    match value {
        _ if value >= 100.0 || value.fract() == 0.0 => callreel_analysis::units::count(value.round() as u64),
        10.0.. => format!("{value:.1}"),
        0.01.. => format!("{value:.2}"),
        _ => format!("{value:.*}", (1.0 - value.log10().floor()) as usize),
    }
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if share < 1.0 => "under 1%".into(),
        share => format!("{:.0}%", share.min(100.0)),
    }
}

/// As `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}
