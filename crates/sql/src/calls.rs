//! The virtual table `calls`.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};
use std::ops::RangeInclusive;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use callreel_analysis::{CallRow, Selection};
use callreel_model::Times;
use rusqlite::types::ValueRef;
use rusqlite::vtab::{Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, Result, ffi};

use crate::SharedProgress;
use crate::scan::{Scan, Wanted};

struct Source {
    selection: Arc<Selection>,
    interpolated: Vec<bool>,
    progress: SharedProgress,
}

impl Source {
    fn wall(&self, ns: u64) -> Option<u64> {
        (self.selection.clocks().has_wall() && self.selection.trace().facts().has_times).then_some(ns)
    }

    fn cpu(&self, ns: u64) -> Option<u64> {
        self.selection.clocks().has_cpu().then_some(ns)
    }

    fn main(&self, times: Times) -> Option<u64> {
        Some(times.main_ns(self.selection.trace().facts().clocks))
    }
}

enum Column {
    Text(for<'a> fn(&'a Source, &CallRow) -> &'a str),
    Integer(fn(&Source, &CallRow) -> Option<u64>),
}

const COLUMNS: [(&str, Column); 20] = [
    ("thread_id", Column::Integer(|source, row| Some(source.selection.thread(row.thread).id.0.into()))),
    ("thread", Column::Text(|source, row| &source.selection.thread(row.thread).name)),
    ("call_id", Column::Integer(|_, row| Some(row.id.0))),
    ("parent_id", Column::Integer(|_, row| row.parent_id.map(|id| id.0))),
    ("depth", Column::Integer(|_, row| Some(row.depth.into()))),
    ("method_id", Column::Integer(|_, row| Some(row.method.0.into()))),
    ("class", Column::Text(|source, row| &source.selection.method(row.method).class)),
    ("name", Column::Text(|source, row| &source.selection.method(row.method).name)),
    ("signature", Column::Text(|source, row| &source.selection.method(row.method).signature)),
    ("start_ns", Column::Integer(|source, row| source.main(row.entered))),
    ("end_ns", Column::Integer(|source, row| source.main(row.entered.plus(row.inclusive)))),
    ("wall_ns", Column::Integer(|source, row| source.wall(row.inclusive.wall_ns))),
    ("self_wall_ns", Column::Integer(|source, row| source.wall(row.exclusive.wall_ns))),
    ("cpu_ns", Column::Integer(|source, row| source.cpu(row.inclusive.cpu_ns))),
    ("self_cpu_ns", Column::Integer(|source, row| source.cpu(row.exclusive.cpu_ns))),
    ("unwind", Column::Integer(|_, row| Some(row.unwind.into()))),
    ("partial", Column::Integer(|_, row| Some(row.partial.into()))),
    ("reentrant", Column::Integer(|_, row| Some(row.reentrant.into()))),
    ("interpolated", Column::Integer(|source, row| Some(source.interpolated[row.method.get()].into()))),
    ("counted", Column::Integer(|source, row| Some(source.selection.counter(row.method).is_counted.into()))),
];

/// The bits of a plan's number.
const NEEDS_CALLEES: c_int = 2;

pub(crate) fn schema() -> String {
    let columns = COLUMNS.iter().map(|(name, column)| match column {
        Column::Text(_) => format!("{name} TEXT"),
        Column::Integer(_) => format!("{name} INTEGER"),
    });
    format!("CREATE TABLE calls({})", columns.collect::<Vec<_>>().join(", "))
}

pub(crate) fn register(connection: &Connection, selection: Arc<Selection>, progress: SharedProgress) -> Result<()> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    let source = Source { interpolated: selection.interpolated(), selection, progress };
    connection.create_module(c"calls", &MODULE, Some(AssertUnwindSafe(Arc::new(source))))
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    source: Arc<Source>,
}

// SAFETY: only `base` is not `Send`, and only SQLite uses its pointers, on the thread that has the connection.
unsafe impl Send for Table {}

// SAFETY: the struct is `repr(C)` and begins with SQLite's own.
unsafe impl VTab for Table {
    type Aux = AssertUnwindSafe<Arc<Source>>;
    type Cursor<'a> = Cursor;

    fn connect(
        _: &mut VTabConnection,
        source: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let source = source.expect("the module is registered with its source").0.clone();
        Ok((CString::new(schema())?.into(), Self { base: ffi::sqlite3_vtab::default(), source }))
    }

    /// The plan's text names each constraint that is passed on, such as `start_ns>`. SQLite still checks them all.
    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        use IndexConstraintOp::*;
        let usable = info.constraints().enumerate().filter(|(_, constraint)| constraint.is_usable());
        let passed = usable.filter_map(|(position, constraint)| {
            let (name, _) = COLUMNS.get(usize::try_from(constraint.column()).ok()?)?;
            let sign = match (*name, constraint.operator()) {
                ("thread_id" | "start_ns" | "end_ns", SQLITE_INDEX_CONSTRAINT_EQ) => '=',
                ("thread", SQLITE_INDEX_CONSTRAINT_EQ) if info.collation(position) == Ok("BINARY") => '=',
                ("start_ns" | "end_ns", SQLITE_INDEX_CONSTRAINT_GT | SQLITE_INDEX_CONSTRAINT_GE) => '>',
                ("start_ns" | "end_ns", SQLITE_INDEX_CONSTRAINT_LT | SQLITE_INDEX_CONSTRAINT_LE) => '<',
                _ => return None,
            };
            Some((position, format!("{name}{sign}")))
        });
        let (positions, plan): (Vec<_>, Vec<_>) = passed.unzip();
        (1..).zip(positions).for_each(|(argument, position)| info.constraint_usage(position).set_argv_index(argument));
        info.set_idx_str(&plan.join(" "))?;

        let uses = |names: [&str; 2]| {
            COLUMNS.iter().enumerate().any(|(bit, (name, _))| names.contains(name) && info.col_used() >> bit & 1 == 1)
        };
        let callees = uses(["self_wall_ns", "self_cpu_ns"]);
        info.set_idx_num(c_int::from(callees) * NEEDS_CALLEES);
        // Two narrow scans must look dearer than a whole one. SQLite would otherwise scan once for each side of an OR,
        // or for each row of another table.
        info.set_estimated_cost(if plan.is_empty() { 1e12 } else { 0.7e12 });
        info.set_estimated_rows(if plan.is_empty() { 1_000_000 } else { 700_000 });
        Ok(true)
    }

    fn open(&self) -> Result<Cursor> {
        Ok(Cursor {
            base: Default::default(),
            source: self.source.clone(),
            scan: Default::default(),
            rows: Default::default(),
            position: Default::default(),
        })
    }
}

#[repr(C)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    source: Arc<Source>,
    scan: Option<Scan>,
    rows: Vec<CallRow>,
    position: usize,
}

impl Cursor {
    fn refill(&mut self) -> Result<()> {
        self.position = 0;
        let Some(scan) = &mut self.scan else { return Ok(()) };
        scan.next_rows(&mut self.rows, &*self.source.progress).map_err(|error| Error::ModuleError(error.to_string()))
    }
}

/// Values of other types follow SQL's rules of conversion, which are left to SQLite.
fn narrow(range: &mut RangeInclusive<u64>, sign: &str, value: ValueRef) {
    let (at_least, at_most) = match value {
        ValueRef::Integer(number) => (number.max(0) as u64, number.max(0) as u64),
        ValueRef::Real(number) => (number.floor() as u64, number.ceil() as u64),
        _ => return,
    };
    let start = if sign == "<" { *range.start() } else { at_least.max(*range.start()) };
    let end = if sign == ">" { *range.end() } else { at_most.min(*range.end()) };
    *range = start..=end;
}

// SAFETY: the struct is `repr(C)` and begins with SQLite's own.
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, needs: c_int, plan: Option<&CStr>, values: &Filters<'_>) -> Result<()> {
        let selection = &self.source.selection;
        selection
            .require_timeline("the table calls")
            .map_err(|error| rusqlite::Error::ModuleError(error.to_string()))?;
        let mut threads = selection.threads().to_vec();
        let mut start_ns = 0..=u64::MAX;
        let mut end_ns = 0..=u64::MAX;
        let plan = plan.and_then(|plan| plan.to_str().ok()).unwrap_or_default();
        for (constraint, value) in plan.split_whitespace().zip(values.iter()) {
            match (constraint.split_at(constraint.len() - 1), value) {
                (("thread_id", _), ValueRef::Integer(id)) => {
                    threads.retain(|thread| i64::from(selection.thread(*thread).id.0) == id);
                }
                (("thread", _), ValueRef::Text(name)) => {
                    threads.retain(|thread| selection.thread(*thread).name.as_bytes() == name);
                }
                (("start_ns", sign), _) => narrow(&mut start_ns, sign, value),
                (("end_ns", sign), _) => narrow(&mut end_ns, sign, value),
                _ => {}
            }
        }
        self.source.progress.begin("scanning calls", selection.work());
        let needs_callees = needs & NEEDS_CALLEES != 0;
        self.scan = Some(Scan::new(selection.clone(), Wanted { threads, start_ns, end_ns, needs_callees }));
        self.refill()
    }

    fn next(&mut self) -> Result<()> {
        self.position += 1;
        if self.eof() { self.refill() } else { Ok(()) }
    }

    fn eof(&self) -> bool {
        self.position >= self.rows.len()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let row = &self.rows[self.position];
        match COLUMNS[column as usize].1 {
            Column::Text(get) => context.set_result(get(&self.source, row)),
            Column::Integer(get) => context.set_result(get(&self.source, row).map(|number| number as i64)),
        }
    }

    /// RIGHT and FULL joins match rows from different scans by this, so it must never depend on the scan.
    fn rowid(&self) -> Result<i64> {
        const ID_BITS: u32 = 40;
        let row = &self.rows[self.position];
        Ok((u64::from(row.thread.0) << ID_BITS | row.id.0) as i64)
    }
}
