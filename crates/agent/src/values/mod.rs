//! Copies the program's values as JSON, within limits. It reads fields, runs none of the program's code, and keeps no
//! reference.

mod arguments;
mod collections;
pub mod paths;
pub mod shown;

use callreel_model::object::MOST_ITEMS;
pub use callreel_model::object::MOST_TEXT_UNITS;

use crate::jvm::{Instance, Value};
pub use arguments::{Arguments, Place, is_reference, places};
pub use callreel_model::secrets::is_secret;
pub use collections::size_of;
use collections::{Contents, Item};

/// Of a call's arguments together, and of its result.
const MOST_VALUES: usize = 500;
/// The same. A whole capture must fit one packet of the trace.
const MOST_BYTES: usize = 12_000;
/// The local references that a copy may make.
pub const MOST_REFERENCES: usize = 1 << 15;

const BOXES: [&str; 8] = ["Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double"];

pub struct Json {
    bytes: Vec<u8>,
    values_left: usize,
    /// For the slots and nodes of collections, which may be empty or in a cycle.
    steps_left: usize,
}

/// Without its name, the parameter of `setPassword` is known only by its method.
pub fn is_secret_variable(name: &str, method: &str) -> bool {
    let is_unnamed = name.strip_prefix("arg").is_some_and(|number| number.parse::<u32>().is_ok());
    is_secret(name) || (is_unnamed || method.starts_with("set")) && is_secret(method)
}

/// A box's primitive, an enum's name, or else the value itself.
pub fn unwrapped(value: Value<'_>) -> Value<'_> {
    let inner = value.object().and_then(|instance| {
        if instance.class.name.strip_prefix("java.lang.").is_some_and(|name| BOXES.contains(&name)) {
            instance.path("value")
        } else {
            instance.class.is_a("java.lang.Enum").then(|| instance.path("name"))?
        }
    });
    inner.unwrap_or(value)
}

/// As it was given to the constructor, since `getMessage` may be the program's code.
pub fn message_of(exception: &Instance<'_>) -> Option<(String, bool)> {
    exception.object_at("detailMessage")?.text(MOST_TEXT_UNITS)
}

impl Default for Json {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(256), values_left: MOST_VALUES, steps_left: 4_000 }
    }
}

impl Json {
    pub fn of(value: Option<Value<'_>>, depth: u32) -> String {
        let mut json = Self::default();
        json.value(value, depth);
        json.finish()
    }

    pub fn of_exception(exception: &Instance<'_>) -> String {
        let mut json = Self::default();
        json.begin_object(exception).raw(",\"message\":");
        match message_of(exception) {
            Some((message, is_cut)) => json.text(&message).end_object(is_cut),
            None => json.raw("null").end_object(false),
        }
        json.finish()
    }

    pub fn finish(self) -> String {
        String::from_utf8(self.bytes).unwrap_or_default()
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.bytes.extend(json.as_bytes());
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        let _ = serde_json::to_writer(&mut self.bytes, text);
        self
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        self.text(&name[..name.floor_char_boundary(MOST_TEXT_UNITS)])
    }

    pub fn redacted(&mut self) {
        self.raw("{\"redacted\":true}");
    }

    /// `None` stands for a value that could not be read. `depth` is how many levels of fields and items to follow.
    pub fn value(&mut self, mut value: Option<Value<'_>>, depth: u32) {
        self.values_left = self.values_left.saturating_sub(1);
        if let Some(object @ Value::Object(_)) = &mut value {
            *object = unwrapped(std::mem::replace(object, Value::Null));
        }
        let bytes = &mut self.bytes;
        let _ = match value {
            Some(Value::Null) => serde_json::to_writer(bytes, &()),
            Some(Value::Boolean(flag)) => serde_json::to_writer(bytes, &flag),
            Some(Value::Char(unit)) => serde_json::to_writer(bytes, &String::from_utf16_lossy(&[unit])),
            Some(Value::Integer(number)) => serde_json::to_writer(bytes, &number),
            Some(Value::Float(number)) if number.is_finite() => serde_json::to_writer(bytes, &number),
            Some(Value::Double(number)) if number.is_finite() => serde_json::to_writer(bytes, &number),
            Some(Value::Float(number)) => serde_json::to_writer(bytes, not_finite(number.into())),
            Some(Value::Double(number)) => serde_json::to_writer(bytes, not_finite(number)),
            Some(Value::Object(instance)) if self.bytes.len() < MOST_BYTES => return self.object(&instance, depth),
            _ => return self.bytes.extend(b"{\"cut\":true}"),
        };
    }

    fn object(&mut self, instance: &Instance<'_>, depth: u32) {
        if let Some((text, is_cut)) = instance.text(MOST_TEXT_UNITS) {
            if is_cut {
                self.begin_object(instance).size(instance.text_length()).raw(",\"text\":").text(&text).end_object(true);
            } else {
                self.text(&text);
            }
        } else if let Some(contents) = collections::read(instance, self.room(depth), &mut self.steps_left) {
            self.collection(instance, contents, depth);
        } else {
            self.fields(instance, depth);
        }
    }

    fn collection(&mut self, instance: &Instance<'_>, Contents { size, items }: Contents<'_>, depth: u32) {
        self.begin_object(instance).size(size).raw(",\"items\":[");
        let mut written = 0;
        for Item { key, value } in items {
            if self.room(depth) == 0 {
                break;
            }
            self.raw(if written == 0 { "" } else { "," });
            written += 1;
            let Some(key) = key else {
                self.value(Some(value), depth - 1);
                continue;
            };
            let name = unwrapped(key.clone()).object().and_then(|key| key.text(MOST_TEXT_UNITS));
            self.raw("{\"key\":").value(Some(key), depth - 1);
            self.raw(",\"value\":");
            if name.is_some_and(|(name, _)| is_secret(&name)) {
                self.redacted()
            } else {
                self.value(Some(value), depth - 1)
            }
            self.raw("}");
        }
        self.raw("]").end_object(size.is_none_or(|size| written < size));
    }

    fn fields(&mut self, instance: &Instance<'_>, depth: u32) {
        self.begin_object(instance).raw(",\"fields\":{");
        let mut names = instance.class.field_names().enumerate().peekable();
        let mut written = Vec::new();
        while let Some((position, name)) = names.next_if(|_| written.len() < MOST_ITEMS && self.room(depth) > 0) {
            // A subclass has hidden it.
            if written.contains(&name) {
                continue;
            }
            self.raw(if written.is_empty() { "" } else { "," }).name(name).raw(":");
            written.push(name);
            if is_secret(name) { self.redacted() } else { self.value(instance.field_at(position), depth - 1) }
        }
        self.raw("}").end_object(names.peek().is_some());
    }

    /// How many items an object may still get.
    fn room(&self, depth: u32) -> usize {
        if depth == 0 || self.bytes.len() >= MOST_BYTES { 0 } else { self.values_left.min(MOST_ITEMS) }
    }

    fn begin_object(&mut self, instance: &Instance<'_>) -> &mut Self {
        self.raw("{\"class\":").name(&instance.class.name)
    }

    fn size(&mut self, size: Option<usize>) -> &mut Self {
        self.raw(",\"size\":");
        let _ = serde_json::to_writer(&mut self.bytes, &size);
        self
    }

    fn end_object(&mut self, is_cut: bool) {
        self.raw(if is_cut { ",\"cut\":true}" } else { "}" });
    }
}

/// As Java prints it. JSON has no such numbers.
fn not_finite(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
