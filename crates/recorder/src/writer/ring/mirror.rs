//! Keeps a ring's file up to date, on a thread of its own so that a slow disk never holds up the writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use super::{Pieces, RingFile, size_of_all};
use crate::os::spawn_without_signals;
use crate::shared::Shared;
use crate::writer::output::{BATCH_BYTES, Batch};

enum Task {
    Append(Pieces),
    Replace(Pieces),
}

#[derive(Default)]
struct Progress {
    queued_bytes: AtomicU64,
    /// The file lacks packets, so that only the whole ring can bring it up to date.
    is_behind: AtomicBool,
}

pub struct Mirror {
    /// The names and notes that are new, and in no segment.
    pub batch: Batch,
    segments: Pieces,
    segment_bytes: u64,
    method_bytes: usize,
    /// How much may be appended before the old packets are dropped.
    room: u64,
    capacity: u64,
    progress: Arc<Progress>,
    tasks: Sender<Task>,
    thread: JoinHandle<RingFile>,
}

impl Mirror {
    pub fn start(shared: &Shared, mut file: RingFile, capacity: u64) -> Option<Self> {
        let (tasks, inbox) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let for_thread = progress.clone();
        let mut warn = Some(shared.options.on_loss);
        let work = move || {
            for task in inbox {
                let (written, pieces) = match &task {
                    Task::Append(pieces) => (file.append(pieces), pieces),
                    Task::Replace(pieces) => (file.replace(pieces), pieces),
                };
                if let (Err(error), Task::Replace(_)) = (&written, &task) {
                    let risk = "so the latest calls are lost if the program is killed";
                    warn.take().inspect(|warn| warn(&format!("the ring cannot be kept in its file ({error}), {risk}")));
                }
                for_thread.is_behind.fetch_or(written.is_err(), SeqCst);
                for_thread.queued_bytes.fetch_sub(size_of_all(pieces), SeqCst);
            }
            file
        };
        let thread = spawn_without_signals("callreel mirror", work).ok()?;

        Some(Self {
            batch: Default::default(),
            segments: Default::default(),
            segment_bytes: Default::default(),
            method_bytes: Default::default(),
            room: capacity,
            capacity,
            progress,
            tasks,
            thread,
        })
    }

    pub fn add_segment(&mut self, packets: Arc<[u8]>) {
        self.segment_bytes += packets.len() as u64;
        self.segments.push(packets);
    }

    /// Hands over what is new, if that is much or `is_due`. Returns true if it needs [`Mirror::replace`] instead.
    pub fn update(&mut self, shared: &Shared, is_due: bool) -> bool {
        if !is_due && self.segment_bytes < BATCH_BYTES {
            return false;
        }
        self.method_bytes = shared.probe_memory.copy_methods(self.method_bytes, &mut self.batch.names);
        let news: Pieces = [self.batch.take_packets()].into_iter().chain(self.segments.drain(..)).collect();
        self.segment_bytes = 0;
        match self.room.checked_sub(size_of_all(&news)).filter(|_| !self.progress.is_behind.load(SeqCst)) {
            Some(room) => {
                self.room = room;
                self.send(news, Task::Append);
                false
            }
            None => {
                self.progress.is_behind.store(true, SeqCst);
                is_due && self.progress.queued_bytes.load(SeqCst) == 0
            }
        }
    }

    /// `ring` is all that follows the prologue, with the open calls left open.
    pub fn replace(&mut self, ring: Pieces) {
        self.room = self.capacity.max(size_of_all(&ring));
        self.progress.is_behind.store(false, SeqCst);
        self.send(ring, Task::Replace);
    }

    fn send(&self, pieces: Pieces, task: fn(Pieces) -> Task) {
        self.progress.queued_bytes.fetch_add(size_of_all(&pieces), SeqCst);
        let _ = self.tasks.send(task(pieces));
    }

    /// Returns once it writes no more.
    pub fn finish(self) -> Option<RingFile> {
        drop(self.tasks);
        self.thread.join().ok()
    }
}
