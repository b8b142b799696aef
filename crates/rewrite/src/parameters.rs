//! The types and names of a method's parameters.

use callreel_model::utf8::decode_modified_utf8;

use crate::bytes::Reader;
use crate::class::Class;
use crate::code::Code;
use crate::descriptor::{MethodDescriptor, slots};
use crate::method::MethodInfo;
use crate::redefinition::METHOD_PARAMETERS;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// A class has them only if it was compiled with `-g` or `-parameters`.
    pub name: Option<String>,
    /// The first byte of its descriptor.
    pub type_code: u8,
}

impl<'a> Class<'a> {
    pub fn parameters_of(&self, method: &MethodInfo<'a>) -> Vec<Parameter> {
        let Some(descriptor) = MethodDescriptor::parse(method.descriptor) else { return Vec::new() };
        let declared = self.declared_names(method).filter(|names| names.len() == descriptor.parameters().count());
        let locals = self.locals_at_entry(method).unwrap_or_default();
        let mut slot = u16::from(method.has_receiver());
        let parameter = |(position, descriptor): (usize, &[u8])| {
            let local = locals.iter().find(|(other, _)| *other == slot).map(|(_, name)| *name);
            slot = slot.saturating_add(slots(descriptor) as u16);
            let name = declared.as_ref().and_then(|names| names[position]).or(local);
            Parameter { name: name.map(decode_modified_utf8), type_code: descriptor[0] }
        };
        descriptor.parameters().enumerate().map(parameter).collect()
    }

    fn declared_names(&self, method: &MethodInfo<'a>) -> Option<Vec<Option<&'a [u8]>>> {
        let mut body = self.attributes_of(method)?.into_iter().find(|it| it.name == METHOD_PARAMETERS)?.body;
        (0..body.u8().ok()?).map(|_| Some(self.pool.utf8(&mut Reader::new(body.take(4).ok()?)).ok())).collect()
    }

    /// Each one's slot and name.
    fn locals_at_entry(&self, method: &MethodInfo<'a>) -> Option<Vec<(u16, &'a [u8])>> {
        let code = Code::read(method.code?.body, &self.pool).ok()?;
        let mut body = code.attributes.iter().find(|it| it.name == b"LocalVariableTable")?.body;
        let mut locals = Vec::new();
        for _ in 0..body.u16().ok()? {
            let start = body.u16().ok()?;
            let _length = body.u16().ok()?;
            let name = self.pool.utf8(&mut body).ok()?;
            let _descriptor = body.u16().ok()?;
            let slot = body.u16().ok()?;
            locals.extend((start == 0).then_some((slot, name)));
        }
        Some(locals)
    }
}
