//! CSV that a spreadsheet opens without running any of it.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::text::Plain;

/// Writes the rows' values at `columns`, which are paths such as `wall/inclusive_ns`.
pub fn table(out: &mut impl Write, columns: &[String], rows: impl Iterator<Item: Serialize>) -> io::Result<()> {
    writeln!(out, "{}", columns.join(",").replace('/', "_"))?;
    for row in rows {
        let row = serde_json::to_value(row)?;
        let cells = columns.iter().map(|path| match path.split('/').try_fold(&row, Value::get) {
            Some(value) => Ok(cell(value)),
            // Waits have a key only for the kinds that took time.
            None if path.starts_with("waits/") => Ok(String::new()),
            None => Err(io::Error::other(format!("a row has no {path}, which is a fault in callreel"))),
        });
        writeln!(out, "{}", cells.collect::<io::Result<Vec<_>>>()?.join(","))?;
    }
    Ok(())
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            // A spreadsheet takes a cell that starts like this for a formula, quoted or not.
            let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            format!("\"{guard}{}\"", Plain(text).to_string().replace('"', "\"\""))
        }
        Value::Array(items) if items.iter().all(Value::is_string) => {
            cell(&items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(";").into())
        }
        other => other.to_string(),
    }
}
