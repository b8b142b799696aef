//! The outline of a class file (§4.1).

use callreel_model::utf8::decode_modified_utf8;

use crate::bytes::Reader;
use crate::code::{Bytecode, CodeHeader, opcode};
use crate::error::ClassError;
use crate::method::{MethodInfo, STATIC};
use crate::pool::Pool;

const INTERFACE_OR_ABSTRACT: u16 = 0x0200 | 0x0400;

/// A class file whose outline has been read. The code of a method is decoded only when it is asked for.
#[derive(Debug)]
pub struct Class<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) pool: Pool<'a>,
    flags: u16,
    pub(crate) this_class: u16,
    pub(crate) name: &'a [u8],
    /// Empty for `Object` and for a module.
    super_name: &'a [u8],
    source_file: Option<&'a [u8]>,
    /// By name and descriptor.
    pub(crate) instance_fields: Vec<(&'a [u8], &'a [u8])>,
    methods: Vec<MethodInfo<'a>>,
}

impl<'a> Class<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ClassError> {
        let mut reader = Reader::new(bytes);
        let pool = Pool::read(&mut reader)?;
        let flags = reader.u16()?;
        let this_class = { reader }.u16()?;
        let name = pool.class_name(&mut reader)?;
        let super_name = pool.class_name(&mut reader.section(2)?).unwrap_or_default();
        let interfaces = reader.u16()?;
        reader.take(2 * usize::from(interfaces))?;
        let mut instance_fields = Vec::new();
        for _ in 0..reader.u16()? {
            let flags = reader.u16()?;
            let field = (pool.utf8(&mut reader)?, pool.utf8(&mut reader)?);
            instance_fields.extend((flags & STATIC == 0).then_some(field));
            for _ in 0..reader.u16()? {
                pool.attribute(&mut reader)?;
            }
        }
        let methods = (0..reader.u16()?).map(|_| MethodInfo::read(&mut reader, &pool)).collect::<Result<_, _>>()?;
        let mut source_file = None;
        for _ in 0..reader.u16()? {
            let mut attribute = pool.attribute(&mut reader)?;
            if attribute.name == b"SourceFile" {
                source_file = Some(pool.utf8(&mut attribute.body)?);
            }
        }
        reader.expect_end()?;
        Ok(Self { bytes, pool, flags, this_class, name, super_name, source_file, instance_fields, methods })
    }

    /// The name in internal form, such as `java/util/Map$Entry`.
    pub fn name(&self) -> String {
        decode_modified_utf8(self.name)
    }

    pub fn super_name(&self) -> String {
        decode_modified_utf8(self.super_name)
    }

    /// The classes in its constant pool whose names, in internal form, start like this.
    pub fn classes_named(&self, name_start: &str) -> Vec<String> {
        self.pool
            .class_names()
            .filter(|name| name.starts_with(name_start.as_bytes()))
            .map(decode_modified_utf8)
            .collect()
    }

    /// Whether any name, descriptor or string among its constants holds this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.bytes[..self.pool.end].windows(text.len()).any(|window| window == text.as_bytes())
    }

    /// Whether no object can be of exactly this class.
    pub fn is_abstract(&self) -> bool {
        self.flags & INTERFACE_OR_ABSTRACT != 0
    }

    pub fn source_file(&self) -> Option<String> {
        self.source_file.map(decode_modified_utf8)
    }

    /// In the order of the file.
    pub fn methods(&self) -> &[MethodInfo<'a>] {
        &self.methods
    }

    /// Whether any of its code calls a static method of one of these classes, which are in internal form. The
    /// constant pool does not tell: a JVM keeps the constants of a class's earlier versions.
    pub fn calls_into(&self, classes: &[&str]) -> bool {
        let is_such_call = |bytecode: &Bytecode<'_>, index: usize| {
            let owner = || bytecode.operands(index).and_then(|mut operands| self.pool.member_owner(&mut operands));
            bytecode.instructions[index].opcode == opcode::INVOKESTATIC
                && owner().is_ok_and(|owner| classes.iter().any(|class| class.as_bytes() == owner))
        };
        let bodies = self.methods.iter().filter_map(|method| Some(method.code?.body));
        let mut codes = bodies.filter_map(|mut body| CodeHeader::read(&mut body).and_then(Bytecode::decode).ok());
        self.pool.class_names().any(|name| classes.iter().any(|class| class.as_bytes() == name))
            && codes.any(|code| (0..code.instructions.len()).any(|index| is_such_call(&code, index)))
    }

    /// The class file, public if it was not and the other way round. No JVM accepts that as a redefinition.
    pub fn with_other_access(&self) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        bytes[self.pool.end + 1] ^= 1;
        bytes
    }
}
