//! Saves a ring to the numbered files beside its recording.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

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
    /// Held while a file is written, so that they are numbered without gaps.
    last_number: Mutex<u32>,
    saved: Mutex<Vec<String>>,
    failures: Mutex<Vec<String>>,
}

impl Files {
    fn save(&self, snapshot: &Snapshot) -> Result<String> {
        let saving = self.outlet.saving().ok_or("the output is no named file, so nothing can be saved beside it")?;
        let mut last_number = lock(&self.last_number);
        let write = |file| Reserve::of(&file).check(&file, snapshot.size()).and_then(|()| snapshot.write_to(file));
        let saved = saving.save(*last_number + 1, snapshot.size(), write);
        let name = saved.context("cannot save the ring")?;
        *last_number += 1;
        lock(&self.saved).push(name.clone());
        Ok(name)
    }
}

impl Saver {
    pub fn new(outlet: Arc<Outlet>, has_triggers: bool) -> io::Result<Self> {
        if has_triggers && outlet.lacks_saving() {
            return Err(io::Error::other("triggers save files beside the output, so that must be a file with a name"));
        }
        let files = Arc::new(Files { outlet, ..Files::default() });
        let (sender, receiver) = mpsc::channel();
        let shared = files.clone();
        let save_all = move || {
            for failure in receiver.iter().map_while(|snapshot| snapshot).filter_map(|it| shared.save(&it).err()) {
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
        self.files.save(snapshot)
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
