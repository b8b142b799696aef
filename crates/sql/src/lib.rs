//! SQL over a trace, by SQLite. Internal to callreel: the API may change in any release.
//!
//! `calls` is a virtual table that decodes the trace as it is scanned, so it takes no memory and can skip the threads
//! and times that a query rules out. The other tables are filled when a query first names them.

mod attached;
mod calls;
mod scan;
mod stacks;
mod totals;

use std::io;
use std::sync::Arc;

use callreel_analysis::Selection;
use callreel_source::{Progress, SourceError};
use rusqlite::fallible_iterator::FallibleIterator;
pub use rusqlite::types::Value;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, Row};

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("{0}")]
    Sql(String),
}

pub type SharedProgress = Arc<dyn Progress + Send>;

/// The `CREATE TABLE` statements of the tables.
pub fn schema() -> String {
    format!("{};\n{}\n{}\n{}", calls::schema(), totals::SCHEMA, stacks::SCHEMA, attached::SCHEMA)
}

/// Runs statements such as `CREATE VIEW`, and then the one that returns rows. `show` gets the names of its columns, and
/// its rows as they come. They stop early if an error follows.
pub fn query(
    selection: Arc<Selection>,
    sql: &str,
    progress: SharedProgress,
    show: impl FnOnce(&[String], &mut dyn Iterator<Item = Vec<Value>>) -> io::Result<()>,
) -> Result<(), QueryError> {
    let mut connection = Connection::open_in_memory()?;
    calls::register(&connection, selection.clone(), progress.clone())?;
    let mut totals = totals::Totals::create(&mut connection)?;
    let mut statements = Batch::new(&connection, sql);
    while let Some(mut statement) = statements.next()? {
        let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
        if !columns.is_empty() && statements.next()?.is_some() {
            return Err(QueryError::Sql("only the last statement may return rows".into()));
        }
        totals.fill_those_named(&connection, &selection, &*progress)?;
        if columns.is_empty() {
            statement.execute([])?;
            continue;
        }
        let values = |row: &Row| (0..columns.len()).map(|column| row.get_ref(column).map(owned)).collect();
        let mut rows = statement.query_map([], values)?;
        // Most errors come before the first row, and should come before any output too.
        let first = rows.next().transpose()?;
        let mut failure = None;
        let others = rows.map_while(|row| row.map_err(|error| failure = Some(error)).ok());
        show(&columns, &mut first.into_iter().chain(others.fuse()))?;
        return failure.map_or(Ok(()), |error| Err(error.into()));
    }
    Err(QueryError::Sql("no statement returns rows; try SELECT * FROM methods".into()))
}

/// SQL can make text that is not UTF-8.
fn owned(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
    }
}

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        let message = match error {
            rusqlite::Error::SqlInputError { msg, .. } | rusqlite::Error::SqliteFailure(_, Some(msg)) => msg,
            other => other.to_string(),
        };
        let advice = match () {
            () if message.starts_with("no such table") => {
                "; the tables are calls, methods, threads, stacks, labels, \"values\", waits, thrown and tasks"
            }
            () if message.to_lowercase().starts_with("near \"values\"") => {
                "; VALUES is a keyword, so write the table as \"values\""
            }
            () if message.starts_with("no such column") => "; `callreel query --help` lists the columns",
            () => "",
        };
        Self::Sql(format!("the query failed: {message}{advice}"))
    }
}
