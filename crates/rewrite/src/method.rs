//! A method's entry in a class file (§4.6).

use crate::annotation::annotation_types;
use crate::bytes::Reader;
use crate::code::{Bytecode, CodeHeader, opcode};
use crate::error::{ClassError, Problem};
use crate::pool::{Attribute, Pool};
use callreel_model::utf8::{decode_modified_utf8, encode_modified_utf8};

pub(crate) const STATIC: u16 = 0x0008;
const SYNCHRONIZED: u16 = 0x0020;
const BRIDGE: u16 = 0x0040;

#[derive(Debug)]
pub struct MethodInfo<'a> {
    pub(crate) position: usize,
    flags: u16,
    pub(crate) name: &'a [u8],
    pub(crate) descriptor: &'a [u8],
    pub(crate) code: Option<Attribute<'a>>,
    annotations: Vec<&'a [u8]>,
}

impl<'a> MethodInfo<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>, pool: &Pool<'a>) -> Result<Self, ClassError> {
        let position = reader.position();
        let flags = reader.u16()?;
        let name = pool.utf8(reader)?;
        let descriptor = pool.utf8(reader)?;
        let mut method = Self { position, flags, name, descriptor, code: None, annotations: Vec::new() };
        for _ in 0..reader.u16()? {
            let position = reader.position();
            let attribute = pool.attribute(reader)?;
            match attribute.name {
                b"Code" if method.has_code() => return Err(Problem::Invalid("second Code attribute").at(position)),
                b"Code" => method.code = Some(attribute),
                b"RuntimeVisibleAnnotations" => method.annotations = annotation_types(attribute.body, pool),
                _ => {}
            }
        }
        Ok(method)
    }

    pub fn name(&self) -> String {
        decode_modified_utf8(self.name)
    }

    pub fn descriptor(&self) -> String {
        decode_modified_utf8(self.descriptor)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name.as_bytes()
    }

    pub fn is_bridge(&self) -> bool {
        self.flags & BRIDGE != 0
    }

    /// False for abstract and native methods.
    pub fn has_code(&self) -> bool {
        self.code.is_some()
    }

    /// Whether this is a bridge, or has code with no call, loop, lock or throw.
    pub fn is_trivial(&self) -> bool {
        let Some(Attribute { mut body, .. }) = self.code else { return false };
        let is_plain = |bytecode: Bytecode| {
            bytecode.instructions.iter().enumerate().all(|(index, instruction)| {
                !opcode::calls_locks_or_throws(instruction.opcode) && !bytecode.branches_back(index)
            })
        };
        self.flags & BRIDGE != 0
            || !self.is_synchronized() && CodeHeader::read(&mut body).and_then(Bytecode::decode).is_ok_and(is_plain)
    }

    /// Whether the method has the runtime-visible annotation with this descriptor, such as `Ljava/lang/Deprecated;`.
    pub fn has_annotation(&self, descriptor: &str) -> bool {
        !self.annotations.is_empty() && self.annotations.contains(&&*encode_modified_utf8(descriptor))
    }

    pub fn has_receiver(&self) -> bool {
        // Before version 51 the flags of a static initialiser are ignored.
        self.flags & STATIC == 0 && self.name != b"<clinit>"
    }

    pub(crate) fn is_synchronized(&self) -> bool {
        self.flags & SYNCHRONIZED != 0
    }

    pub(crate) fn is_constructor(&self) -> bool {
        self.name == b"<init>"
    }
}
