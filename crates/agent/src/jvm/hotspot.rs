//! What JVMTI does not tell, read from HotSpot's own structures through the tables that it exports for debuggers.
//!
//! Those structures change and are freed while we look. So they are read through `/proc/self/mem`, where a bad address
//! is an error and not a crash.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;

use super::Jvmti;
use super::thread_states::{Activity, ThreadStates};

const WORD_BYTES: u64 = size_of::<usize>() as u64;
/// In a code heap's map, a segment that no block holds.
const FREE_SEGMENT: u8 = 0xFF;
const HIGHEST_TIER: u8 = 4;

pub struct HotSpot {
    memory: File,
    /// By `Type::field`, the offset of each field, or the address of a static one. By `Type`, its size.
    places: HashMap<String, u64>,
    pub(super) states: ThreadStates,
}

pub struct Compilation {
    pub tier: u32,
    pub is_osr: bool,
}

/// The JVM's library, and the address of its table of functions, which lies behind its code.
fn library(jvmti: Jvmti) -> Option<(libc::Dl_info, u64)> {
    // SAFETY: zeroes are a valid `Dl_info`, and the JVM outlives us.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let functions = *jvmti.vm;
        (libc::dladdr(functions.cast(), &mut found) != 0).then_some((found, functions.addr() as u64))
    }
}

pub(super) fn library_code(jvmti: Jvmti) -> Option<Range<u64>> {
    library(jvmti).map(|(library, functions)| library.dli_fbase.addr() as u64..functions)
}

/// Something that the JVM's library exports, however that library was loaded.
pub(super) fn symbol(jvmti: Jvmti, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the texts are terminated, and the library stays loaded after our extra reference is closed.
    unsafe {
        let library = NonNull::new(libc::dlopen(library(jvmti)?.0.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        let symbol = libc::dlsym(library.as_ptr(), name.as_ptr());
        libc::dlclose(library.as_ptr());
        NonNull::new(symbol)
    }
}

impl HotSpot {
    /// `None` for another kind of JVM, or without `/proc`.
    pub fn open(jvmti: Jvmti) -> Option<Self> {
        // SAFETY: each symbol that is asked for is a constant of 64 bits.
        let constant = |name| symbol(jvmti, name).map(|found| unsafe { found.cast::<u64>().read() } as usize);
        let entries = |table, stride| {
            let first = constant(table)?;
            let stride = constant(stride)?;
            Some((first..).step_by(stride.max(1)).map(std::ptr::with_exposed_provenance::<u8>))
        };
        // SAFETY: an entry has a pointer to a terminated text at this offset, or null in the table's last entry.
        let text = |entry: *const u8, offset| unsafe {
            NonNull::new(entry.add(offset).cast::<*mut c_char>().read())
                .map(|text| CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned())
        };
        // SAFETY: an entry has a number or an address of 64 bits at this offset.
        let number = |entry: *const u8, offset| unsafe { entry.add(offset).cast::<u64>().read() };

        let [of_type, of_field, of_offset, of_address, of_name, of_size] = [
            constant(c"gHotSpotVMStructEntryTypeNameOffset")?,
            constant(c"gHotSpotVMStructEntryFieldNameOffset")?,
            constant(c"gHotSpotVMStructEntryOffsetOffset")?,
            constant(c"gHotSpotVMStructEntryAddressOffset")?,
            constant(c"gHotSpotVMTypeEntryTypeNameOffset")?,
            constant(c"gHotSpotVMTypeEntrySizeOffset")?,
        ];
        let fields = entries(c"gHotSpotVMStructs", c"gHotSpotVMStructEntryArrayStride")?.map_while(|entry| {
            // One of the two is zero.
            let place = number(entry, of_offset).max(number(entry, of_address));
            Some((format!("{}::{}", text(entry, of_type)?, text(entry, of_field)?), place))
        });
        let of_constant = constant(c"gHotSpotVMIntConstantEntryNameOffset")?;
        let of_value = constant(c"gHotSpotVMIntConstantEntryValueOffset")?;
        // SAFETY: an entry of the table of constants has a number of 32 bits at this offset.
        let value = |entry: *const u8| unsafe { entry.add(of_value).cast::<i32>().read() };
        let constants = entries(c"gHotSpotVMIntConstants", c"gHotSpotVMIntConstantEntryArrayStride")?
            .map_while(|entry| Some((text(entry, of_constant)?, value(entry))));
        let states = ThreadStates::of(constants);
        let types = entries(c"gHotSpotVMTypes", c"gHotSpotVMTypeEntryArrayStride")?
            .map_while(|entry| Some((text(entry, of_name)?, number(entry, of_size))));
        Some(Self { memory: File::open("/proc/self/mem").ok()?, places: fields.chain(types).collect(), states })
    }

    /// `thread` is the address in `Thread.eetop`. The answer holds only if that is still the same afterwards.
    pub(super) fn system_id(&self, thread: u64) -> Option<i32> {
        let system_thread = self.word(thread, "JavaThread::_osthread").or(self.word(thread, "Thread::_osthread"))?;
        self.field(system_thread, "OSThread::_thread_id").map(i32::from_ne_bytes).filter(|id| *id > 0)
    }

    pub(super) fn activity(&self, thread: u64) -> Option<Activity> {
        self.states.activity(self.field(thread, "JavaThread::_thread_state").map(i32::from_ne_bytes)?)
    }

    /// The first bytes of an `-XX:` flag whose value is text, if it has one. `name` ends in a zero.
    pub fn text_flag<const NAME: usize, const VALUE: usize>(&self, name: &[u8; NAME]) -> Option<[u8; VALUE]> {
        let first = self.word(0, "JVMFlag::flags")?;
        let size = self.offset_of("JVMFlag")?;
        let mut flags = (0..self.word(0, "JVMFlag::numFlags")?).map(|index| first + index * size);
        let flag = flags.find(|flag| self.word(*flag, "JVMFlag::_name").and_then(|at| self.read(at)) == Some(*name))?;
        self.read(self.read(self.word(flag, "JVMFlag::_addr")?).map(u64::from_ne_bytes)?)
    }

    /// Where the interpreter, the stubs and all compiled code lie.
    pub fn code_cache(&self) -> Option<Range<u64>> {
        let heaps = self.code_heaps()?.into_iter().map(|heap| self.reserved(heap, "CodeHeap::_memory"));
        heaps.reduce(|one, other| one.zip(other).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)))?
    }

    /// Of the compiled method that holds this address, which must stay loaded meanwhile.
    pub fn compilation(&self, address: u64) -> Option<Compilation> {
        let method = self.code_map()?.blob(address, |byte| self.read(byte).map(u8::from_ne_bytes))?;
        let name: [u8; 7] = self.read(self.word(method, "CodeBlob::_name")?)?;
        // The field has shrunk from four bytes to one over the releases, and the low byte comes first.
        let [tier] = self.field(method, "nmethod::_comp_level")?;
        let entry_bytecode = self.field(method, "nmethod::_entry_bci").map(i32::from_ne_bytes)?;
        (matches!(&name, b"nmethod" | b"native ") && tier <= HIGHEST_TIER && cfg!(target_endian = "little"))
            .then_some(Compilation { tier: tier.into(), is_osr: entry_bytecode >= 0 })
    }

    pub(super) fn code_map(&self) -> Option<CodeMap> {
        let heap = |heap| {
            let segment_shift = self.field(heap, "CodeHeap::_log2_segment_size").map(u32::from_ne_bytes)?;
            let range = self.reserved(heap, "CodeHeap::_memory")?;
            let map = self.reserved(heap, "CodeHeap::_segmap")?;
            let committed_end = heap + self.offset_of("CodeHeap::_memory")? + self.offset_of("VirtualSpace::_high")?;
            Some(CodeHeap { range, committed_end, map: map.start, segment_shift })
        };
        let heaps = self.code_heaps()?.into_iter().map(heap).collect::<Option<_>>()?;
        Some(CodeMap { heaps, header_bytes: self.offset_of("HeapBlock")?, to_name: self.offset_of("CodeBlob::_name")? })
    }

    /// Of a field, or the size of a type.
    pub(super) fn offset_of(&self, name: &str) -> Option<u64> {
        self.places.get(name).copied()
    }

    fn code_heaps(&self) -> Option<Vec<u64>> {
        // JDK 8 has just one.
        if let Some(heap) = self.word(0, "CodeCache::_heap") {
            return Some(vec![heap]);
        }
        let list = self.word(0, "CodeCache::_heaps")?;
        let length = self.field(list, "GrowableArrayBase::_len").or(self.field(list, "GenericGrowableArray::_len"))?;
        let items = self.word(list, "GrowableArray<int>::_data")?;
        let addresses = (0..u32::from_ne_bytes(length).min(16)).map(|index| items + u64::from(index) * WORD_BYTES);
        addresses.map(|address| self.read(address).map(u64::from_ne_bytes)).collect()
    }

    fn reserved(&self, heap: u64, space: &str) -> Option<Range<u64>> {
        let space = heap.checked_add(*self.places.get(space)?)?;
        Some(self.word(space, "VirtualSpace::_low_boundary")?..self.word(space, "VirtualSpace::_high_boundary")?)
    }

    fn word(&self, object: u64, field: &str) -> Option<u64> {
        self.field(object, field).map(u64::from_ne_bytes)
    }

    /// A static field's object is 0.
    pub(super) fn field<const N: usize>(&self, object: u64, field: &str) -> Option<[u8; N]> {
        self.read(object.checked_add(*self.places.get(field)?)?)
    }

    pub(super) fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }
}

/// Where the JVM's generated code lies, which never changes. A signal handler may use it.
pub(super) struct CodeMap {
    heaps: Vec<CodeHeap>,
    header_bytes: u64,
    to_name: u64,
}

struct CodeHeap {
    range: Range<u64>,
    /// Where the JVM notes how much of the range has memory, which only grows.
    committed_end: u64,
    /// It has a byte for each segment, which says how far to go back towards the start of its block.
    map: u64,
    segment_shift: u32,
}

impl CodeMap {
    pub fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.range.contains(&address))
    }

    /// Any address may be given.
    pub fn bytes_before<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let start = address.checked_sub(N as u64)?;
        let heap = self.heaps.iter().find(|heap| heap.range.contains(&start))?;
        // SAFETY: the JVM never frees a heap's description, nor takes memory back from the heap.
        unsafe {
            let end = std::ptr::with_exposed_provenance::<u64>(heap.committed_end as usize).read_volatile();
            (address <= end).then(|| std::ptr::with_exposed_provenance::<[u8; N]>(start as usize).read_volatile())
        }
    }

    fn blob(&self, address: u64, read: impl Fn(u64) -> Option<u8>) -> Option<u64> {
        let heap = self.heaps.iter().find(|heap| heap.range.contains(&address))?;
        let mut segment = (address - heap.range.start).checked_shr(heap.segment_shift)?;
        loop {
            match read(heap.map.checked_add(segment)?)? {
                0 => return Some(heap.range.start + (segment << heap.segment_shift) + self.header_bytes),
                FREE_SEGMENT => return None,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
    }

    /// Such as `nmethod` or `vtable chunks`.
    ///
    /// # Safety
    /// The calling thread is running the code at `address`.
    pub unsafe fn blob_name(&self, address: u64) -> Option<&[u8]> {
        // SAFETY: that code's block is alive, so its part of the map and its header are there. Its name is a terminated
        // text that lasts as long as it does.
        unsafe {
            let blob = self
                .blob(address, |byte| Some(std::ptr::with_exposed_provenance::<u8>(byte as usize).read_volatile()))?;
            let name = std::ptr::with_exposed_provenance::<*const c_char>((blob + self.to_name) as usize).read();
            (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes())
        }
    }
}
