//! Finds where Java code called the stub or the C function that a signal has interrupted, on x86-64.
//!
//! The C runtime's unwinder would follow bad pointers here, since its tables are wrong in some epilogues. This reads
//! only the thread's stack and generated code.

use std::ops::Range;
use std::ptr;

use crate::jvm::hotspot::CodeMap;

const WORD: u64 = 8;
/// Of C functions, between the interrupted one and Java code.
const MOST_FOREIGN_FRAMES: usize = 6;
const MOST_FOREIGN_WORDS: u64 = 2_048;
/// A function that aligns its frame to 64 bytes leaves a copy of its return address this far below the real one.
const MOST_ALIGNMENT_WORDS: u64 = 10;
/// The JDK's libraries of intrinsics are smaller than this.
const MOST_LIBRARY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

/// A thread that counts as running Java code, seen from its own signal handler.
pub struct Interrupted<'a> {
    code: &'a CodeMap,
    at: Registers,
    stack: Range<u64>,
}

impl<'a> Interrupted<'a> {
    /// # Safety
    /// The calling thread was interrupted at `at`, and its stack begins at `stack_base`.
    pub unsafe fn new(code: &'a CodeMap, at: Registers, stack_base: u64) -> Self {
        Self { code, at, stack: at.sp..stack_base }
    }

    /// `jvm_code` is the JVM's own library, whose functions all keep a frame pointer.
    pub fn java_caller(&self, jvm_code: &Range<u64>) -> Option<Registers> {
        let at = self.at;
        if !cfg!(target_arch = "x86_64") {
            None
        } else if jvm_code.contains(&at.pc) {
            self.by_frame_pointers()
        } else if !self.code.contains(at.pc) {
            self.by_call_into_library().or_else(|| self.by_frame_pointers())
        } else {
            // SAFETY: the thread is running that code, so it cannot be freed.
            match unsafe { self.code.blob_name(at.pc) }? {
                // These only jump, and make no frame.
                name if name.starts_with(b"vtable") => self.returning_by(at.sp),
                name if name.starts_with(b"StubRoutines") => self.by_frame_pointers(),
                _ => None,
            }
        }
    }

    fn by_frame_pointers(&self) -> Option<Registers> {
        let mut frame = self.at;
        for _ in 0..MOST_FOREIGN_FRAMES {
            let link = Some(frame.fp).filter(|fp| *fp >= frame.sp)?;
            frame = Registers { pc: self.word(link.checked_add(WORD)?)?, sp: link + 2 * WORD, fp: self.word(link)? };
            if self.code.contains(frame.pc) {
                return Some(frame);
            }
        }
        None
    }

    /// Looks for the return address of a call into a library that the thread is in, or has yet to return to. Only
    /// compiled code makes such calls, as for a vectorised sort, and its frames need no frame pointer.
    fn by_call_into_library(&self) -> Option<Registers> {
        let words = |first: u64, count: u64| (0..count).map(move |index| first + index * WORD);
        let is_under_way = |slot: &u64| {
            let target = self.word(*slot).and_then(|pc| self.target_of_call_before(pc));
            let deeper = words(self.at.sp, (slot - self.at.sp) / WORD).filter_map(|slot| self.word(slot));
            let is_near = |target: u64| deeper.chain([self.at.pc]).any(|pc| pc.abs_diff(target) < MOST_LIBRARY_BYTES);
            target.filter(|target| !self.code.contains(*target)).is_some_and(is_near)
        };
        let first = words(self.at.sp, MOST_FOREIGN_WORDS).find(is_under_way)?;
        self.returning_by(words(first, MOST_ALIGNMENT_WORDS).rfind(|slot| self.word(*slot) == self.word(first))?)
    }

    /// The JIT loads a far target into `r10`, and calls that.
    fn target_of_call_before(&self, pc: u64) -> Option<u64> {
        match self.code.bytes_before::<13>(pc)? {
            [0x49, 0xBA, target @ .., 0x41, 0xFF, 0xD2] => Some(u64::from_le_bytes(target)),
            [_, _, _, _, _, _, _, _, 0xE8, distance @ ..] => pc.checked_add_signed(i32::from_le_bytes(distance).into()),
            _ => None,
        }
    }

    fn returning_by(&self, slot: u64) -> Option<Registers> {
        Some(Registers { pc: self.word(slot)?, sp: slot + WORD, ..self.at }).filter(|it| self.code.contains(it.pc))
    }

    fn word(&self, address: u64) -> Option<u64> {
        let is_on_stack = address.is_multiple_of(WORD) && self.stack.contains(&address);
        // SAFETY: it is an aligned word in the used part of this thread's stack.
        is_on_stack.then(|| unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_volatile() })
    }
}
