//! Passes over a whole trace: one at a time, with their progress, and remembered for a while.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callreel_source::Progress;

/// Each pass uses every core and may use much memory, so two at once would gain nothing.
#[derive(Default)]
pub struct Work {
    turn: Mutex<()>,
    total: AtomicU64,
    done: AtomicU64,
}

impl Work {
    pub fn in_turn<T>(&self, pass: impl FnOnce() -> T) -> T {
        let _turn = lock(&self.turn);
        let result = pass();
        self.begin("", 0);
        result
    }

    /// How far the running pass is, from 0 to 1.
    pub fn share_done(&self) -> Option<f64> {
        let total = self.total.load(Relaxed);
        (total > 0).then(|| (self.done.load(Relaxed) as f64 / total as f64).min(1.0))
    }
}

impl Progress for Work {
    fn begin(&self, _: &'static str, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    fn advance(&self, units: u64) {
        self.done.fetch_add(units, Relaxed);
    }
}

/// Lets the browser and its requests go before this thread and those that it starts. Only on Linux is a priority a
/// thread's own.
pub fn give_way() {
    #[cfg(target_os = "linux")]
    // SAFETY: `nice` touches no memory. If it fails, the thread keeps its priority.
    unsafe {
        libc::nice(19);
    }
}

/// A request that panicked leaves nothing half done behind these locks.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The values that were last used, at most `N` of them.
pub struct Recent<K, V, const N: usize>(Mutex<VecDeque<(K, Arc<V>)>>);

impl<K, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, V, const N: usize> Recent<K, V, N> {
    fn get(&self, key: &K) -> Option<Arc<V>> {
        let mut entries = lock(&self.0);
        let position = entries.iter().position(|(other, _)| other == key)?;
        entries.make_contiguous()[..=position].rotate_right(1);
        Some(entries[0].1.clone())
    }

    pub fn get_or<E>(&self, key: &K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        // The oldest goes first, so that its memory serves the new one.
        lock(&self.0).truncate(N - 1);
        let value = Arc::new(make()?);
        lock(&self.0).push_front((key.clone(), value.clone()));
        Ok(value)
    }

    /// The same for a value that takes a pass. One that is known does not wait for its turn.
    pub fn get_or_pass<E>(&self, key: &K, work: &Work, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        self.get(key).map_or_else(|| work.in_turn(|| self.get_or(key, make)), Ok)
    }
}
