//! A file of version 3 while it is written. Its tables come first, so the records wait in a spool.

use std::io::{Cursor, Read, Write};
use std::sync::Arc;

use callreel_analysis::{Event, MethodTable, Selection};
use callreel_art::write::packets::Summary;
use callreel_art::write::records::{self, MAX_METHODS, RECORD_BYTES, ThreadIds};
use callreel_model::{Action, Clocks, MethodIndex, Times};

use crate::ExportError;
use crate::error::Result;
use crate::spool::Spool;

pub(super) struct Records {
    spool: Spool,
    ids: ThreadIds,
    threads: Vec<(u16, String)>,
    pub methods: MethodTable,
    /// The place there of each of the current selection's methods.
    positions: Vec<Option<MethodIndex>>,
    pub count: u64,
}

/// What a record says of an event.
pub(super) fn parts(event: &Event) -> (Action, MethodIndex, Times) {
    match event {
        Event::Enter(call) => (Action::Enter, call.method, call.entered),
        Event::Exit(call, exit) if exit.unwind => (Action::Unwind, call.method, exit.at),
        Event::Exit(call, exit) => (Action::Return, call.method, exit.at),
    }
}

impl Records {
    pub fn new() -> Result<Self> {
        Ok(Self {
            spool: Spool::new()?,
            ids: ThreadIds::default(),
            threads: Vec::new(),
            methods: MethodTable::default(),
            positions: Vec::new(),
            count: 0,
        })
    }

    pub fn begin_selection(&mut self, selection: &Selection) {
        self.positions = vec![None; selection.methods().len()];
    }

    /// `None` if no id is left.
    pub fn add_thread(&mut self, wanted_id: u32, name: &str) -> Option<u16> {
        let id = self.ids.take(wanted_id)?;
        self.threads.push((id, name.to_owned()));
        Some(id)
    }

    /// Times wrap after 71 minutes, as ART's do.
    #[inline]
    pub fn add(
        &mut self,
        selection: &Selection,
        clocks: Clocks,
        thread: u16,
        (action, method, at): (Action, MethodIndex, Times),
    ) -> Result {
        let position =
            *self.positions[method.get()].get_or_insert_with(|| self.methods.intern(selection.method(method)));
        let second_ns = at.main_ns(clocks);
        let first_ns = if clocks == Clocks::Dual { at.cpu_ns } else { second_ns };
        let record = records::record(thread, position.0, action, (first_ns / 1000) as u32, (second_ns / 1000) as u32);
        self.count += 1;
        self.spool.write(|out| out.write_all(&record))
    }

    /// The whole file, and its size.
    pub fn finish(mut self, summary: Summary, is_sampled: bool) -> Result<(Box<dyn Read + Send>, u64)> {
        if self.methods.all().len() > MAX_METHODS {
            return Err(ExportError::Limit("there are more methods than art3 has ids; use --focus or --hide".into()));
        } else if self.count == 0 {
            // dmtracedump refuses an empty table.
            self.threads.push((1, "(no threads)".into()));
            self.methods.intern(&Arc::default());
        }
        let mut header = Vec::new();
        let threads = self.threads.iter().map(|(id, name)| (*id, name.as_str()));
        let summary = Summary { events: self.count, ..summary };
        records::header(&mut header, &summary, is_sampled, threads, self.methods.all().iter().map(Arc::as_ref));
        let bytes = header.len() as u64 + self.count * RECORD_BYTES as u64;
        Ok((Box::new(Cursor::new(header).chain(self.spool.into_file()?)), bytes))
    }
}
