//! The view with one row for each lock for which threads waited.

use std::cmp::Reverse;
use std::io::{self, Write};

use callreel_model::Method;
use callreel_model::note::WaitKind;
use callreel_source::{Progress, SourceError};
use serde::Serialize;
use ts_rs::TS;

use super::{Layout, Sort, View};
use crate::table::Table;
use crate::text::{qualified_name, short_name};
use crate::units::{count, counted, duration};
use crate::{Doing, HolderFigures, LockFigures, Locks, Selection, StuckThread, wait_phrase};

const HOLDERS_IN_TEXT: usize = 3;

#[derive(Serialize)]
pub struct LockRow<'a> {
    pub lock: &'a str,
    pub waits: u64,
    pub wait_ns: u64,
    pub max_wait_ns: u64,
    /// The method in which threads waited longest for it.
    pub waiter: Option<String>,
    pub holders: Vec<HolderRow>,
}

#[derive(Clone, Serialize, TS)]
pub struct HolderRow {
    pub thread: String,
    /// Its innermost with probes.
    pub method: Option<String>,
    /// How long others waited meanwhile.
    pub wait_ns: u64,
    /// `running`, or the kind of wait that it was in itself.
    pub state: &'static str,
    /// Innermost first.
    pub stack: Vec<String>,
}

#[derive(Serialize)]
pub struct StuckRow<'a> {
    pub thread: &'a str,
    pub method: Option<String>,
    pub lock: &'a str,
    pub holder: &'a str,
    pub start_ns: u64,
    pub wait_ns: u64,
}

#[derive(Default)]
pub struct Contended(Locks);

impl From<&HolderFigures> for HolderRow {
    fn from(HolderFigures { thread, doing, wait_ns }: &HolderFigures) -> Self {
        let stack: Vec<_> = doing.stack.iter().map(|method| qualified_name(method)).collect();
        let state = doing.wait.map_or("running", |kind| kind.name());
        Self { thread: thread.clone(), method: stack.first().cloned(), wait_ns: *wait_ns, state, stack }
    }
}

impl<'a> From<&'a StuckThread> for StuckRow<'a> {
    fn from(StuckThread { thread, doing, lock, holder, span }: &'a StuckThread) -> Self {
        let method = doing.stack.first().map(|method| qualified_name(method));
        Self { thread, method, lock, holder, start_ns: span.start_ns, wait_ns: span.duration_ns }
    }
}

impl Doing {
    /// Such as `asleep in Rates.fetch under Rates.refresh`.
    pub fn phrase(&self) -> String {
        let state = match self.wait {
            None => "running",
            Some(WaitKind::Monitor) => "blocked",
            Some(WaitKind::Wait | WaitKind::Other) => "waiting",
            Some(WaitKind::Io) => "doing I/O",
            Some(kind) => wait_phrase(kind),
        };
        let name = |method: &Method| short_name(&qualified_name(method)).to_owned();
        match &self.stack[..] {
            [] => format!("{state} in untraced code"),
            [only] => format!("{state} in {}", name(only)),
            [innermost, caller, ..] => format!("{state} in {} under {}", name(innermost), name(caller)),
        }
    }
}

impl StuckThread {
    pub fn sentence(&self) -> String {
        let method = self.doing.stack.first().map(|method| qualified_name(method));
        let place = method.map(|method| format!(" in {}", short_name(&method))).unwrap_or_default();
        format!("{} waits{place} for {}, which {} holds.", self.thread, self.lock, self.holder)
    }
}

impl Contended {
    fn sorted(&self, layout: &Layout) -> Vec<&LockFigures> {
        let mut rows: Vec<_> = self.0.locks.iter().collect();
        match layout.sort {
            Sort::Name => rows.sort_by_key(|row| &row.name),
            Sort::Calls => rows.sort_by_key(|row| Reverse(row.waits)),
            Sort::Max => rows.sort_by_key(|row| Reverse(row.longest_ns)),
            _ => {}
        }
        rows
    }
}

impl View for Contended {
    const NAME: &'static str = "locks";
    const SUMS_CALLS: bool = false;
    const TEXT_ROWS: usize = 10;
    const NEEDS_TIMELINE: bool = true;
    type Row<'a> = LockRow<'a>;

    fn add(&mut self, selection: &Selection, _: &dyn Progress) -> Result<(), SourceError> {
        self.0.add(selection)
    }

    fn rows(&self, layout: &Layout) -> impl Iterator<Item = LockRow<'_>> {
        self.sorted(layout).into_iter().take(layout.top).map(|lock| LockRow {
            lock: &lock.name,
            waits: lock.waits,
            wait_ns: lock.wait_ns,
            max_wait_ns: lock.longest_ns,
            waiter: lock.waiter.as_deref().map(qualified_name),
            holders: lock.holders.iter().map(HolderRow::from).collect(),
        })
    }

    fn columns(_: &Layout) -> Vec<String> {
        ["lock", "waits", "wait_ns", "max_wait_ns", "waiter"].map(String::from).into()
    }

    fn more_json(&self, _: &Layout) -> Option<(&'static str, serde_json::Value)> {
        let rows = self.0.deadlocks.iter().map(|threads| threads.iter().map(StuckRow::from).collect::<Vec<_>>());
        Some(("deadlocks", serde_json::json!(rows.collect::<Vec<_>>())))
    }

    fn write_text(&self, out: &mut impl Write, layout: &Layout) -> io::Result<()> {
        for threads in &self.0.deadlocks {
            let sentences: Vec<_> = threads.iter().map(StuckThread::sentence).collect();
            layout.paragraph(out, "", &format!("Deadlock: {}", sentences.join(" ")))?;
            writeln!(out)?;
        }
        let all = self.sorted(layout);
        if all.is_empty() {
            let why = if layout.has_counts { "No wait for a lock was noted." } else { "Samples do not show locks." };
            return layout.paragraph(out, "", why);
        }
        // Each with its time, and with the lock if it is no holder's line.
        let mut lines = Vec::new();
        for lock in all.iter().take(layout.top) {
            let place = lock.waiter.as_deref().map(|it| format!(" in {}", short_name(&qualified_name(it))));
            lines.push((format!("{}{}", lock.name, place.unwrap_or_default()), lock.wait_ns, Some(lock)));
            let (shown, others) = lock.holders.split_at(lock.holders.len().min(HOLDERS_IN_TEXT));
            lines.extend(
                shown.iter().map(|it| (format!("  held by {}, {}", it.thread, it.doing.phrase()), it.wait_ns, None)),
            );
            if !others.is_empty() {
                let ns = others.iter().map(|holder| holder.wait_ns).fold(0, u64::saturating_add);
                lines.push((format!("  held in {}", counted(others.len() as u64, "other place")), ns, None));
            }
        }
        let mut table = Table::of_texts("lock", lines.iter().map(|(text, ..)| text.clone()));
        table.column("waited", 0, lines.iter().map(|(_, ns, _)| duration(*ns)));
        table.column("waits", 0, lines.iter().map(|(.., lock)| lock.map(|it| count(it.waits)).unwrap_or_default()));
        table.column(
            "max",
            1,
            lines.iter().map(|(.., lock)| lock.map(|it| duration(it.longest_ns)).unwrap_or_default()),
        );
        layout.finish(out, table, all.len(), "lock")
    }
}
