//! The constant pool (§4.4) as it stands in the file.

use crate::bytes::{Put, Reader};
use crate::error::{ClassError, Problem};
use callreel_model::Method;
use callreel_model::utf8::decode_modified_utf8;
use callreel_model::utf8::encode_modified_utf8;

pub mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD_REF: u8 = 9;
    pub const METHOD_REF: u8 = 10;
    pub const INTERFACE_METHOD_REF: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

const MAGIC: u32 = 0xcafe_babe;
/// Where `constant_pool_count` is in every class file.
pub const COUNT_POSITION: usize = 8;
/// Stands for index 0 and the second half of a long or double. The magic number is there, which is no tag.
const NO_CONSTANT: usize = 0;

#[derive(Debug)]
pub struct Pool<'a> {
    file: &'a [u8],
    positions: Vec<usize>,
    pub major_version: u16,
    pub end: usize,
}

/// An attribute (§4.7) of a class, field, method or `Code` attribute.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub name: &'a [u8],
    pub name_index: u16,
    pub body: Reader<'a>,
}

impl<'a> Pool<'a> {
    /// Reads a class file from its first byte to the end of its constants.
    pub fn read(reader: &mut Reader<'a>) -> Result<Self, ClassError> {
        use tag::*;
        let file = reader.rest();
        if reader.u32()? != MAGIC {
            return Err(Problem::Magic.at(0));
        }
        let _minor_version = reader.u16()?;
        let major_version = reader.u16()?;
        let count = usize::from(reader.u16()?);
        let mut positions = Vec::with_capacity(count);
        positions.push(NO_CONSTANT);
        while positions.len() < count {
            let position = reader.position();
            positions.push(position);
            let length = match reader.u8()? {
                UTF8 => reader.u16()?.into(),
                CLASS | STRING | METHOD_TYPE | MODULE | PACKAGE => 2,
                METHOD_HANDLE => 3,
                INTEGER | FLOAT | FIELD_REF..=NAME_AND_TYPE | DYNAMIC | INVOKE_DYNAMIC => 4,
                LONG | DOUBLE => {
                    positions.push(NO_CONSTANT);
                    8
                }
                other => return Err(Problem::Unknown("constant tag", other).at(position)),
            };
            reader.take(length)?;
        }
        if positions.len() != count {
            return Err(Problem::Invalid("constant count").at(COUNT_POSITION));
        }
        Ok(Self { file, positions, major_version, end: reader.position() })
    }

    /// The first unused index.
    pub fn count(&self) -> u16 {
        self.positions.len() as u16
    }

    /// Reads an index, and returns the text there. The other look-ups take their index the same way.
    pub fn utf8(&self, reader: &mut Reader) -> Result<&'a [u8], ClassError> {
        let mut constant = self.follow(reader, &[tag::UTF8], "a string")?;
        let length = constant.u16()?;
        constant.take(length.into())
    }

    pub fn class_name(&self, reader: &mut Reader) -> Result<&'a [u8], ClassError> {
        self.utf8(&mut self.follow(reader, &[tag::CLASS], "a class")?)
    }

    pub fn class_names(&self) -> impl Iterator<Item = &'a [u8]> {
        let classes = self.positions.iter().filter(|&&position| self.file[position] == tag::CLASS);
        classes.filter_map(|position| self.utf8(&mut Reader::new(&self.file[position + 1..])).ok())
    }

    /// The name and descriptor of a field, method or call site.
    pub fn member(&self, reader: &mut Reader) -> Result<(&'a [u8], &'a [u8]), ClassError> {
        let tags = [tag::FIELD_REF, tag::METHOD_REF, tag::INTERFACE_METHOD_REF, tag::INVOKE_DYNAMIC];
        let mut member = self.follow(reader, &tags, "a field or method")?;
        let _owner = member.u16()?;
        let mut name_and_type = self.follow(&mut member, &[tag::NAME_AND_TYPE], "a name and type")?;
        Ok((self.utf8(&mut name_and_type)?, self.utf8(&mut name_and_type)?))
    }

    /// The class that a field or method is looked up in.
    pub fn member_owner(&self, reader: &mut Reader) -> Result<&'a [u8], ClassError> {
        let tags = [tag::FIELD_REF, tag::METHOD_REF, tag::INTERFACE_METHOD_REF];
        self.class_name(&mut self.follow(reader, &tags, "a field or method")?)
    }

    pub fn attribute(&self, reader: &mut Reader<'a>) -> Result<Attribute<'a>, ClassError> {
        let name_index = { *reader }.u16()?;
        let name = self.utf8(reader)?;
        let length = reader.u32()?;
        Ok(Attribute { name, name_index, body: reader.section(length as usize)? })
    }

    fn follow(&self, reader: &mut Reader, tags: &[u8], expected: &'static str) -> Result<Reader<'a>, ClassError> {
        let reference = reader.position();
        let index = reader.u16()?;
        let mut constant = Reader::new(self.file);
        constant.take(self.positions.get(usize::from(index)).copied().unwrap_or(NO_CONSTANT))?;
        if tags.contains(&constant.u8()?) {
            Ok(constant)
        } else {
            Err(Problem::WrongConstant(index, expected).at(reference))
        }
    }
}

/// The methods that a pool names, as JVMTI hands it out: with its count, and without a file around it.
pub fn methods_in_constants(count: u16, constants: &[u8]) -> Vec<Method> {
    let file = [&MAGIC.to_be_bytes()[..], &[0; 4], &count.to_be_bytes(), constants].concat();
    let Ok(pool) = Pool::read(&mut Reader::new(&file)) else { return Vec::new() };
    let method = |index: u16| {
        let index = index.to_be_bytes();
        let class = decode_modified_utf8(pool.member_owner(&mut Reader::new(&index)).ok()?).replace('/', ".");
        let (name, descriptor) = pool.member(&mut Reader::new(&index)).ok().filter(|(_, it)| it.starts_with(b"("))?;
        Some(Method {
            class,
            name: decode_modified_utf8(name),
            signature: decode_modified_utf8(descriptor),
            source: String::new(),
        })
    };
    (1..count).filter_map(method).collect()
}

/// Whether a `float` or `double` constant is not a number. False for a class that cannot be read.
pub fn has_nan_constant(bytes: &[u8]) -> bool {
    let is_nan = |&position: &usize| match bytes[position..] {
        [tag::FLOAT, a, b, c, d, ..] => f32::from_be_bytes([a, b, c, d]).is_nan(),
        [tag::DOUBLE, a, b, c, d, e, f, g, h, ..] => f64::from_be_bytes([a, b, c, d, e, f, g, h]).is_nan(),
        _ => false,
    };
    Pool::read(&mut Reader::new(bytes)).is_ok_and(|pool| pool.positions.iter().any(is_nan))
}

/// The same class, whose fields and methods of `owner` refer to it through a new constant, which nothing else uses.
/// `None` if it has none of them, or no room.
pub fn with_separate_member_owner(bytes: &[u8], owner: &str) -> Option<Vec<u8>> {
    let pool = Pool::read(&mut Reader::new(bytes)).ok()?;
    let mut changed = None;
    for &position in pool.positions.iter().filter(|&&at| matches!(bytes[at], tag::FIELD_REF | tag::METHOD_REF)) {
        let mut class = pool.follow(&mut Reader::new(&bytes[position + 1..]), &[tag::CLASS], "a class").ok()?;
        let name_index = { class }.take(2).ok()?;
        if pool.utf8(&mut class).ok()? == owner.as_bytes() {
            let (before, after) = bytes.split_at(pool.end);
            let changed = changed.get_or_insert_with(|| [before, &[tag::CLASS], name_index, after].concat());
            changed.set_u16(COUNT_POSITION, pool.count().checked_add(1)?);
            changed.set_u16(position + 1, pool.count());
        }
    }
    changed
}

/// Replaces substrings in every `Utf8` constant: in names, descriptors and string literals alike.
///
/// Each constant is read once, from left to right. Where several patterns match, the first listed wins, and what
/// was put in is not searched again. An empty pattern matches nothing.
pub fn replace_in_constants(bytes: &[u8], replacements: &[(&str, &str)]) -> Result<Vec<u8>, ClassError> {
    let pool = Pool::read(&mut Reader::new(bytes))?;
    let replacements: Vec<_> = replacements
        .iter()
        .filter(|(old, _)| !old.is_empty())
        .map(|(old, new)| (encode_modified_utf8(old), encode_modified_utf8(new)))
        .collect();
    let mut out = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for &position in pool.positions.iter().filter(|&&position| bytes[position] == tag::UTF8) {
        let start = position + 3;
        out.extend_from_slice(&bytes[copied..start]);
        copied = start + usize::from(u16::from_be_bytes([bytes[position + 1], bytes[position + 2]]));
        let new_start = out.len();
        let mut text = &bytes[start..copied];
        while !text.is_empty() {
            let found = replacements.iter().find(|(old, _)| text.starts_with(old));
            let (length, new) = found.map_or((1, &text[..1]), |(old, new)| (old.len(), new));
            out.extend_from_slice(new);
            text = &text[length..];
        }
        let length = u16::try_from(out.len() - new_start).map_err(|_| Problem::ConstantTooLong.at(position))?;
        out.set_u16(new_start - 2, length);
    }
    out.extend_from_slice(&bytes[copied..]);
    Ok(out)
}
