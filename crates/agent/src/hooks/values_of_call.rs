//! The values that a hook is given.

use callreel_rewrite::DIRECT_ARGUMENTS;

use super::sites::{Site, is_reference};
use crate::jvm::{Instance, Object, Objects, Value};

pub struct Arguments<'a> {
    pub objects: Objects<'a>,
    pub receiver: Option<Object<'a>>,
    pub primitives: [i64; DIRECT_ARGUMENTS],
    pub more_primitives: Option<Object<'a>>,
    pub references: [Option<Object<'a>>; DIRECT_ARGUMENTS],
    pub more_references: Option<Object<'a>>,
}

pub struct Ending<'a> {
    pub objects: Objects<'a>,
    pub threw: bool,
    /// A primitive result.
    pub bits: i64,
    /// Any other, or the exception.
    pub object: Option<Object<'a>>,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(super) fn get(&self, site: &Site, position: usize) -> Option<Value<'a>> {
        let &(type_code, place) = site.parameters.get(position)?;
        let beyond = |array: Option<Object<'a>>| self.objects.instance(array?)?.element(place - DIRECT_ARGUMENTS);
        if is_reference(type_code) {
            return self
                .references
                .get(place)
                .map_or_else(|| beyond(self.more_references), |it| self.objects.value(*it));
        }
        let bits = match self.primitives.get(place) {
            Some(bits) => *bits,
            None => {
                if let Value::Integer(bits) = beyond(self.more_primitives)? {
                    bits
                } else {
                    return None;
                }
            }
        };
        Some(Value::from_bits(type_code, bits))
    }

    pub(super) fn object(&self, site: &Site, position: usize) -> Option<Instance<'a>> {
        self.get(site, position)?.object().cloned()
    }

    pub(super) fn this(&self) -> Option<Instance<'a>> {
        self.objects.instance(self.receiver?)
    }
}

impl<'a> Ending<'a> {
    /// `None` if it threw, or returns nothing.
    pub(super) fn result(&self, site: &Site) -> Option<Value<'a>> {
        match site.result_type {
            _ if self.threw => None,
            b'V' => None,
            type_code if is_reference(type_code) => self.objects.value(self.object),
            type_code => Some(Value::from_bits(type_code, self.bits)),
        }
    }

    pub(super) fn exception(&self) -> Option<Instance<'a>> {
        self.objects.instance(self.object.filter(|_| self.threw)?)
    }
}
