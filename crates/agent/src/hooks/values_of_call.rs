//! The values that a hook is given.

use super::sites::Site;
use crate::jvm::{Instance, Object, Objects, Value};
pub(super) use crate::values::Arguments;
use crate::values::is_reference;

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
        self.at(*site.parameters.get(position)?)
    }

    pub(super) fn object(&self, site: &Site, position: usize) -> Option<Instance<'a>> {
        self.get(site, position)?.into_object()
    }

    /// The start of a `String`, and whether it has more than `most` units.
    pub(super) fn text(&self, site: &Site, position: usize, most: usize) -> Option<(String, bool)> {
        self.object(site, position)?.text(most)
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
