//! The allocator. Running out of memory is an ordinary failure, with a message and exit status 2, in place of an abort.

use std::alloc::{GlobalAlloc, Layout, System};

const MESSAGE: &str =
    "callreel: out of memory; raise the limit, or read less with --thread, --focus, --from or --until\n";

struct ExitWhenFull;

#[global_allocator]
static ALLOCATOR: ExitWhenFull = ExitWhenFull;

/// Has each large table go back to the system when it is freed. By default glibc keeps those of up to 32 MB.
pub fn release_large_blocks() {
    // SAFETY: it only sets a parameter of the allocator, under the allocator's lock.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10) };
}

#[inline]
fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // SAFETY: the pointer and length are the message's, and neither call allocates or unwinds.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(crate::BAD_USAGE_OR_INPUT.into());
        }
    }
    memory
}

// SAFETY: every method passes its arguments to the system's allocator and returns its result, if it returns.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that `System` asks for.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(memory, layout, new_size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
