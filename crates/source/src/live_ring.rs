//! Copies the file of a ring that is still recording, since that rewrites it from time to time.

use std::fs::{File, TryLockError};

use callreel_art::read::{self, Found, Input};
use callreel_model::note::Note;

use crate::Problem;
use crate::store::Store;

/// The settings lie within this.
const PROLOGUE_BYTES: usize = 64 << 10;
const CHUNK_BYTES: u64 = 1 << 20;
const TRIES: usize = 10;

/// `None` for any other file.
pub(crate) fn steady_copy(file: &File, store: &Store) -> Result<Option<Store>, Problem> {
    // A recorder holds the lock. Ours must not outlast the test, or it would keep the next recorder out.
    if !matches!(file.try_lock_shared().map(|()| file.unlock()), Err(TryLockError::WouldBlock)) || !is_ring(store) {
        return Ok(None);
    }
    for _ in 0..TRIES {
        let original = Store::File { file: file.try_clone()?, size: file.metadata()?.len() };
        let mut copy = Store::default();
        for chunk in chunks(&original).map_while(|chunk| chunk) {
            copy.append(&chunk)?;
        }
        if copy.size() == original.size() && chunks(&original).eq(chunks(&copy)) {
            return Ok(Some(copy));
        }
    }
    Err(Problem::BusyRing)
}

fn is_ring(store: &Store) -> bool {
    let mut is_ring = false;
    // What follows the settings may be changing, and does not matter.
    let _ = read::metadata(&store.first_bytes(PROLOGUE_BYTES).unwrap_or_default(), None, &mut |found| {
        if let Found::Note(Note::Settings(settings)) = found {
            is_ring = settings.options.is_some_and(|options| options.split(',').any(|it| it.starts_with("ring=")));
        }
    });
    is_ring
}

/// `None` for one that cannot be read, as when the file has shrunk.
fn chunks(store: &Store) -> impl Iterator<Item = Option<Vec<u8>>> {
    (0..store.size()).step_by(CHUNK_BYTES as usize).map(|offset| {
        let mut chunk = vec![0; CHUNK_BYTES.min(store.size() - offset) as usize];
        store.read_at(offset, &mut chunk).ok().map(|()| chunk)
    })
}
