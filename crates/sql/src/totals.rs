//! The tables `methods` and `threads`, with the figures that `report` shows. Each takes a pass over the trace, so it is
//! filled only when a statement names it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use callreel_analysis::{MethodTimes, Profile, Selection};
use callreel_source::Progress;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, params};

use crate::{QueryError, attached, stacks};

pub(crate) const SCHEMA: &str = "\
CREATE TABLE methods(method_id INTEGER PRIMARY KEY, class TEXT, name TEXT, signature TEXT, source TEXT, \
calls INTEGER, unwinds INTEGER, partial_calls INTEGER, wall_inclusive_ns INTEGER, wall_exclusive_ns INTEGER, \
cpu_inclusive_ns INTEGER, cpu_exclusive_ns INTEGER, interpolated INTEGER, traced_calls INTEGER, counted INTEGER, \
lower_bound INTEGER, wall_error_ns INTEGER, wall_exclusive_error_ns INTEGER, cpu_error_ns INTEGER, \
cpu_exclusive_error_ns INTEGER);
CREATE TABLE threads(thread_id INTEGER PRIMARY KEY, name TEXT, first_ns INTEGER, last_ns INTEGER, calls INTEGER, \
max_depth INTEGER, wall_traced_ns INTEGER, cpu_traced_ns INTEGER, lower_bound INTEGER);";

type Fill = fn(&Connection, &Selection, &dyn Progress) -> Result<(), QueryError>;

pub(crate) struct Totals {
    /// The tables that prepared statements read or change.
    named: Receiver<String>,
    unfilled: HashMap<&'static str, Fill>,
}

impl Totals {
    pub fn create(connection: &mut Connection) -> rusqlite::Result<Self> {
        connection.execute_batch(SCHEMA)?;
        connection.execute_batch(stacks::SCHEMA)?;
        connection.execute_batch(attached::SCHEMA)?;
        let (sender, named) = mpsc::channel();
        connection.authorizer(Some(move |context: AuthContext| {
            use AuthAction::{Delete, Insert, Read, Update};
            if let Read { table_name, .. } | Update { table_name, .. } | Delete { table_name } | Insert { table_name } =
                context.action
            {
                let _ = sender.send(table_name.to_ascii_lowercase());
            }
            Authorization::Allow
        }))?;
        let unfilled = [
            ("methods", fill_methods as Fill),
            ("threads", fill_threads),
            ("stacks", stacks::fill),
            ("labels", attached::fill_labels),
            ("values", attached::fill_values),
            ("waits", attached::fill_waits),
            ("thrown", attached::fill_thrown),
            ("tasks", attached::fill_tasks),
        ]
        .into();
        Ok(Self { named, unfilled })
    }

    pub fn fill_those_named(
        &mut self,
        connection: &Connection,
        selection: &Selection,
        progress: &dyn Progress,
    ) -> Result<(), QueryError> {
        let mut fills = self.named.try_iter().filter_map(|table| self.unfilled.remove(&table[..]));
        fills.try_for_each(|fill| fill(connection, selection, progress))
    }
}

/// A dump without times passes for one whose wall clock stands still.
fn has_wall(selection: &Selection) -> bool {
    selection.clocks().has_wall() && selection.trace().facts().has_times
}

fn fill_methods(connection: &Connection, selection: &Selection, progress: &dyn Progress) -> Result<(), QueryError> {
    let mut profile = Profile::default();
    profile.add(selection, progress)?;
    let ids: HashMap<_, _> = selection.methods().iter().map(Arc::as_ref).zip(0i64..).collect();
    let clocks = selection.clocks();
    let is_sampled = selection.trace().facts().is_sampled();
    let mut insert = connection.prepare(&format!("INSERT INTO main.methods VALUES ({})", ["?"; 20].join(", ")))?;
    for row in profile.rows() {
        let both = |times: MethodTimes, is_there: bool| {
            [times.inclusive_ns, times.exclusive_ns, times.error_ns, times.exclusive_error_ns]
                .map(|ns| is_there.then_some(ns as i64))
        };
        let method = row.method;
        let wall = both(row.wall, has_wall(selection));
        let cpu = both(row.cpu, clocks.has_cpu() && !selection.only_counts());
        let calls = (!is_sampled).then_some(row.calls as i64);
        let unwinds = row.unwinds as i64;
        let partial = row.partial as i64;
        let traced_calls = calls.map(|_| if selection.only_counts() { 0 } else { row.traced_calls as i64 });
        insert.execute(params![
            ids[method],
            method.class,
            method.name,
            method.signature,
            method.source,
            calls,
            unwinds,
            partial,
            wall[0],
            wall[1],
            cpu[0],
            cpu[1],
            row.interpolated,
            traced_calls,
            row.is_counted,
            row.is_lower_bound,
            wall[2],
            wall[3],
            cpu[2],
            cpu[3]
        ])?;
    }
    Ok(())
}

fn fill_threads(connection: &Connection, selection: &Selection, progress: &dyn Progress) -> Result<(), QueryError> {
    selection.require_timeline("the table threads").map_err(|error| QueryError::Sql(error.to_string()))?;
    let clocks = selection.clocks();
    let facts = selection.trace().facts();
    let mut insert = connection.prepare("INSERT INTO main.threads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for row in selection.thread_rows(progress)? {
        let [first, last] = [row.first, row.last].map(|at| at.main_ns(facts.clocks) as i64);
        let calls = (!facts.is_sampled()).then_some(row.activity.calls as i64);
        let wall = has_wall(selection).then_some(row.activity.traced.wall_ns as i64);
        let cpu = clocks.has_cpu().then_some(row.activity.traced.cpu_ns as i64);
        let max_depth = row.activity.max_depth.checked_sub(1);
        insert.execute(params![row.id.0, row.name, first, last, calls, max_depth, wall, cpu, row.is_lower_bound])?;
    }
    Ok(())
}
