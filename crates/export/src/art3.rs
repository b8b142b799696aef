//! Android's version 3. Its tables come first, so the records wait in a spool until every trace has been read.

use std::io::Write;

use callreel_analysis::units::count;
use callreel_analysis::{Event, MethodTable, Selection};
use callreel_art::write::packets::Summary;
use callreel_art::write::records::{self, MAX_METHODS, MAX_THREAD_ID, ThreadIds};
use callreel_model::{Action, Clocks, Method, Times};
use callreel_source::Progress;

use crate::ExportError;
use crate::about::About;
use crate::error::Result;
use crate::export::{Out, User, Writer};
use crate::spool::Spool;
use crate::summary::merge_summary;

const DMTRACEDUMP_DEPTH: u64 = 10_000;
const COMFORTABLE_EVENTS: u64 = 10_000_000;

pub(crate) struct Art3<'a> {
    out: Out<'a>,
    records: Spool,
    summary: Option<Summary>,
    ids: ThreadIds,
    threads: Vec<(u16, String)>,
    methods: MethodTable,
    events: u64,
    max_depth: u64,
    latest_us: u32,
    is_rounded: bool,
    has_partial_calls: bool,
}

/// One thread while it is written.
#[derive(Default)]
struct Lane {
    id: u16,
    /// What the file's times count from. It is a whole number of microseconds.
    origin: Times,
    depth: u64,
}

impl<'a> Art3<'a> {
    pub fn new(out: Out<'a>) -> Result<Self> {
        let (summary, ids, threads, methods, events, max_depth, latest_us, is_rounded, has_partial_calls) =
            Default::default();
        let records = Spool::new()?;
        Ok(Self {
            out,
            records,
            summary,
            ids,
            threads,
            methods,
            events,
            max_depth,
            latest_us,
            is_rounded,
            has_partial_calls,
        })
    }

    fn begin_thread(&mut self, wanted_id: u32, name: &str, origin: Times) -> Result<Lane> {
        let Some(id) = self.ids.take(wanted_id) else {
            let limit = count(MAX_THREAD_ID.into());
            return Err(ExportError::Limit(format!("art3 holds at most {limit} threads; choose some with --thread")));
        };
        self.threads.push((id, name.to_owned()));
        let origin = Times { wall_ns: origin.wall_ns / 1000 * 1000, cpu_ns: origin.cpu_ns / 1000 * 1000 };
        Ok(Lane { id, origin, depth: 0 })
    }

    #[inline]
    fn microseconds(&mut self, ns: u64) -> Result<u32> {
        let too_long =
            |_| ExportError::Limit("art3 holds at most 71 minutes; choose a part with --from and --until".into());
        let us = u32::try_from(ns / 1000).map_err(too_long)?;
        self.is_rounded |= !ns.is_multiple_of(1000);
        self.latest_us = self.latest_us.max(us);
        Ok(us)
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
        if self.methods.all().iter().any(|method| !method.signature.starts_with('(')) {
            user.tell("art3 needs a signature for every method, so those that have none get ()V.");
        }
        if self.latest_us > i32::MAX as u32 {
            user.tell(
                "Android Studio shows times after 35 minutes as negative; choose a part with --from and --until.",
            );
        }
        if self.max_depth > DMTRACEDUMP_DEPTH {
            let (depth, limit) = (count(self.max_depth), count(DMTRACEDUMP_DEPTH));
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
            self.summary.iter_mut().for_each(|summary| summary.overflow = true);
            user.tell(
                "art3 holds only the traced calls, so it is marked as incomplete: counted calls are missing, and their \
                 time is their callers'. Record with --mode trace for every call.",
            );
        }
        if from_ns > 0 {
            let origin = if Some(from_ns) == selection.filters().from_ns { "--from" } else { "the ring's start" };
            user.tell(format!("In art3, times count from {origin}."));
        }
        let mut positions = vec![None; selection.methods().len()];
        let (mut walk, mut thread, mut lane) = (selection.walk(), None, Lane::default());
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            if thread.replace(batch.thread) != Some(batch.thread) {
                let (Event::Enter(first) | Event::Exit(first, _)) = batch.events[0];
                let thread = selection.thread(batch.thread);
                lane = self.begin_thread(thread.id.0, &thread.name, Times { wall_ns: from_ns, ..first.entered })?;
            }
            for event in batch.events {
                let (call, action, at) = match event {
                    Event::Enter(call) => (call, Action::Enter, call.entered),
                    Event::Exit(call, exit) => {
                        self.has_partial_calls |= exit.partial;
                        (call, if exit.unwind { Action::Unwind } else { Action::Return }, exit.at)
                    }
                };
                lane.depth = if action == Action::Enter { lane.depth + 1 } else { lane.depth - 1 };
                self.max_depth = self.max_depth.max(lane.depth);
                let intern = || self.methods.intern(selection.method(call.method));
                let method = *positions[call.method.get()].get_or_insert_with(intern);
                let at = at.since(lane.origin);
                let second_us = self.microseconds(at.main_ns(clocks))?;
                let first_us = if clocks == Clocks::Dual { self.microseconds(at.cpu_ns)? } else { second_us };
                self.records
                    .write(|out| out.write_all(&records::record(lane.id, method.0, action, first_us, second_us)))?;
            }
            self.events += batch.events.len() as u64;
            if self.events > COMFORTABLE_EVENTS {
                user.too_big(COMFORTABLE_EVENTS, "events", "Android Studio", "");
            }
            progress.advance(batch.work);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, about: &About, user: &User) -> Result {
        if self.methods.all().len() > MAX_METHODS {
            return Err(ExportError::Limit("there are more methods than art3 has ids; use --focus or --hide".into()));
        }
        self.tell_of_limits(about, user);
        if self.events == 0 {
            // dmtracedump refuses an empty table.
            self.threads.push((1, "(no threads)".into()));
            self.methods.intern(&Method::default());
        }
        let summary = self.summary.take().unwrap_or_default();
        let elapsed_ns = summary.elapsed_ns.max(u64::from(self.latest_us) * 1000);
        let summary = Summary { events: self.events, elapsed_ns, ..summary };
        let (mut header, threads) = (Vec::new(), self.threads.iter().map(|(id, name)| (*id, name.as_str())));
        records::header(&mut header, &summary, about.is_sampled, threads, self.methods.all().iter());
        self.out.write_all(&header)?;
        self.records.drain_into(&mut self.out)?;
        Ok(self.out.flush()?)
    }
}
