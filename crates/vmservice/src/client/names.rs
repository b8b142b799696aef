//! Dart's names in the shape of Java's, so that patterns and `--group` work on them.
//!
//! A library stands where a package would, and is itself the class of its top-level functions:
//! `total` of `Order` in `package:shop/src/order.dart` is `shop.src.order.Order.total`.

use callreel_model::Method;

use super::replies::{Location, Named, ProfileFunction};

const CLOSURE: &str = "<anonymous closure>";

pub fn of_function(listed: &ProfileFunction) -> Method {
    let Some(function) = listed.function.as_ref().filter(|function| !function.name.is_empty()) else {
        return unlisted();
    };
    if function.owner.is_none() {
        let kind = if listed.kind.is_empty() { "native".to_owned() } else { listed.kind.to_lowercase() };
        let name = function.name.trim_start_matches("[Native] ").trim_start_matches("[Stub] ");
        return placeholder(&format!("({kind})"), name);
    }
    let mut names = vec![own_name(function)];
    let mut owner = function.owner.as_deref();
    while let Some(outer) = owner.filter(|owner| owner.r#type.ends_with("Function")) {
        names.insert(0, own_name(outer));
        owner = outer.owner.as_deref();
    }
    let script = function.location.as_ref().and_then(|location| location.script.as_ref()?.uri.clone());
    let class = owner.map_or_else(|| "(unknown)".to_owned(), of_class);
    Method { source: script.unwrap_or_default(), ..placeholder(&class, &names.join(".")) }
}

/// Also takes a library.
pub fn of_class(class: &Named) -> String {
    match (&class.uri, class.library.as_ref().and_then(|library| library.uri.as_ref())) {
        (Some(uri), _) => of_library(uri),
        (None, Some(uri)) => format!("{}.{}", of_library(uri), class.name),
        (None, None) => class.name.clone(),
    }
}

/// Stands for a function that a reply names and does not list.
pub fn unlisted() -> Method {
    placeholder("(unknown)", "(unlisted function)")
}

/// Stands for the outer frames of a stack that the VM has cut.
pub fn cut_frames() -> Method {
    placeholder("(unknown)", "(outer frames)")
}

/// Stands for what the VM did while no Dart code was on the stack.
pub fn vm_activity(tag: &str) -> Method {
    placeholder("(vm)", tag)
}

/// Dart has no overloads, so a signature has nothing to tell.
fn placeholder(class: &str, name: &str) -> Method {
    Method { class: class.to_owned(), name: name.to_owned(), signature: "()".to_owned(), source: String::new() }
}

fn own_name(function: &Named) -> String {
    match &function.location {
        Some(Location { line: Some(line), column: Some(column), .. }) if function.name == CLOSURE => {
            format!("<closure {line}:{column}>")
        }
        _ => function.name.clone(),
    }
}

fn of_library(uri: &str) -> String {
    let path = match uri.split_once(':') {
        Some(("dart", _)) => uri,
        Some(("package", path)) => path,
        // The folders of a file would differ from one checkout to the next.
        _ => uri.rsplit('/').next().unwrap_or(uri),
    };
    path.strip_suffix(".dart").unwrap_or(path).trim_end_matches('/').replace(['/', ':'], ".")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn name(kind: &str, function: Value) -> String {
        let method = of_function(&serde_json::from_value(json!({"kind": kind, "function": function})).unwrap());
        format!("{}::{}", method.class, method.name)
    }

    #[test]
    fn libraries_stand_for_packages_and_closures_differ_by_position() {
        let library = |uri| json!({"type": "@Library", "name": "", "uri": uri});
        let class = json!({"type": "@Class", "name": "Order", "library": library("package:shop/src/order.dart")});
        let total = json!({"type": "@Function", "name": "total", "owner": class});
        let closure =
            json!({"type": "@Function", "name": CLOSURE, "owner": total, "location": {"line": 9, "column": 4}});
        assert_eq!(name("Dart", total), "shop.src.order.Order::total");
        assert_eq!(name("Dart", closure), "shop.src.order.Order::total.<closure 9:4>");
        assert_eq!(name("Dart", json!({"name": "print", "owner": library("dart:core")})), "dart.core::print");
        assert_eq!(name("Dart", json!({"name": "main", "owner": library("file:///a/b/tool.dart")})), "tool::main");
        assert_eq!(name("Dart", json!({"name": "run", "owner": library("package:com.acme/")})), "com.acme::run");
        assert_eq!(name("Stub", json!({"name": "[Stub] Allocate Order"})), "(stub)::Allocate Order");
        assert_eq!(name("Dart", Value::Null), "(unknown)::(unlisted function)");
    }
}
