//! Java's values as the protocol's instances.

use callreel_model::object::{ObjectDetails, ObjectKind, ObjectRef, Page, Value as Java};
use serde_json::{Value, json};

use super::catalog::ClassKey;
use super::ids::{Id, Primitive};
use super::names::STATIC;
use super::refs::in_full;
use super::with;
use crate::server::fault::Result;
use crate::server::state::State;

impl State {
    pub fn value_ref(&mut self, value: &Java) -> Value {
        match *value {
            Java::Null => self.primitive_ref(Primitive::Null),
            Java::Boolean(flag) => self.primitive_ref(Primitive::Boolean(flag)),
            Java::Char(unit) => self.primitive_ref(Primitive::Char(unit)),
            Java::Integer(number) => self.primitive_ref(Primitive::Integer(number)),
            Java::Float(ref text) => self.primitive_ref(Primitive::Float(text.parse().unwrap_or(f64::NAN))),
            Java::Redacted => json!({"type": "Sentinel", "kind": "OptimizedOut", "valueAsString": "<redacted>"}),
            Java::Object(ref object) => self.object_ref(object),
        }
    }

    pub fn primitive_ref(&mut self, primitive: Primitive) -> Value {
        let (kind, class, text) = match primitive {
            Primitive::Null => ("Null", "java.lang.Object", "null".to_owned()),
            Primitive::Boolean(flag) => ("Bool", "boolean", flag.to_string()),
            Primitive::Char(unit) => ("String", "char", String::from_utf16_lossy(&[unit])),
            Primitive::Integer(number) => ("Int", "long", number.to_string()),
            Primitive::Float(number) => ("Double", "double", format!("{number:?}").replace("inf", "Infinity")),
        };
        let class = self.catalog.class(class);
        let keys =
            json!({"kind": kind, "class": self.catalog.class_ref(class), "identityHashCode": 0, "valueAsString": text});
        self.catalog.reference("@Instance", Id::Primitive(primitive), keys)
    }

    pub fn object_ref(&mut self, object: &ObjectRef) -> Value {
        self.heap.note_issued(object.id);
        let class = self.catalog.class_with_id(object.class_id, &object.class);
        let kind = match object.kind {
            ObjectKind::Plain | ObjectKind::Class(_) => "PlainInstance",
            ObjectKind::Text => "String",
            ObjectKind::List => "List",
            ObjectKind::Map => "Map",
        };
        let mut reference = json!({
            "type": "@Instance",
            "id": Id::Object(object.id).text(&self.catalog),
            "kind": kind,
            "class": self.catalog.class_ref(class),
            "identityHashCode": object.id,
        });
        if let Some(length) = object.length {
            reference["length"] = length.into();
        }
        if let Some(text) = &object.text {
            reference["valueAsString"] = text.as_str().into();
            reference["valueAsStringIsTruncated"] = (object.length > Some(text.encode_utf16().count() as u64)).into();
        }
        reference
    }

    pub fn instance(&mut self, details: &ObjectDetails, page: Page) -> Result<Value> {
        let ObjectDetails { object, bytes, fields, items } = details;
        let mut declared = self.declared_fields(object)?;
        let mut bound = |state: &mut Self, name: &String, value| {
            let position =
                declared.iter().position(|(class, index)| state.catalog[*class].fields()[*index].0.name == *name);
            let field = position.map(|position| declared.remove(position));
            let declaration = field.map(|(class, index)| state.catalog.field_ref(class, index));
            json!({"type": "BoundField", "decl": declaration, "name": name, "value": state.value_ref(value)})
        };
        let fields: Value = fields.iter().map(|(name, value)| bound(self, name, value)).collect();
        let mut more = json!({"size": bytes});
        if object.kind == ObjectKind::Plain {
            more["length"] = json!(details.fields.len());
        }
        more["fields"] = fields;
        let list = if object.kind == ObjectKind::Map { "associations" } else { "elements" };
        if matches!(object.kind, ObjectKind::List | ObjectKind::Map) {
            let item = |(key, value): &(Option<Java>, Java)| match key {
                Some(key) => json!({"key": self.value_ref(key), "value": self.value_ref(value)}),
                None => self.value_ref(value),
            };
            more[list] = items.iter().map(item).collect();
            more = with(more, json!({"offset": page.offset, "count": items.len()}));
        }
        Ok(in_full(self.object_ref(object), more))
    }

    /// Those of a subclass come first. An object that stands for a class has its static ones.
    pub fn declared_fields(&mut self, object: &ObjectRef) -> Result<Vec<(ClassKey, usize)>> {
        let (class, is_static) = match (object.kind, &object.text) {
            (ObjectKind::Class(id), Some(name)) => (self.catalog.class_with_id(id, name), true),
            _ => (self.catalog.class_with_id(object.class_id, &object.class), false),
        };
        let mut fields = Vec::new();
        let mut lineage = Vec::new();
        let mut next = Some(class);
        while let Some(class) = next.filter(|class| !lineage.contains(class)) {
            self.learn(class)?;
            let own = self.catalog[class].fields().iter().enumerate();
            fields.extend(
                own.filter(|(_, (it, _))| (it.modifiers & STATIC != 0) == is_static).map(|(index, _)| (class, index)),
            );
            lineage.push(class);
            next = self.catalog[class].details.as_ref().and_then(|details| details.superclass);
        }
        Ok(fields)
    }
}
