//! The table `stacks`: the time that samples give to each stack of each thread.

use callreel_analysis::text::qualified_name;
use callreel_analysis::{CallRows, Estimate, Selection};
use callreel_model::Times;
use callreel_source::{Progress, SourceError};
use rusqlite::{Connection, params};

use crate::QueryError;

pub(crate) const SCHEMA: &str = "\
CREATE TABLE stacks(thread_id INTEGER, thread TEXT, method_id INTEGER, class TEXT, name TEXT, stack TEXT, wait TEXT, \
wall_ns INTEGER, wall_error_ns INTEGER, cpu_ns INTEGER, cpu_error_ns INTEGER);";

pub(crate) fn fill(connection: &Connection, selection: &Selection, progress: &dyn Progress) -> Result<(), QueryError> {
    if !selection.has_sampled_stacks() {
        return Ok(());
    }
    let own = own_times(selection, progress)?;
    let clocks = selection.clocks();
    let mut insert = connection.prepare("INSERT INTO main.stacks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for share in selection.attribution(|method| own[method.get()])?.shares {
        let methods: Vec<_> = share.stack.frames().iter().map(|frame| selection.method(frame.method)).collect();
        let innermost = methods[methods.len() - 1];
        let error = Estimate::of(&share).error();
        let wall = [share.time, error].map(|times| clocks.has_wall().then_some(times.wall_ns as i64));
        let cpu = [share.time, error].map(|times| clocks.has_cpu().then_some(times.cpu_ns as i64));
        insert.execute(params![
            share.thread.0,
            selection.trace().thread_name(share.thread),
            share.stack.probed().next_back().map(|frame| frame.method.0),
            innermost.class,
            innermost.name,
            methods.iter().map(|method| qualified_name(method)).collect::<Vec<_>>().join(";"),
            share.wait.map(|kind| kind.name()),
            wall[0],
            wall[1],
            cpu[0],
            cpu[1]
        ])?;
    }
    Ok(())
}

/// For each method, that of its traced calls.
fn own_times(selection: &Selection, progress: &dyn Progress) -> Result<Vec<Times>, SourceError> {
    let mut own = vec![Times::default(); selection.methods().len()];
    let mut walk = selection.walk();
    let mut calls = CallRows::new(selection);
    let mut rows = Vec::new();
    progress.begin("summing calls", selection.work());
    while let Some(batch) = walk.next_batch()? {
        calls.take(&batch, &mut rows);
        rows.drain(..).for_each(|row| own[row.method.get()] = own[row.method.get()].plus(row.exclusive));
        progress.advance(batch.work);
    }
    Ok(own)
}
