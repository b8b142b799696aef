//! Parquet: one row for each call, with its names in it, so that the files of a fleet need no joins.

use std::io;
use std::sync::Arc;

use callreel_analysis::{CallRow, CallRows, Selection};
use callreel_model::{Clocks, Method};
use callreel_source::Progress;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde_json::{Value, json};

use crate::ExportError;
use crate::about::About;
use crate::error::Result;
use crate::export::{Out, User, Writer};

/// Raised when a column changes its meaning. Adding one does not raise it.
const LAYOUT_VERSION: &str = "1";
const GROUP_ROWS: usize = 1 << 19;
const CHUNK_ROWS: usize = 4096;

/// One trace's side of its rows.
struct Source<'a> {
    selection: &'a Selection,
    name: ByteArray,
    threads: Vec<ByteArray>,
    /// Class, name and signature.
    methods: Vec<[ByteArray; 3]>,
    interpolated: Vec<bool>,
}

impl Source<'_> {
    fn wall(&self, ns: u64) -> Option<u64> {
        (self.selection.clocks().has_wall() && self.selection.trace().facts().has_times).then_some(ns)
    }

    fn cpu(&self, ns: u64) -> Option<u64> {
        self.selection.clocks().has_cpu().then_some(ns)
    }

    fn start_ns(&self, row: &CallRow) -> u64 {
        row.entered.main_ns(self.selection.trace().facts().clocks)
    }

    fn end_ns(&self, row: &CallRow) -> u64 {
        row.entered.plus(row.inclusive).main_ns(self.selection.trace().facts().clocks)
    }

    fn started_unix_ns(&self) -> Option<u64> {
        self.selection.trace().notes().settings.as_ref().map(|settings| settings.started_unix_ns).filter(|ns| *ns > 0)
    }
}

enum Column {
    Text(for<'a> fn(&'a Source, &CallRow) -> &'a ByteArray),
    Number(fn(&Source, &CallRow) -> u64),
    NumberOrNull(fn(&Source, &CallRow) -> Option<u64>),
    Flag(fn(&Source, &CallRow) -> bool),
}

const COLUMNS: [(&str, Column); 22] = [
    ("trace", Column::Text(|source, _| &source.name)),
    ("trace_start_unix_ns", Column::NumberOrNull(|source, _| source.started_unix_ns())),
    ("sampled", Column::Flag(|source, _| source.selection.trace().facts().is_sampled())),
    ("complete", Column::Flag(|source, _| source.selection.trace().facts().is_complete())),
    ("thread_id", Column::Number(|source, row| source.selection.thread(row.thread).id.0.into())),
    ("thread", Column::Text(|source, row| &source.threads[row.thread.get()])),
    ("call_id", Column::Number(|_, row| row.id)),
    ("parent_id", Column::NumberOrNull(|_, row| row.parent_id)),
    ("depth", Column::Number(|_, row| row.depth.into())),
    ("class", Column::Text(|source, row| &source.methods[row.method.get()][0])),
    ("name", Column::Text(|source, row| &source.methods[row.method.get()][1])),
    ("signature", Column::Text(|source, row| &source.methods[row.method.get()][2])),
    ("start_ns", Column::Number(|source, row| source.start_ns(row))),
    ("end_ns", Column::Number(|source, row| source.end_ns(row))),
    ("wall_ns", Column::NumberOrNull(|source, row| source.wall(row.inclusive.wall_ns))),
    ("self_wall_ns", Column::NumberOrNull(|source, row| source.wall(row.exclusive.wall_ns))),
    ("cpu_ns", Column::NumberOrNull(|source, row| source.cpu(row.inclusive.cpu_ns))),
    ("self_cpu_ns", Column::NumberOrNull(|source, row| source.cpu(row.exclusive.cpu_ns))),
    ("unwind", Column::Flag(|_, row| row.unwind)),
    ("partial", Column::Flag(|_, row| row.partial)),
    ("reentrant", Column::Flag(|_, row| row.reentrant)),
    ("interpolated", Column::Flag(|source, row| source.interpolated[row.method.get()])),
];

pub(crate) struct Parquet<'a> {
    file: SerializedFileWriter<Out<'a>>,
}

impl<'a> Parquet<'a> {
    pub fn new(out: Out<'a>) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_write_batch_size(CHUNK_ROWS);
        let mut fields = Vec::new();
        for (name, column) in &COLUMNS {
            let (physical, repetition) = match column {
                Column::Text(_) => (Physical::BYTE_ARRAY, Repetition::REQUIRED),
                Column::Number(_) => (Physical::INT64, Repetition::REQUIRED),
                Column::NumberOrNull(_) => (Physical::INT64, Repetition::OPTIONAL),
                Column::Flag(_) => (Physical::BOOLEAN, Repetition::REQUIRED),
            };
            if physical == Physical::INT64 {
                properties = properties
                    .set_column_dictionary_enabled((*name).into(), false)
                    .set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED);
            }
            let logical = (physical == Physical::BYTE_ARRAY).then_some(LogicalType::String);
            let field = Type::primitive_type_builder(name, physical).with_repetition(repetition);
            fields.push(Arc::new(field.with_logical_type(logical).build()?));
        }
        let schema = Type::group_type_builder("calls").with_fields(fields).build()?;
        Ok(Self { file: SerializedFileWriter::new(out, schema.into(), properties.build().into())? })
    }

    fn write_group(&mut self, source: &Source, rows: &[CallRow]) -> Result {
        let mut group = self.file.next_row_group()?;
        for (_, column) in &COLUMNS {
            let mut writer = group.next_column()?.expect("the schema was made from the same list");
            match column {
                Column::Text(get) => write::<ByteArrayType>(writer.typed(), rows, |row| Some(get(source, row).clone())),
                Column::Number(get) => write::<Int64Type>(writer.typed(), rows, |row| Some(get(source, row) as i64)),
                Column::NumberOrNull(get) => {
                    write::<Int64Type>(writer.typed(), rows, |row| Some(get(source, row)? as i64))
                }
                Column::Flag(get) => write::<BoolType>(writer.typed(), rows, |row| Some(get(source, row))),
            }?;
            writer.close()?;
        }
        Ok(group.close().map(drop)?)
    }
}

fn write<T: DataType>(
    column: &mut ColumnWriterImpl<T>,
    rows: &[CallRow],
    get: impl Fn(&CallRow) -> Option<T::T>,
) -> Result {
    let (mut values, mut is_present) = (Vec::new(), Vec::new());
    for chunk in rows.chunks(CHUNK_ROWS) {
        values.clear();
        is_present.clear();
        for value in chunk.iter().map(&get) {
            is_present.push(i16::from(value.is_some()));
            values.extend(value);
        }
        let is_nullable = column.get_descriptor().max_def_level() > 0;
        column.write_batch(&values, is_nullable.then_some(&is_present), None)?;
    }
    Ok(())
}

impl Writer for Parquet<'_> {
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, _: &User) -> Result {
        let names = |method: &Method| [&method.class, &method.name, &method.signature].map(|name| name[..].into());
        let source = Source {
            selection,
            name: selection.trace().name().into(),
            threads: selection.trace().threads().iter().map(|thread| thread.name[..].into()).collect(),
            methods: selection.methods().iter().map(names).collect(),
            interpolated: selection.interpolated(),
        };
        let (mut walk, mut calls, mut rows) = (selection.walk(), CallRows::new(selection), Vec::new());
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            calls.take(&batch, &mut rows);
            progress.advance(batch.work);
            if rows.len() >= GROUP_ROWS {
                self.write_group(&source, &rows)?;
                rows.clear();
            }
        }
        if rows.is_empty() { Ok(()) } else { self.write_group(&source, &rows) }
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        let notes = about.caveats.iter().map(|caveat| json!({"kind": caveat.kind.name(), "message": caveat.message}));
        for (key, value) in [("layout", LAYOUT_VERSION.to_owned()), ("notes", Value::from_iter(notes).to_string())] {
            self.file.append_key_value_metadata(KeyValue::new(format!("callreel.{key}"), value));
        }
        if about.is_sampled {
            user.tell(
                "Rows whose column `sampled` is true are frames that samples saw, so do not count them as calls.",
            );
        }
        self.file.finish()?;
        Ok(io::Write::flush(self.file.inner_mut())?)
    }
}

impl From<ParquetError> for ExportError {
    fn from(error: ParquetError) -> Self {
        Self::Write(match error {
            ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            other => io::Error::other(other),
        })
    }
}
