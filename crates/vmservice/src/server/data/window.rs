//! The time range that a request asks for.

use std::ops::Range;

use callreel_analysis::{Restriction, Selection, Walk};

use crate::server::fault::Result;
use crate::server::params::{Call, Optional, Params, integer};
use crate::server::state::State;

/// `timeOriginMicros` and `timeExtentMicros`. Both ends are included, and a negative value sets no bound.
pub struct TimeRange;

#[derive(Clone, Debug)]
pub struct Window {
    pub ns: Range<u64>,
    /// It starts at zero and reaches into the future, as it does when DevTools asks for samples.
    pub is_everything: bool,
}

impl Params for TimeRange {
    type Values = Window;

    fn read(&self, call: &Call, state: &State) -> Result<Window> {
        let bound = |name| Optional(name, integer).read(call, state).map(|us| u64::try_from(us?).ok());
        let origin_us = bound("timeOriginMicros")?.unwrap_or(0);
        let last_us = bound("timeExtentMicros")?.map_or(u64::MAX, |extent| origin_us + extent);
        let ns = origin_us.saturating_mul(1000)..last_us.saturating_add(1).saturating_mul(1000);
        Ok(Window { ns, is_everything: origin_us == 0 && last_us > state.now_ns() / 1000 })
    }
}

impl Window {
    pub fn not_before(self, start_ns: u64) -> Self {
        Self { ns: self.ns.start.max(start_ns)..self.ns.end, ..self }
    }

    pub fn restriction(&self) -> Restriction {
        let threads = self.ns.is_empty().then(Vec::new);
        Restriction { threads, from_ns: Some(self.ns.start), until_ns: Some(self.ns.end) }
    }

    /// Yields every call that overlaps the window, and may yield others.
    pub fn walk<'a>(&self, selection: &'a Selection) -> Walk<&'a Selection> {
        Walk::new(selection, self.restriction())
    }
}
