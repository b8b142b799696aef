//! Parquet: one row for each call or method, with its names in it, so that the files of a fleet need no joins.

mod calls;
mod methods;

use std::io;
use std::sync::Arc;

use callreel_analysis::{CallRows, Selection};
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

use crate::about::About;
use crate::error::Result;
use crate::writer::{Out, User, Writer};
use crate::{ExportError, Options};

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
        (self.selection.clocks().has_cpu() && !self.selection.only_counts()).then_some(ns)
    }

    fn started_unix_ns(&self) -> Option<u64> {
        self.selection.trace().notes().settings.as_ref().map(|settings| settings.started_unix_ns).filter(|ns| *ns > 0)
    }
}

enum Column<R> {
    Text(for<'a> fn(&'a Source, &R) -> &'a ByteArray),
    Number(fn(&Source, &R) -> u64),
    NumberOrNull(fn(&Source, &R) -> Option<u64>),
    Flag(fn(&Source, &R) -> bool),
}

type Columns<R> = [(&'static str, Column<R>)];

pub(crate) struct Parquet<'a> {
    file: SerializedFileWriter<Out<'a>>,
    summed: bool,
}

impl<'a> Parquet<'a> {
    pub fn new(out: Out<'a>, Options { summed, .. }: Options) -> Result<Self> {
        let file = match summed {
            true => Self::create(out, "methods", &methods::COLUMNS)?,
            false => Self::create(out, "calls", &calls::COLUMNS)?,
        };
        Ok(Self { file, summed })
    }

    fn create<R>(out: Out<'a>, table: &str, columns: &Columns<R>) -> Result<SerializedFileWriter<Out<'a>>> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_write_batch_size(CHUNK_ROWS);
        let mut fields = Vec::new();
        for (name, column) in columns {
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
        let schema = Type::group_type_builder(table).with_fields(fields).build()?;
        Ok(SerializedFileWriter::new(out, schema.into(), properties.build().into())?)
    }

    fn write_group<R>(&mut self, columns: &Columns<R>, source: &Source, rows: &[R]) -> Result {
        if rows.is_empty() {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (_, column) in columns {
            let mut writer = group.next_column()?.expect("the schema was made from the same list");
            match column {
                Column::Text(get) => {
                    write::<ByteArrayType, R>(writer.typed(), rows, |row| Some(get(source, row).clone()))
                }
                Column::Number(get) => write::<Int64Type, R>(writer.typed(), rows, |row| Some(get(source, row) as i64)),
                Column::NumberOrNull(get) => {
                    write::<Int64Type, R>(writer.typed(), rows, |row| Some(get(source, row)? as i64))
                }
                Column::Flag(get) => write::<BoolType, R>(writer.typed(), rows, |row| Some(get(source, row))),
            }?;
            writer.close()?;
        }
        Ok(group.close().map(drop)?)
    }
}

fn write<T: DataType, R>(column: &mut ColumnWriterImpl<T>, rows: &[R], get: impl Fn(&R) -> Option<T::T>) -> Result {
    let mut values = Vec::new();
    let mut is_present = Vec::new();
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
    fn add(&mut self, selection: &Selection, _: Clocks, progress: &dyn Progress, user: &User) -> Result {
        let names = |method: &Arc<Method>| [&method.class, &method.name, &method.signature].map(|name| name[..].into());
        let source = Source {
            selection,
            name: selection.trace().name().into(),
            threads: selection.trace().threads().iter().map(|thread| thread.name[..].into()).collect(),
            methods: selection.methods().iter().map(names).collect(),
            interpolated: selection.interpolated(),
        };
        if self.summed {
            return self.write_group(&methods::COLUMNS, &source, &methods::rows(selection, progress)?);
        }
        if selection.has_counted_methods() {
            user.tell(
                "The rows are the traced calls, so they lack most calls and time of the methods whose column `counted` \
                 is true. --summed gives each method's totals.",
            );
        }
        let mut walk = selection.walk();
        let mut calls = CallRows::new(selection);
        let mut rows = Vec::new();
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            calls.take(&batch, &mut rows);
            progress.advance(batch.work);
            if rows.len() >= GROUP_ROWS {
                self.write_group(&calls::COLUMNS, &source, &rows)?;
                rows.clear();
            }
        }
        self.write_group(&calls::COLUMNS, &source, &rows)
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        let notes = about.caveats.iter().map(|caveat| json!({"kind": caveat.kind.name(), "message": caveat.message}));
        for (key, value) in [("layout", LAYOUT_VERSION.to_owned()), ("notes", Value::from_iter(notes).to_string())] {
            self.file.append_key_value_metadata(KeyValue::new(format!("callreel.{key}"), value));
        }
        if about.is_sampled && !self.summed {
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
