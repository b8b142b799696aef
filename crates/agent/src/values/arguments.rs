//! The variables that a hook is given.

use callreel_rewrite::{DIRECT_ARGUMENTS, Parameter};

use crate::jvm::{Instance, Object, Objects, Value};

pub struct Arguments<'a> {
    pub objects: Objects<'a>,
    pub receiver: Option<Object<'a>>,
    pub primitives: [i64; DIRECT_ARGUMENTS],
    pub more_primitives: Option<Object<'a>>,
    pub references: [Option<Object<'a>>; DIRECT_ARGUMENTS],
    pub more_references: Option<Object<'a>>,
}

/// The first byte of a variable's descriptor, and its position among the primitives or among the others.
pub type Place = (u8, usize);

pub fn is_reference(type_code: u8) -> bool {
    matches!(type_code, b'L' | b'[')
}

pub fn places(variables: &[Parameter]) -> Vec<Place> {
    let mut counts = [0, 0];
    let place = |variable: &Parameter| {
        let count = &mut counts[usize::from(is_reference(variable.type_code))];
        *count += 1;
        (variable.type_code, *count - 1)
    };
    variables.iter().map(place).collect()
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn at(&self, (type_code, place): Place) -> Option<Value<'a>> {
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

    /// `None` also for one that was passed in an array.
    #[inline(always)]
    pub fn primitive(&self, (type_code, place): Place) -> Option<Value<'a>> {
        let bits = self.primitives.get(place).filter(|_| !is_reference(type_code))?;
        Some(Value::from_bits(type_code, *bits))
    }

    pub fn this(&self) -> Option<Instance<'a>> {
        self.objects.instance(self.receiver?)
    }
}
