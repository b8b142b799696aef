//! A walk that also yields the times between events.

use std::collections::BTreeSet;

use callreel_model::{Clocks, MethodIndex, ThreadId, Times};
use callreel_source::{Progress, SourceError};

use crate::{Event, Restriction, Selection, Walk};

/// A thread may run counted methods for any time after its last event.
const ENDLESS: Times = Times { wall_ns: 1 << 62, cpu_ns: 1 << 62 };

pub(super) enum Piece<'a> {
    Thread(ThreadId),
    Event(&'a Event),
    Gap(Gap),
}

#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub thread: ThreadId,
    /// That of the innermost open call.
    pub method: Option<MethodIndex>,
    pub from: Times,
    pub until: Times,
}

impl Gap {
    pub fn length(&self) -> Times {
        self.until.since(self.from)
    }

    /// The moment at which the main clock of `clocks` has advanced by `ns`. The other is taken to pass evenly.
    pub fn after(&self, ns: u64, clocks: Clocks) -> Times {
        let length = self.length();
        let whole_ns = self.length().main_ns(clocks);
        if ns >= whole_ns {
            return self.until;
        }
        let part = |length_ns: u64| (u128::from(length_ns) * u128::from(ns) / u128::from(whole_ns)) as u64;
        self.from.plus(Times { wall_ns: part(length.wall_ns), cpu_ns: part(length.cpu_ns) })
    }

    pub fn at_wall(&self, wall_ns: u64) -> Times {
        self.after(wall_ns.saturating_sub(self.from.wall_ns), Clocks::Wall)
    }
}

/// Only the threads in `wanted` get gaps. Those of them that have no events come last.
pub(super) fn play<E: From<SourceError>>(
    selection: &Selection,
    restriction: Restriction,
    mut wanted: BTreeSet<ThreadId>,
    progress: &dyn Progress,
    mut each: impl FnMut(Piece) -> Result<(), E>,
) -> Result<(), E> {
    let start = Times { wall_ns: selection.filters().from_ns.unwrap_or(0), cpu_ns: 0 };
    let rest = |thread, from: Times| Piece::Gap(Gap { thread, method: None, from, until: from.plus(ENDLESS) });
    let mut walk = Walk::new(selection, restriction);
    let mut current = None;
    let mut open = Vec::new();
    // The current thread and the time of its latest event, if it is wanted.
    let mut latest = None;
    while let Some(batch) = walk.next_batch()? {
        if current.replace(batch.thread) != Some(batch.thread) {
            let thread = selection.thread(batch.thread).id;
            latest.map_or(Ok(()), |(thread, from)| each(rest(thread, from)))?;
            latest = wanted.remove(&thread).then_some((thread, start));
            each(Piece::Thread(thread))?;
        }
        for event in batch.events {
            if let Some((thread, from)) = latest {
                let method = open.last().copied();
                let until = match event {
                    Event::Enter(call) => {
                        open.push(call.method);
                        call.entered
                    }
                    Event::Exit(_, exit) => {
                        open.pop();
                        exit.at
                    }
                };
                latest = Some((thread, until));
                each(Piece::Gap(Gap { thread, method, from, until }))?;
            }
            each(Piece::Event(event))?;
        }
        progress.advance(batch.work);
    }
    latest.map_or(Ok(()), |(thread, from)| each(rest(thread, from)))?;
    for thread in wanted {
        each(Piece::Thread(thread))?;
        each(rest(thread, start))?;
    }
    Ok(())
}
