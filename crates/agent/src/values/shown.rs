//! Single objects for a client that asks about them one at a time.

use callreel_model::object::{self, MOST_TEXT_UNITS, ObjectDetails, ObjectKind, ObjectRef, Page};

use super::collections::{self, Item};
use super::{Json, unwrapped};
use crate::jvm::{Heap, Instance, Jni, Object, Value};

/// A collection other than an array is read from its start for each page.
const MOST_SKIPPED_ITEMS: usize = 10_000;
const MOST_FIELDS: usize = 500;

pub struct Shown<'s> {
    pub heap: &'s Heap,
    pub id_of: &'s dyn Fn(Object<'_>) -> Option<u64>,
    pub object_of: &'s dyn for<'a> Fn(Jni<'a>, u64) -> Option<Object<'a>>,
}

impl Shown<'_> {
    pub fn value(&self, value: Value<'_>) -> Option<object::Value> {
        Some(match value {
            Value::Null => object::Value::Null,
            Value::Boolean(flag) => object::Value::Boolean(flag),
            Value::Char(unit) => object::Value::Char(unit),
            Value::Integer(number) => object::Value::Integer(number),
            Value::Float(number) => object::Value::of_float(number),
            Value::Double(number) => object::Value::of_float(number),
            Value::Object(instance) => object::Value::Object(self.reference(&instance)?),
        })
    }

    pub fn reference(&self, instance: &Instance<'_>) -> Option<ObjectRef> {
        let heap = self.heap;
        instance.objects.jni.expect_references(64);
        let class_id = heap.class_id(instance.objects.jni.class_of(instance.object)?)?;
        let (kind, length, text) = if let Some((text, _)) = instance.text(MOST_TEXT_UNITS) {
            (ObjectKind::Text, instance.text_length(), Some(text))
        } else if let Some((name, _)) = is_class(instance).then(|| heap.jvmti.type_name(instance.object)).flatten() {
            (ObjectKind::Class(heap.class_id(instance.object)?), None, Some(name))
        } else if let Some(size) = collections::size_of(instance) {
            (if instance.class.is_a("java.util.Map") { ObjectKind::Map } else { ObjectKind::List }, Some(size), None)
        } else {
            let text = match unwrapped(Value::Object(instance.clone())) {
                Value::Object(name) => name.text(MOST_TEXT_UNITS).map(|(name, _)| name),
                primitive => Some(Json::of(Some(primitive), 0)),
            };
            (ObjectKind::Plain, None, text)
        };
        let class = instance.class.name.to_string();
        Some(ObjectRef {
            id: (self.id_of)(instance.object)?,
            class_id,
            class,
            kind,
            length: length.map(|it| it as u64),
            text,
        })
    }

    pub fn details(&self, instance: &Instance<'_>, page: Page) -> Option<ObjectDetails> {
        let object = self.reference(instance)?;
        let fields = if object.kind == ObjectKind::Text { Vec::new() } else { fields(instance) };
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, self.value(value)?))).collect();
        let item = |Item { key, value }| Some((key.and_then(|key| self.value(key)), self.value(value)?));
        let items = items(instance, page).into_iter().filter_map(item).collect();
        Some(ObjectDetails { object, bytes: self.heap.size_of(instance.object), fields, items }.redacted())
    }
}

fn is_class(instance: &Instance<'_>) -> bool {
    &*instance.class.name == "java.lang.Class"
}

/// Those of a class's object are the static ones.
pub fn fields<'a>(instance: &Instance<'a>) -> Vec<(String, Value<'a>)> {
    let objects = instance.objects;
    objects.jni.expect_references(4 * MOST_FIELDS);
    if is_class(instance) {
        let Some(class) = objects.class_info(instance.object) else { return Vec::new() };
        let names = class.static_names().take(MOST_FIELDS);
        return names.filter_map(|name| Some((name.to_owned(), objects.static_field(&class, name)?))).collect();
    }
    let names = instance.class.field_names().take(MOST_FIELDS).enumerate();
    names.filter_map(|(position, name)| Some((name.to_owned(), instance.field_at(position)?))).collect()
}

fn items<'a>(instance: &Instance<'a>, page: Page) -> Vec<Item<'a>> {
    instance.objects.jni.expect_references(usize::MAX);
    if let Some(length) = instance.length() {
        return page
            .within(length)
            .map_while(|index| instance.element(index))
            .map(|value| Item { key: None, value })
            .collect();
    }
    let range = page.within(MOST_SKIPPED_ITEMS);
    let contents =
        collections::read(instance, range.end, &mut (100 * MOST_SKIPPED_ITEMS)).filter(|_| !range.is_empty());
    contents.into_iter().flat_map(|contents| contents.items).take(range.end).skip(range.start).collect()
}
