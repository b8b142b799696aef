//! Android's version 3, thread after thread.

mod buffer;
mod records;

use std::io::{self, Write};

use callreel_analysis::units::count;
use callreel_analysis::{Event, Selection};
use callreel_art::write::packets::Summary;
use callreel_art::write::records::MAX_THREAD_ID;
use callreel_model::{Action, Clocks, Times};
use callreel_source::Progress;

pub use self::buffer::ArtBuffer;
use self::records::{Records, parts};
use crate::ExportError;
use crate::about::About;
use crate::error::Result;
use crate::summary::merge_summary;
use crate::writer::{Out, User, Writer};

const DMTRACEDUMP_DEPTH: u64 = 10_000;
const COMFORTABLE_EVENTS: u64 = 10_000_000;

pub(crate) struct Art3<'a> {
    out: Out<'a>,
    records: Records,
    summary: Option<Summary>,
    max_depth: u64,
    latest_us: u32,
    is_rounded: bool,
    has_partial_calls: bool,
}

/// One thread while it is written.
#[derive(Default)]
struct ThreadWriter {
    id: u16,
    /// What the file's times count from. It is a whole number of microseconds.
    origin: Times,
    depth: u64,
}

impl<'a> Art3<'a> {
    pub fn new(out: Out<'a>) -> Result<Self> {
        let records = Records::new()?;
        Ok(Self {
            out,
            records,
            summary: None,
            max_depth: 0,
            latest_us: 0,
            is_rounded: false,
            has_partial_calls: false,
        })
    }

    fn begin_thread(&mut self, wanted_id: u32, name: &str, origin: Times) -> Result<ThreadWriter> {
        let Some(id) = self.records.add_thread(wanted_id, name) else {
            let limit = count(MAX_THREAD_ID.into());
            return Err(ExportError::Limit(format!("art3 holds at most {limit} threads; choose some with --thread")));
        };
        let origin = Times { wall_ns: origin.wall_ns / 1000 * 1000, cpu_ns: origin.cpu_ns / 1000 * 1000 };
        Ok(ThreadWriter { id, origin, depth: 0 })
    }

    #[inline]
    fn check_time(&mut self, ns: u64) -> Result {
        let too_long =
            |_| ExportError::Limit("art3 holds at most 71 minutes; choose a part with --from and --until".into());
        let us = u32::try_from(ns / 1000).map_err(too_long)?;
        self.is_rounded |= !ns.is_multiple_of(1000);
        self.latest_us = self.latest_us.max(us);
        Ok(())
    }

    fn tell_of_limits(&self, about: &About, user: &User) {
        if self.is_rounded {
            user.tell("art3 holds whole microseconds, so times are rounded down and many short calls show as 0.");
        }
        if self.has_partial_calls || !about.caveats.is_empty() {
            user.tell("art3 has no room for warnings or for marks on partial calls; --to art5 keeps them.");
        }
        if about.is_sampled {
            user.tell("Most readers of art3 ignore its mark for a sampled trace, and will show frames as calls.");
        }
        if self.records.methods.all().iter().any(|method| !method.signature.starts_with('(')) {
            user.tell("art3 needs a signature for every method, so those that have none get ()V.");
        }
        if self.latest_us > i32::MAX as u32 {
            user.tell(
                "Android Studio shows times after 35 minutes as negative; choose a part with --from and --until.",
            );
        }
        if self.max_depth > DMTRACEDUMP_DEPTH {
            let depth = count(self.max_depth);
            let limit = count(DMTRACEDUMP_DEPTH);
            user.tell(format!("Stacks reach {depth} calls and dmtracedump stops at {limit}; --hide shortens them."));
        }
    }
}

impl Writer for Art3<'_> {
    fn needs(&self, first: Clocks) -> Option<Clocks> {
        Some(first)
    }

    fn add(&mut self, selection: &Selection, clocks: Clocks, progress: &dyn Progress, user: &User) -> Result {
        // Otherwise no part of a long trace would fit.
        let from_ns = selection.filters().from_ns.unwrap_or(0).max(selection.trace().facts().start_ns);
        let from_ns = if clocks.has_wall() { from_ns } else { 0 };
        merge_summary(&mut self.summary, selection, clocks, from_ns);
        if selection.has_counted_methods() {
            if let Some(summary) = &mut self.summary {
                summary.overflow = true;
            }
            user.tell(
                "art3 holds only the traced calls, so it is marked as incomplete: counted calls are missing, and their \
                 time is their callers'. Record with --mode trace for every call.",
            );
        }
        if from_ns > 0 {
            let origin = if Some(from_ns) == selection.filters().from_ns { "--from" } else { "the ring's start" };
            user.tell(format!("In art3, times count from {origin}."));
        }
        self.records.begin_selection(selection);
        let mut walk = selection.walk();
        let mut thread = None;
        let mut writer = ThreadWriter::default();
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            if thread.replace(batch.thread) != Some(batch.thread) {
                let (Event::Enter(first) | Event::Exit(first, _)) = batch.events[0];
                let thread = selection.thread(batch.thread);
                writer = self.begin_thread(thread.id.0, &thread.name, Times { wall_ns: from_ns, ..first.entered })?;
            }
            for event in batch.events {
                let (action, method, at) = parts(event);
                self.has_partial_calls |= matches!(event, Event::Exit(_, exit) if exit.partial);
                writer.depth = if action == Action::Enter { writer.depth + 1 } else { writer.depth - 1 };
                self.max_depth = self.max_depth.max(writer.depth);
                let at = at.since(writer.origin);
                self.check_time(at.main_ns(clocks))?;
                if clocks == Clocks::Dual {
                    self.check_time(at.cpu_ns)?;
                }
                self.records.add(selection, clocks, writer.id, (action, method, at))?;
            }
            if self.records.count > COMFORTABLE_EVENTS {
                user.too_big(COMFORTABLE_EVENTS, "events", "Android Studio", "");
            }
            progress.advance(batch.work);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        self.tell_of_limits(about, user);
        let summary = self.summary.take().unwrap_or_default();
        let elapsed_ns = summary.elapsed_ns.max(u64::from(self.latest_us) * 1000);
        let (mut file, _) = self.records.finish(Summary { elapsed_ns, ..summary }, about.is_sampled)?;
        io::copy(&mut file, &mut self.out)?;
        Ok(self.out.flush()?)
    }
}
