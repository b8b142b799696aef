//! The hooked calls that are open on one thread.

use std::sync::Arc;

use callreel_model::note::{Label, LabelKind};

use crate::labels::libraries::{HttpStep, JdbcStep};
use crate::labels::sql::Dialect;
use crate::labels::statements::Statement;

#[derive(Default)]
pub struct Scopes {
    /// Outermost first. A call that has a label and is watched has two.
    pub open: Vec<Open>,
    /// It only grows, so that a call from before a pause cannot end another.
    pub last_token: u64,
    /// The text of the thread's latest request, which its error page shares.
    pub last_request: Option<Arc<str>>,
}

pub struct Open {
    pub token: u64,
    pub site: u32,
    /// Whether the recorder knows of it.
    pub is_attached: bool,
    pub purpose: Purpose,
}

pub enum Purpose {
    Request(OpenRequest),
    /// Its result is a part of the request.
    Getter(HttpStep),
    Jdbc(JdbcCall),
    Watch(WatchedCall),
}

pub struct OpenRequest {
    pub label: Label,
    pub method: Option<String>,
    /// Free of the program's data.
    pub path: Option<String>,
    pub is_text_final: bool,
}

/// The outermost of the calls by which pools and proxies pass one step on to the driver.
pub struct JdbcCall {
    pub step: JdbcStep,
    /// With whether it is cut.
    pub sql: Option<(String, bool)>,
    pub dialect: Dialect,
    pub statement: Option<Arc<Statement>>,
    /// Only for an execution.
    pub label: Option<Label>,
    pub lacks_text: bool,
}

pub struct WatchedCall {
    /// The rules that it may still meet.
    pub rules: Vec<OpenRule>,
    /// As JSON, if it is or may be captured.
    pub arguments: Option<Arc<str>>,
    /// The limit on captures has counted it.
    pub is_admitted: bool,
    pub start_ns: u64,
}

#[derive(Clone, Copy)]
pub struct OpenRule {
    pub position: usize,
    /// A bit for each comparison that held at entry.
    pub held: u32,
    /// Its condition holds whatever the result is.
    pub is_met: bool,
}

impl Scopes {
    pub fn labels(&self) -> impl Iterator<Item = (LabelKind, &Arc<str>)> {
        let labels = self.open.iter().filter_map(|open| match &open.purpose {
            Purpose::Request(request) => Some(&request.label),
            Purpose::Jdbc(call) => call.label.as_ref(),
            _ => None,
        });
        labels.map(|label| (label.kind, &label.text))
    }

    /// The innermost that `pick` takes, with the number of attached ones around it.
    pub fn find<T>(&mut self, pick: impl Fn(&mut Purpose) -> Option<&mut T>) -> Option<(usize, &mut T)> {
        let position = self.open.iter_mut().rposition(|open| pick(&mut open.purpose).is_some())?;
        let depth = self.open[..position].iter().filter(|open| open.is_attached).count();
        Some((depth, pick(&mut self.open[position].purpose)?))
    }
}
