//! The short forms in which replies mention objects. A full object is its reference with more keys.

use callreel_analysis::text::readable_name;
use serde_json::{Value, json};

use super::catalog::{Catalog, ClassKey, FunctionKey, LibraryKey, ScriptKey};
use super::ids::Id;
use super::names::{self, ABSTRACT, FINAL, Group, NATIVE, STATIC};
use super::with;

/// `None` if the flags are not known.
pub fn has(access: Option<u32>, flag: u32) -> Option<bool> {
    access.map(|flags| flags & flag != 0)
}

/// Makes a reference into the object itself.
pub fn in_full(reference: Value, more: Value) -> Value {
    let kind = json!({"type": reference["type"].as_str().map(|kind| kind.trim_start_matches('@'))});
    with(with(reference, kind), more)
}

impl Catalog {
    pub fn reference(&self, kind: &str, id: Id, more: Value) -> Value {
        with(json!({"type": kind, "fixedId": true, "id": id.text(self)}), more)
    }

    /// DevTools hides the classes of a library that has a name.
    pub fn library_ref(&self, library: LibraryKey) -> Value {
        self.reference("@Library", Id::Library(library), json!({"name": "", "uri": self[library]}))
    }

    pub fn script_ref(&self, script: ScriptKey) -> Value {
        self.reference("@Script", Id::Script(script), json!({"uri": self[script].uri}))
    }

    pub fn location(&self, script: ScriptKey, line: usize) -> Value {
        json!({"type": "SourceLocation", "script": self.script_ref(script), "tokenPos": line, "endTokenPos": line, "line": line, "column": 1})
    }

    pub fn class_name(&self, class: ClassKey) -> &str {
        names::split_package(&self[class].name).1
    }

    pub fn class_ref(&self, class: ClassKey) -> Value {
        let name = self.class_name(class);
        let library = self.library_ref(self[class].library);
        let keys = json!({"name": name, "user_name": name, "_vmName": self[class].name, "library": library});
        self.reference("@Class", Id::Class(class), keys)
    }

    pub fn type_ref(&self, class: ClassKey) -> Value {
        let keys = json!({"kind": "Type", "name": self.class_name(class), "typeClass": self.class_ref(class)});
        self.reference("@Instance", Id::Type(class), keys)
    }

    pub fn field_ref(&self, class: ClassKey, index: usize) -> Value {
        let (field, declared) = &self[class].fields()[index];
        let keys = json!({
            "name": field.name,
            "user_name": field.name,
            "owner": self.class_ref(class),
            "declaredType": self.type_ref(*declared),
            "static": field.modifiers & STATIC != 0,
            "final": field.modifiers & FINAL != 0,
            "const": false,
        });
        self.reference("@Field", Id::Field(class, index), keys)
    }

    /// An implicit closure's name starts with what its own class's name adds to its owner's.
    pub fn function_name(&self, function: FunctionKey) -> String {
        let method = self.method(function);
        match method.class.strip_prefix(&self[self[function].owner].name) {
            None | Some("") => method.name.clone(),
            Some(made_class) => format!("{made_class}.{}", method.name),
        }
    }

    /// Such as `Order.total`.
    pub fn label(&self, function: FunctionKey) -> String {
        format!("{}.{}", self.class_name(self[function].owner), self.function_name(function))
    }

    pub fn is_static(&self, function: FunctionKey) -> Option<bool> {
        match self.method(function).name.as_str() {
            "<clinit>" => Some(true),
            "<init>" => Some(false),
            _ => has(self[function].access, STATIC),
        }
    }

    pub fn function_ref(&self, key: FunctionKey) -> Value {
        let function = &self[key];
        let method = self.method(key);
        let name = self.function_name(key);
        let (kind, kind_in_2014) = match (function.group, method.name.as_str()) {
            (_, "<init>") => ("Constructor", "kConstructor"),
            (_, "<clinit>") => ("FieldInitializer", "kStaticInitializer"),
            (Group::Functions, _) => ("RegularFunction", "kRegularFunction"),
            (Group::Closures, _) => ("ClosureFunction", "kClosureFunction"),
            (Group::ImplicitClosures, _) => ("ImplicitClosureFunction", "kImplicitClosureFunction"),
            (Group::Dispatchers, _) => ("DynamicInvocationForwarder", "kDynamicInvocationForwarder"),
        };
        let keys = json!({
            "name": name,
            "user_name": name,
            "_vmName": readable_name(method),
            "_descriptor": method.signature,
            "owner": self.class_ref(function.owner),
            "kind": kind_in_2014,
            "_kind": kind,
            "static": self.is_static(key),
            "const": false,
            "implicit": matches!(function.group, Group::ImplicitClosures | Group::Dispatchers),
            "abstract": has(function.access, ABSTRACT),
            "_native": has(function.access, NATIVE),
            "isGetter": false,
            "isSetter": false,
        });
        self.reference("@Function", Id::Function(key), keys)
    }
}
