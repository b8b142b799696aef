//! Saves a ring to the numbered files beside its recording.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use callreel_control::{NumberedFile, RecordOptions};
use callreel_recorder::raw::{Reserve, Snapshot, lock, spawn_without_signals};

use super::Outlet;
use crate::error::{Context, Result};
use crate::stderr::warn;

pub struct Saver {
    files: Arc<Files>,
    /// Triggers come from the writer, which must not wait for a disk. `None` tells the thread to end.
    queue: Option<Sender<Option<Snapshot>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Files {
    outlet: Arc<Outlet>,
    is_private: bool,
    /// Held while a file is written, so that they are numbered without gaps.
    last: Mutex<Last>,
    saved: Mutex<Vec<String>>,
    failures: Mutex<Vec<String>>,
    /// One for all files, or each would halve what is left.
    reserve: OnceLock<Reserve>,
}

#[derive(Default)]
struct Last {
    number: u32,
    is_for_trigger: bool,
}

impl Files {
    fn save(&self, snapshot: &Snapshot, is_for_trigger: bool) -> Result<String> {
        let saving = self.outlet.saving().ok_or("the output is no named file, so nothing can be saved beside it")?;
        let mut last = lock(&self.last);
        let replaces_own = snapshot.replaces_last && last.is_for_trigger;
        let number = last.number + u32::from(!replaces_own);
        let write = |file| {
            self.reserve
                .get_or_init(|| Reserve::of(&file))
                .check(&file, snapshot.size())
                .and_then(|()| snapshot.write_to(file))
        };
        let saved =
            saving.save(NumberedFile { number, replaces_own, is_private: self.is_private }, snapshot.size(), write);
        let name = saved.context("cannot save the ring")?;
        *last = Last { number, is_for_trigger };
        lock(&self.saved).extend((!replaces_own).then(|| name.clone()));
        Ok(name)
    }
}

impl Saver {
    pub fn new(outlet: Arc<Outlet>, options: &RecordOptions) -> io::Result<Self> {
        let has_triggers = !options.when.is_empty();
        if has_triggers && outlet.lacks_saving() {
            return Err(io::Error::other("triggers save files beside the output, so that must be a file with a name"));
        }
        let files = Arc::new(Files { outlet, is_private: options.holds_values(), ..Files::default() });
        let (sender, receiver) = mpsc::channel();
        let shared = files.clone();
        let save_all = move || {
            for failure in receiver.iter().map_while(|snapshot| snapshot).filter_map(|it| shared.save(&it, true).err())
            {
                warn(&failure);
                lock(&shared.failures).push(failure.to_string());
            }
        };
        let thread = has_triggers.then(|| spawn_without_signals("callreel saver", save_all)).transpose()?;
        Ok(Self { files, queue: has_triggers.then_some(sender), thread: thread.into() })
    }

    /// What the writer calls for a trigger.
    pub fn handle(&self) -> Box<dyn Fn(Snapshot) + Send + Sync> {
        let sender = self.queue.clone();
        Box::new(move |snapshot| drop(sender.as_ref().map(|sender| sender.send(Some(snapshot)))))
    }

    pub fn save(&self, snapshot: &Snapshot) -> Result<String> {
        self.files.save(snapshot, false)
    }

    pub fn saved(&self) -> Vec<String> {
        lock(&self.files.saved).clone()
    }

    pub fn failures(&self) -> Vec<String> {
        lock(&self.files.failures).clone()
    }

    /// Waits for the files of the triggers so far.
    pub fn finish(&self) {
        // Held to the end, so that a second caller waits too.
        let mut thread = lock(&self.thread);
        if let Some((sender, thread)) = self.queue.as_ref().zip(thread.take()) {
            let _ = (sender.send(None), thread.join());
        }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.finish();
    }
}
