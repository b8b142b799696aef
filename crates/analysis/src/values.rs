//! The values that were captured of a call, as JSON and as people read them.

use callreel_model::note::Capture;
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, Serialize)]
pub struct CallValues {
    /// Each has `name` and `value`. Null for a call that was not captured.
    pub arguments: Option<Vec<Value>>,
    /// `None` if it returned nothing.
    pub result: Option<Value>,
    /// It has `class` and `message`.
    pub exception: Option<Value>,
}

impl From<&Capture> for CallValues {
    fn from(capture: &Capture) -> Self {
        Self::parse(&capture.arguments, capture.result.as_deref(), capture.exception.as_deref())
    }
}

impl CallValues {
    /// A file may hold anything, and what is not JSON stays text.
    pub fn parse(arguments: &str, result: Option<&str>, exception: Option<&str>) -> Self {
        let parse = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| Value::from(json));
        Self {
            arguments: serde_json::from_str(arguments).ok(),
            result: result.map(parse),
            exception: exception.map(parse),
        }
    }

    pub fn named_arguments(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.arguments
            .iter()
            .flatten()
            .map(|argument| (argument["name"].as_str().unwrap_or_default(), &argument["value"]))
    }

    /// Such as `id=42, name="Ann"`.
    pub fn arguments_text(&self) -> String {
        self.named_arguments().map(|(name, value)| format!("{name}={}", readable(value))).collect::<Vec<_>>().join(", ")
    }

    /// Its class, and its message in quotes.
    pub fn exception_text(&self) -> Option<String> {
        let exception = self.exception.as_ref()?;
        let class = exception["class"].as_str().unwrap_or("an exception");
        let message = Some(&exception["message"]).filter(|message| message.is_string());
        Some(message.map_or(class.to_owned(), |message| format!("{class}: {message}{}", ellipsis(&exception["cut"]))))
    }
}

fn ellipsis(is_cut: &Value) -> &'static str {
    if *is_cut == true { "…" } else { "" }
}

/// Such as `Card{holder="Ann", pin=<redacted>}` or `ArrayList[1, 2, … of 1000]`.
pub fn readable(value: &Value) -> String {
    let Value::Object(object) = value else { return value.to_string() };
    let class = value["class"].as_str().and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    let cut = ellipsis(&value["cut"]);
    let joined = |parts: Vec<String>, last: String| {
        parts.into_iter().chain(Some(last).filter(|last| !last.is_empty())).collect::<Vec<_>>().join(", ")
    };
    if let Some(items) = value["items"].as_array() {
        let rest = if cut.is_empty() || value["size"].is_null() {
            cut.to_owned()
        } else {
            format!("… of {}", value["size"])
        };
        format!("{}[{}]", class.strip_suffix("[]").unwrap_or(class), joined(items.iter().map(readable).collect(), rest))
    } else if let Some(fields) = value["fields"].as_object() {
        format!("{class}{{{}}}", joined(named(fields), cut.to_owned()))
    } else if let Some((key, value)) = object.get("key").zip(object.get("value")) {
        format!("{}={}", readable(key), readable(value))
    } else if let Some(text) = object.get("text") {
        format!("{text}{cut}")
    } else if value["redacted"] == true {
        "<redacted>".to_owned()
    } else {
        "…".to_owned()
    }
}

fn named(fields: &Map<String, Value>) -> Vec<String> {
    fields.iter().map(|(name, value)| format!("{name}={}", readable(value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_cut_and_each_secret_shows() {
        let map =
            json!({"class": "java.util.HashMap", "size": 1, "items": [{"key": "pin", "value": {"redacted": true}}]});
        let array = json!({"class": "int[]", "size": 9, "items": [1], "cut": true});
        let text = json!({"class": "java.lang.String", "size": 300, "text": "a\"", "cut": true});
        let card = json!({"class": "a.Card", "fields": {"m": map, "a": array, "t": text, "n": null}, "cut": true});
        assert_eq!(readable(&card), r#"Card{m=HashMap["pin"=<redacted>], a=int[1, … of 9], t="a\""…, n=null, …}"#);
    }
}
