//! Thread buffers and their pool. Events fill a buffer from the front and clock readings from the back.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use callreel_model::note::{Awaited, WaitKind};

use crate::attachment::Attachment;
use crate::os::{Zeroed, lock};

pub const EVENT_BYTES: u64 = 4;
pub const STAMP_BYTES: u64 = size_of::<Stamp>() as u64;
const _: () = assert!(STAMP_BYTES == 16);
/// The most that one stamped event writes. Every probe leaves at least this much.
pub const STAMPED_BYTES: u64 = EVENT_BYTES + 2 * STAMP_BYTES;

#[inline]
pub fn is_nearly_full(pos: u64, stamps_start: u64) -> bool {
    pos + 2 * STAMPED_BYTES > stamps_start
}

/// The low bits of an event. The first three are ART's actions.
pub const ENTER: u32 = 0;
pub const RETURN: u32 = 1;
pub const UNWIND: u32 = 2;
/// The call caught an exception, so the calls above it are over.
pub const CAUGHT: u32 = 3;
pub const ACTION_BITS: u32 = 3;

/// A reading of a clock. The events since the stamp before it are its window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stamp {
    pub reading: u64,
    /// The events in the buffer when it was taken, its own included.
    pub events: u32,
    pub kind: StampKind,
    pub tick: Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StampKind {
    /// The time of the window's last event.
    Event,
    /// A time after the window's last event.
    Mark,
    WaitBegin(WaitKind, Awaited),
    WaitEnd,
    /// The open wait was too short to be noted.
    WaitCancel,
    /// The thread's CPU time at the next stamp, in nanoseconds.
    Cpu,
    /// The runtime's id of the stack in which the next stamp's wait begins or ends.
    WaitStack,
    /// A time after the window's last event, at which the buffer's next attachment came.
    Attachment,
    /// The same for [`Attachment::Finish`], which has nothing to store.
    Finish,
}

impl StampKind {
    pub fn is_attachment(self) -> bool {
        matches!(self, Self::Attachment | Self::Finish)
    }

    /// Whether it only tells more of the next stamp.
    pub fn is_detail(self) -> bool {
        matches!(self, Self::Cpu | Self::WaitStack)
    }
}

/// Whether the ticker cut a window short. If so, any long pause most likely lay at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    No,
    Yes,
    /// And the window was long, and the thread could not find which method was running.
    Unexplained,
}

/// A thread starts small and moves up as it fills buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Small,
    Medium,
    Large,
}

impl Size {
    pub const fn bytes(self) -> usize {
        [1 << 10, 32 << 10, 256 << 10][self as usize]
    }
}

/// One thread appends to it while the writer reads what the thread has published through its slot.
pub struct Buffer {
    pub size: Size,
    /// The writer takes one for each stamp of that kind.
    pub attachments: Mutex<VecDeque<Attachment>>,
    memory: Memory,
}

type Cell = UnsafeCell<MaybeUninit<Stamp>>;

enum Memory {
    Heap(Box<[Cell]>),
    /// It goes back to the system when it is dropped. In the program's heap it would leave a hole that stays resident.
    Mapped(Zeroed<Cell>),
}

// SAFETY: the memory is reached only through raw addresses and the unsafe readers below, whose callers keep apart.
unsafe impl Sync for Buffer {}

impl Buffer {
    fn new(size: Size) -> Self {
        let cells = size.bytes() / size_of::<Cell>();
        // SAFETY: any bytes are a valid `MaybeUninit`.
        let memory = unsafe {
            let mapped = (size != Size::Small).then(|| Zeroed::new(cells).ok()).flatten();
            mapped.map_or_else(|| Memory::Heap(Box::new_uninit_slice(cells).assume_init()), Memory::Mapped)
        };
        Self { size, attachments: Mutex::default(), memory }
    }

    /// That of the next stamp that has one, which is of this kind.
    pub fn take_attachment(&self, kind: StampKind) -> Option<Attachment> {
        if kind == StampKind::Finish { Some(Attachment::Finish) } else { lock(&self.attachments).pop_front() }
    }

    fn cells(&self) -> &[Cell] {
        match &self.memory {
            Memory::Heap(cells) => cells,
            Memory::Mapped(cells) => cells,
        }
    }

    pub fn addresses(&self) -> Range<u64> {
        let start = UnsafeCell::raw_get(self.cells().as_ptr()).expose_provenance() as u64;
        start..start + self.size.bytes() as u64
    }

    /// # Safety
    /// The first `count` events are written, and the buffer is not recycled while the slice lives.
    pub unsafe fn events(&self, count: usize) -> &[u32] {
        assert!(count * EVENT_BYTES as usize <= self.size.bytes());
        // SAFETY: in bounds by the assertion; written and left alone by the caller's promise.
        unsafe { std::slice::from_raw_parts(self.cells().as_ptr().cast(), count) }
    }

    /// The first `count` stamps, newest first.
    ///
    /// # Safety
    /// They are written, and the buffer is not recycled while the slice lives.
    pub unsafe fn stamps(&self, count: usize) -> &[Stamp] {
        let stamps = &self.cells()[self.cells().len() - count..];
        // SAFETY: the cells have the layout of `Stamp`; written and left alone by the caller's promise.
        unsafe { std::slice::from_raw_parts(stamps.as_ptr().cast(), count) }
    }
}

/// Lends at most 40 MB of large buffers and 24 MB of medium ones. Small ones never run out, so no thread has to wait
/// for a buffer that an idle thread holds.
#[derive(Default)]
pub struct Pool {
    free: [Vec<Arc<Buffer>>; 3],
    made: [usize; 3],
}

impl Pool {
    const MOST: [usize; 3] = [usize::MAX, (24 << 20) / Size::Medium.bytes(), (40 << 20) / Size::Large.bytes()];

    pub fn take(&mut self, wanted: Size) -> Arc<Buffer> {
        for size in [Size::Large, Size::Medium].into_iter().filter(|size| size.bytes() <= wanted.bytes()) {
            if let Some(buffer) = self.free[size as usize].pop() {
                return buffer;
            }
            if self.made[size as usize] < Self::MOST[size as usize] {
                self.made[size as usize] += 1;
                return Arc::new(Buffer::new(size));
            }
        }
        Arc::new(Buffer::new(Size::Small))
    }

    /// Whether over half of the buffers of this size are lent.
    pub fn is_scarce(&self, size: Size) -> bool {
        size != Size::Small && self.made[size as usize] - self.free[size as usize].len() > Self::MOST[size as usize] / 2
    }

    pub fn give_back(&mut self, buffer: Arc<Buffer>) {
        if buffer.size != Size::Small {
            *lock(&buffer.attachments) = VecDeque::new();
            self.free[buffer.size as usize].push(buffer);
        }
    }
}
