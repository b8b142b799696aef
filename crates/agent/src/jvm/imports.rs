//! Leads one library's calls of an imported function elsewhere, through its global offset table. For 64-bit ELF.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::with_exposed_provenance_mut as at;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

use libc::{Elf64_Phdr, Elf64_Sym, PROT_READ, PROT_WRITE};

// Tags in the dynamic section. Each table of relocations has one for its address and one for its size.
const STRINGS: usize = 5;
const SYMBOLS: usize = 6;
const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];

struct Library {
    base: usize,
    headers: &'static [Elf64_Phdr],
}

/// Says whether the library that is loaded at `base` imports the function, and now calls `replacement`.
///
/// # Safety
/// `replacement` has the function's signature, and both it and the library stay loaded.
pub unsafe fn redirect(base: usize, function: &CStr, replacement: *mut c_void) -> bool {
    unsafe extern "C" fn find(found: *mut libc::dl_phdr_info, _: usize, wanted: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library, and passes on our own pointer.
        unsafe {
            let found = &*found;
            let wanted = &mut *wanted.cast::<Library>();
            if found.dlpi_addr as usize == wanted.base {
                wanted.headers = slice::from_raw_parts(found.dlpi_phdr, found.dlpi_phnum.into());
            }
        }
        0
    }
    let mut library = Library { base, headers: &[] };
    // SAFETY: the callback takes the pointer for what it is. The rest is the caller's promise.
    unsafe {
        libc::dl_iterate_phdr(Some(find), (&raw mut library).cast());
        library.slot_of(function).is_some_and(|slot| library.overwrite(slot, replacement))
    }
}

impl Library {
    fn segment(&self, kind: u32) -> Option<std::ops::Range<usize>> {
        let header = self.headers.iter().find(|header| header.p_type == kind)?;
        let start = self.base + header.p_vaddr as usize;
        Some(start..start + header.p_memsz as usize)
    }

    fn slot_of(&self, function: &CStr) -> Option<usize> {
        let dynamic = self.segment(libc::PT_DYNAMIC)?;
        // SAFETY: the loader has mapped this segment, which is a list of tags and values.
        let tags = unsafe { slice::from_raw_parts(at::<[usize; 2]>(dynamic.start), dynamic.len() / 16) };
        let value =
            |tag| tags.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // glibc has added the base to these, and musl has not.
        let address = |tag| value(tag).map(|value| if value < self.base { self.base + value } else { value });
        let strings = address(STRINGS)?;
        let symbols = at::<Elf64_Sym>(address(SYMBOLS)?);
        // SAFETY: the loader has followed the same tables, from relocations to symbols to their terminated names.
        RELOCATIONS.into_iter().find_map(|(table, bytes)| unsafe {
            let relocations = slice::from_raw_parts(at::<[usize; 3]>(address(table)?), value(bytes)? / 24);
            let name = |symbol| CStr::from_ptr(at(strings + (*symbols.add(symbol)).st_name as usize));
            let [offset, ..] =
                relocations.iter().find(|[_, info, _]| info >> 32 != 0 && name(info >> 32) == function)?;
            Some(self.base + offset)
        })
    }

    /// # Safety
    /// `slot` is in this library's global offset table, and `function` can stand in for what it holds.
    unsafe fn overwrite(&self, slot: usize, function: *mut c_void) -> bool {
        // SAFETY: only the slot's page changes its protection, and other threads see the old address or the new.
        unsafe {
            let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = slot / page_bytes * page_bytes;
            let is_protected =
                self.segment(libc::PT_GNU_RELRO).is_some_and(|it| it.start <= slot && page + page_bytes <= it.end);
            if libc::mprotect(at(page), page_bytes, PROT_READ | PROT_WRITE) != 0 {
                return false;
            }
            AtomicPtr::from_ptr(at(slot)).store(function, Ordering::SeqCst);
            if is_protected {
                libc::mprotect(at(page), page_bytes, PROT_READ);
            }
        }
        true
    }
}
