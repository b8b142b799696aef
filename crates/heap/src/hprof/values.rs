//! One object's fields and elements, read from the file when they are shown.

use callreel_model::object::{MOST_TEXT_UNITS, ObjectDetails, ObjectKind, ObjectRef, Page, Value};

use super::Dump;
use super::classes::{Field, slots};
use super::input::number;
use super::records::{ObjectHead, Record, Type};
use crate::error::{HeapError, Problem};

/// Of one object.
const MOST_FIELDS: usize = 500;

impl Dump {
    /// Its id is its number plus one, and so is that of its class.
    pub fn reference(&self, object: u32) -> Result<ObjectRef, HeapError> {
        self.refer_to(object).map_err(|problem| problem.of(&self.name))
    }

    pub fn details(&self, object: u32, page: Page) -> Result<ObjectDetails, HeapError> {
        let describe = || {
            let mut details = ObjectDetails {
                object: self.refer_to(object)?,
                bytes: self.census.bytes(object),
                ..ObjectDetails::default()
            };
            if details.object.kind != ObjectKind::Text {
                for (field, bits) in self.fields(object)?.into_iter().filter(|(field, _)| !field.is_made_up()) {
                    details.fields.push((field.name.to_string(), self.value(field.kind, bits)?));
                }
            }
            if let (Record::Object(ObjectHead { element: Some(kind), length, has_body: true, .. }), mut records) =
                self.record(object)?
            {
                let bytes = kind.bytes(self.format.id_bytes);
                let range = page.within(length as usize);
                records.cursor.offset += (range.start * bytes) as u64;
                for _ in range {
                    details.items.push((None, self.value(kind, records.cursor.number(bytes)?)?));
                }
            }
            Ok(details.redacted())
        };
        describe().map_err(|problem: Problem| problem.of(&self.name))
    }

    /// The object in the first field of that name.
    pub(crate) fn field(&self, object: u32, name: &str) -> Option<u32> {
        let fields = self.fields(object).ok()?;
        let (_, id) = fields.into_iter().rfind(|(field, _)| *field.name == *name && field.kind == Type::Object)?;
        self.ids.object(id)
    }

    fn refer_to(&self, object: u32) -> Result<ObjectRef, Problem> {
        let class = self.census.class_name(object);
        let plain = ObjectRef {
            id: u64::from(object) + 1,
            class_id: u64::from(self.census.class(object)) + 1,
            class: class.to_owned(),
            ..ObjectRef::default()
        };
        if let Some(class) = self.class_of_object(object) {
            let text = Some(self.census.class_names[class as usize].clone());
            return Ok(ObjectRef { kind: ObjectKind::Class(u64::from(class) + 1), text, ..plain });
        } else if let Some((text, length)) =
            (class == "java.lang.String").then(|| self.text(object)).transpose()?.flatten()
        {
            return Ok(ObjectRef { kind: ObjectKind::Text, text: Some(text), length: Some(length), ..plain });
        }
        Ok(match class.ends_with("[]").then(|| self.record(object)).transpose()? {
            Some((Record::Object(head), _)) => {
                ObjectRef { kind: ObjectKind::List, length: Some(head.length.into()), ..plain }
            }
            _ => plain,
        })
    }

    /// With their bits. Those of a class's object are the static ones.
    fn fields(&self, object: u32) -> Result<Vec<(&Field, u64)>, Problem> {
        if let Some(class) = self.class_of_object(object) {
            return Ok(self.classes[class as usize]
                .statics
                .iter()
                .take(MOST_FIELDS)
                .map(|(field, bits)| (field, *bits))
                .collect());
        }
        let (Record::Object(ObjectHead { element: None, length, .. }), mut records) = self.record(object)? else {
            return Ok(Vec::new());
        };
        let body = records.cursor.take(length as usize)?;
        let id_bytes = self.format.id_bytes;
        let all = slots(&self.classes, &self.census.class_names, self.census.class(object), id_bytes).take(MOST_FIELDS);
        Ok(all
            .map_while(|(slot, field)| {
                Some((field, number(body.get(slot.offset as usize..)?.get(..field.kind.bytes(id_bytes))?)))
            })
            .collect())
    }

    /// The start of a string, and its length in UTF-16 units.
    fn text(&self, string: u32) -> Result<Option<(String, u64)>, Problem> {
        let fields = self.fields(string)?;
        let bits = |name: &str| fields.iter().find(|(field, _)| *field.name == *name).map(|(_, bits)| *bits);
        let Some(array) = bits("value").and_then(|id| self.ids.object(id)) else { return Ok(None) };
        let (Record::Object(head @ ObjectHead { has_body: true, .. }), mut records) = self.record(array)? else {
            return Ok(None);
        };
        // In an array of bytes the units have the machine's own order, which is little-endian wherever callreel runs.
        let (length, unit_bytes, unit): (_, _, fn(&[u8]) -> u16) = match head.element {
            Some(Type::Char) => (head.length, 2, |bytes| number(bytes) as u16),
            Some(Type::Byte) if bits("coder") == Some(1) => {
                (head.length / 2, 2, |bytes| (number(bytes) as u16).swap_bytes())
            }
            Some(Type::Byte) => (head.length, 1, |bytes| number(bytes) as u16),
            _ => return Ok(None),
        };
        let bytes = records.cursor.take(MOST_TEXT_UNITS.min(length as usize) * unit_bytes)?;
        Ok(Some((
            String::from_utf16_lossy(&bytes.chunks_exact(unit_bytes).map(unit).collect::<Vec<_>>()),
            length.into(),
        )))
    }

    fn value(&self, kind: Type, bits: u64) -> Result<Value, Problem> {
        Ok(match kind {
            Type::Object => self
                .ids
                .object(bits)
                .map(|object| self.refer_to(object))
                .transpose()?
                .map_or(Value::Null, Value::Object),
            Type::Boolean => Value::Boolean(bits != 0),
            Type::Char => Value::Char(bits as u16),
            Type::Float => Value::of_float(f32::from_bits(bits as u32)),
            Type::Double => Value::of_float(f64::from_bits(bits)),
            Type::Byte => Value::Integer((bits as i8).into()),
            Type::Short => Value::Integer((bits as i16).into()),
            Type::Int => Value::Integer((bits as i32).into()),
            Type::Long => Value::Integer(bits as i64),
        })
    }
}
