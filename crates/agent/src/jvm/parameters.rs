//! The names of a loaded class's parameters, in HotSpot 8 to 18.
//!
//! Reflection would load every parameter's type, and fail if one is absent. The class's file may be gone or newer. So
//! they are read from the JVM's own methods, as its debugger does.

use std::ptr::null_mut;

use callreel_rewrite::{LoadedParameters, METHOD_PARAMETERS, MethodParameters};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{HotSpot, Object, Redefiner};

const WORD_BYTES: u64 = size_of::<usize>() as u64;
/// Bits of `ConstMethod::_flags`.
const HAS_GENERIC_SIGNATURE: u16 = 0x0010;
const HAS_PARAMETERS: u16 = 0x0020;
const HAS_ANNOTATIONS_OF_FOUR_KINDS: u16 = 0x0780;

impl Redefiner {
    /// The class must be linked, and locked by its redefinition on this thread. `None` if they cannot be read.
    pub fn parameters<'h>(
        self,
        class: Object<'_>,
        hotspot: impl FnOnce() -> Option<&'h HotSpot>,
    ) -> Option<LoadedParameters> {
        let jvmti = self.jvmti;
        let mut count = 0;
        let mut length = 0;
        let mut bytes = null_mut();
        // SAFETY: on success the JVM has allocated an array of `length` bytes for us.
        let constants = unsafe {
            call!(jvmti, GetConstantPool, class.raw(), &mut count, &mut length, &mut bytes).ok()?;
            [(count as u16).to_be_bytes().to_vec(), jvmti.take_array(bytes, length)].concat()
        };
        if !constants.windows(METHOD_PARAMETERS.len()).any(|window| window == METHOD_PARAMETERS) {
            return Some(LoadedParameters::default());
        }
        let hotspot = hotspot()?;
        let mut ids = null_mut();
        // SAFETY: on success the JVM has allocated an array of `count` ids for us.
        let ids = unsafe {
            call!(jvmti, GetClassMethods, class.raw(), &mut count, &mut ids).ok()?;
            jvmti.take_array(ids, count)
        };
        let methods = ids.into_iter().map(|id| hotspot.parameters(id as u64)).collect::<Option<Vec<_>>>()?;
        Some(LoadedParameters { constants, methods: methods.into_iter().flatten().collect() })
    }
}

impl HotSpot {
    /// A method's constant part ends with its parameters, their number, its generic signature, and a pointer for each
    /// kind of annotation. Each is there only if its flag is set.
    fn parameters(&self, method_id: u64) -> Option<Option<MethodParameters>> {
        let method = self.read(method_id).map(u64::from_ne_bytes)?;
        let constant = self.field(method, "Method::_constMethod").map(u64::from_ne_bytes)?;
        let short = |field| self.field(constant, field).map(u16::from_ne_bytes);
        let flags = short("ConstMethod::_flags")?;
        if flags & HAS_PARAMETERS == 0 {
            return Some(None);
        }
        let size_words = self.field(constant, "ConstMethod::_constMethod_size").map(u32::from_ne_bytes)?;
        let words = size_words.checked_sub((flags & HAS_ANNOTATIONS_OF_FOUR_KINDS).count_ones())?;
        let end = constant.checked_add(u64::from(words) * WORD_BYTES)?;
        let count_address = end.checked_sub(if flags & HAS_GENERIC_SIGNATURE == 0 { 2 } else { 4 })?;
        let count = u8::try_from(self.read(count_address).map(u16::from_ne_bytes)?).ok()?;
        let parameter = |back: u8| {
            let [a, b, c, d] = self.read(count_address.checked_sub(4 * u64::from(back))?)?;
            Some([[a, b], [c, d]].map(u16::from_ne_bytes))
        };
        let parameters = (1..=count).rev().map(parameter).collect::<Option<_>>()?;
        let name = short("ConstMethod::_name_index")?;
        let descriptor = short("ConstMethod::_signature_index")?;
        Some(Some(MethodParameters { name, descriptor, parameters }))
    }
}
