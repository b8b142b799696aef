//! A stopped thread's value, in a form that another thread can read.

use crate::jvm::{Jni, Objects, Value, WeakObject};

pub enum Held {
    Null,
    /// With the first byte of its descriptor, as a hook is given it.
    Bits(u8, i64),
    /// The stopped thread's own call keeps it alive.
    Object(WeakObject),
}

impl Held {
    pub fn of(jni: Jni<'_>, value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Boolean(flag) => Self::Bits(b'Z', flag.into()),
            Value::Char(unit) => Self::Bits(b'C', unit.into()),
            Value::Integer(number) => Self::Bits(b'J', number),
            Value::Float(number) => Self::Bits(b'F', f64::from(number).to_bits() as i64),
            Value::Double(number) => Self::Bits(b'D', number.to_bits() as i64),
            Value::Object(instance) => Self::Object(WeakObject::new(jni, instance.object)?),
        })
    }

    pub fn get<'a>(&self, objects: Objects<'a>) -> Option<Value<'a>> {
        match self {
            Self::Null => Some(Value::Null),
            Self::Bits(type_code, bits) => Some(Value::from_bits(*type_code, *bits)),
            Self::Object(object) => objects.instance(object.get(objects.jni)?).map(Value::Object),
        }
    }
}
