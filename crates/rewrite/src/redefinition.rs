//! Repairs for a class that is about to replace a loaded one, where HotSpot would lose or damage something.

use std::collections::HashMap;

use crate::bytes::{Put, Reader};
use crate::class::Class;
use crate::method::MethodInfo;
use crate::pool::{Attribute, COUNT_POSITION, Pool, tag};

/// The attribute (§4.7.24) that holds the names of a method's parameters.
pub const METHOD_PARAMETERS: &[u8] = b"MethodParameters";
/// Flags, name and descriptor.
const MEMBER_HEADER: usize = 6;

/// The parameters of a loaded class. The indices are those of its own constants.
#[derive(Debug, Default)]
pub struct LoadedParameters {
    /// As in a class file, from `constant_pool_count` on.
    pub constants: Vec<u8>,
    pub methods: Vec<MethodParameters>,
}

#[derive(Debug)]
pub struct MethodParameters {
    pub name: u16,
    pub descriptor: u16,
    /// The name of each, or 0, and its flags.
    pub parameters: Vec<[u16; 2]>,
}

impl<'a> Class<'a> {
    pub fn has_parameter_names(&self) -> bool {
        let has_them = |method| Some(self.attributes_of(method)?.iter().any(|it| it.name == METHOD_PARAMETERS));
        self.methods().iter().any(|method| has_them(method) == Some(true))
    }

    /// The class, which must have no parameter names, with these. `None` if they make no sense, or there is no room.
    pub fn with_parameter_names(&self, loaded: &LoadedParameters) -> Option<Vec<u8>> {
        let file = [&self.bytes[..COUNT_POSITION], &loaded.constants].concat();
        let pool = Pool::read(&mut Reader::new(&file)).ok()?;
        let mut by_method = HashMap::new();
        for method in &loaded.methods {
            by_method.insert([text_at(&pool, method.name)?, text_at(&pool, method.descriptor)?], &method.parameters);
        }
        let mut texts = Texts::of(&self.pool);
        let mut members = Vec::new();
        let mut copied = self.pool.end;
        for method in self.methods() {
            let Some(parameters) = by_method.get(&[method.name, method.descriptor]) else { continue };
            let count_position = method.position + MEMBER_HEADER;
            members.extend_from_slice(&self.bytes[copied..count_position]);
            copied = count_position + 2;
            members.put_u16((self.attributes_of(method)?.len() + 1).try_into().ok()?);
            members.put_u16(texts.index(METHOD_PARAMETERS)?);
            members.put_i32(1 + 4 * parameters.len() as i32);
            members.push(parameters.len().try_into().ok()?);
            for &[name, flags] in *parameters {
                members.put_u16(if name == 0 { 0 } else { texts.index(text_at(&pool, name)?)? });
                members.put_u16(flags);
            }
        }
        let mut bytes = [&self.bytes[..self.pool.end], &texts.appended, &members, &self.bytes[copied..]].concat();
        bytes.set_u16(COUNT_POSITION, texts.count);
        Some(bytes)
    }

    /// The indices of the methods whose code is not the same in a rewritten version of this class.
    pub fn methods_changed_in(&self, rewritten: &Class<'_>) -> Vec<usize> {
        let differ = |(old, new): &(&MethodInfo, &MethodInfo)| {
            old.code.map(|code| code.body.rest()) != new.code.map(|code| code.body.rest())
        };
        let pairs = self.methods().iter().zip(rewritten.methods()).enumerate();
        pairs.filter(|(_, pair)| differ(pair)).map(|(index, _)| index).collect()
    }

    pub(crate) fn attributes_of(&self, method: &MethodInfo<'_>) -> Option<Vec<Attribute<'a>>> {
        let mut reader = Reader::new(self.bytes);
        reader.take(method.position + MEMBER_HEADER).ok()?;
        attributes(&self.pool, &mut reader)
    }
}

/// A record whose components' type annotations have a name that the JVM ignores. `None` if it has none.
pub fn without_component_type_annotations(bytes: &[u8]) -> Option<Vec<u8>> {
    /// The name and length that precede an attribute's body.
    const ATTRIBUTE_HEADER: usize = 6;
    let mut reader = Reader::new(bytes);
    let pool = Pool::read(&mut reader).ok()?;
    let _flags_and_name = reader.take(4).ok()?;
    pool.class_name(&mut reader).ok().filter(|superclass| *superclass == b"java/lang/Record")?;
    let interfaces = reader.u16().ok()?;
    reader.take(2 * usize::from(interfaces)).ok()?;
    for _fields_then_methods in 0..2 {
        for _ in 0..reader.u16().ok()? {
            reader.take(MEMBER_HEADER).ok()?;
            attributes(&pool, &mut reader)?;
        }
    }
    let mut components = attributes(&pool, &mut reader)?.into_iter().find(|it| it.name == b"Record")?.body;
    let mut changed = None;
    for _ in 0..components.u16().ok()? {
        let _name = components.u16().ok()?;
        let descriptor = components.u16().ok()?;
        for attribute in attributes(&pool, &mut components)? {
            if attribute.name.ends_with(b"TypeAnnotations") {
                // No descriptor is the name of an attribute.
                let name_position = attribute.body.position() - ATTRIBUTE_HEADER;
                changed.get_or_insert_with(|| bytes.to_vec()).set_u16(name_position, descriptor);
            }
        }
    }
    changed
}

fn attributes<'a>(pool: &Pool<'a>, reader: &mut Reader<'a>) -> Option<Vec<Attribute<'a>>> {
    (0..reader.u16().ok()?).map(|_| pool.attribute(reader).ok()).collect()
}

fn text_at<'a>(pool: &Pool<'a>, index: u16) -> Option<&'a [u8]> {
    pool.utf8(&mut Reader::new(&index.to_be_bytes())).ok()
}

/// A pool's texts, and those that it lacks.
struct Texts<'a> {
    indices: HashMap<&'a [u8], u16>,
    appended: Vec<u8>,
    count: u16,
}

impl<'a> Texts<'a> {
    fn of(pool: &Pool<'a>) -> Self {
        let indices = (1..pool.count()).filter_map(|index| Some((text_at(pool, index)?, index))).collect();
        Self { indices, appended: Vec::new(), count: pool.count() }
    }

    fn index(&mut self, text: &'a [u8]) -> Option<u16> {
        if let Some(&index) = self.indices.get(text) {
            return Some(index);
        }
        let index = self.count;
        self.count = index.checked_add(1)?;
        self.appended.push(tag::UTF8);
        self.appended.put_u16(text.len() as u16);
        self.appended.extend_from_slice(text);
        self.indices.insert(text, index);
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn constants(texts: &[&str]) -> Vec<u8> {
        let mut bytes = (texts.len() as u16 + 2).to_be_bytes().to_vec();
        for text in texts {
            bytes.extend([tag::UTF8, 0, text.len() as u8].iter().chain(text.as_bytes()));
        }
        [bytes, vec![tag::CLASS, 0, 1]].concat()
    }

    #[test]
    fn names_are_carried_over_by_text_to_a_pool_that_lacks_them() {
        // Flags, this class, no superclass, interfaces or fields, one abstract method, and no attributes.
        let members = [0x400_u16, 4, 0, 0, 0, 1, 0x400, 2, 3, 0, 0].map(u16::to_be_bytes).concat();
        let bytes = [vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52], constants(&["A", "pay", "(II)V"]), members].concat();
        let class = Class::parse(&bytes).unwrap();
        let with_first_name = |name| {
            let methods = vec![MethodParameters { name: 4, descriptor: 3, parameters: vec![[name, 0x10], [0, 0]] }];
            let constants = constants(&["A", "cents", "(II)V", "pay"]);
            class.with_parameter_names(&LoadedParameters { constants, methods })
        };
        let repaired = with_first_name(2).unwrap();
        let repaired = Class::parse(&repaired).unwrap();
        assert!(repaired.has_parameter_names() && !class.has_parameter_names());
        assert_eq!(
            repaired.attributes_of(&repaired.methods()[0]).unwrap()[0].body.rest(),
            [2, 0, 6, 0, 0x10, 0, 0, 0, 0]
        );
        assert_eq!(text_at(&repaired.pool, 6), Some(&b"cents"[..]));
        assert_eq!(with_first_name(5), None, "a class constant is no name");
    }
}
