//! Numbers everything that a reply has named. Nothing is removed or renumbered, which is what keeps ids stable.
//!
//! A trace knows a class by its name, and a function by its name and descriptor. A JVM can have several of one name, in
//! different loaders or for different lambdas. Each gets its own number, and the first stands for the name.

use std::ops::Index;

use callreel_analysis::MethodTable;
use callreel_control::{ClassDetails, LoadedClass, Member, SourceFile};
use callreel_model::{Method, MethodIndex};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::names::{self, Group};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LibraryKey(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScriptKey(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassKey(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionKey(pub usize);

/// A source file.
pub struct Script {
    pub library: LibraryKey,
    pub uri: String,
    pub functions: Vec<FunctionKey>,
}

pub struct Class {
    pub name: String,
    pub library: LibraryKey,
    pub script: Option<ScriptKey>,
    /// By [`Group`].
    pub functions: [Vec<FunctionKey>; 4],
    /// `None` unless a live JVM or a dump was asked.
    pub details: Option<Details>,
    pub traces_allocations: bool,
    /// If it stands for one class of a live JVM or of a dump.
    pub jvm_id: Option<u64>,
}

pub struct Details {
    pub access: u32,
    pub superclass: Option<ClassKey>,
    pub interfaces: Vec<ClassKey>,
    /// Each with its type.
    pub fields: Vec<(Member, ClassKey)>,
}

pub struct Function {
    method: MethodIndex,
    declared_in: ClassKey,
    /// For an implicit closure this is the class where it is written, not the one that was made for it.
    pub owner: ClassKey,
    pub group: Group,
    pub index: usize,
    pub script: ScriptKey,
    /// From 1: the first that has its code, or else its place among the script's functions.
    pub line: usize,
    /// All that have its code, if lines are real.
    pub lines: Vec<u32>,
    pub access: Option<u32>,
}

#[derive(Default)]
pub struct Catalog {
    /// Lines are those of the source files, and not of an outline with one for each function.
    pub has_real_lines: bool,
    library_uris: IndexSet<String, RandomState>,
    scripts: IndexMap<String, Script, RandomState>,
    classes: Vec<Class>,
    classes_by_name: HashMap<String, ClassKey>,
    classes_by_jvm_id: HashMap<u64, ClassKey>,
    functions: Vec<Function>,
    methods: MethodTable,
    /// In step with `methods`.
    functions_by_name: Vec<FunctionKey>,
}

impl Catalog {
    pub fn library(&mut self, uri: String) -> LibraryKey {
        LibraryKey(self.library_uris.insert_full(uri).0)
    }

    /// The one that stands for this name.
    pub fn class(&mut self, name: &str) -> ClassKey {
        self.find_class(name).unwrap_or_else(|| {
            let class = self.add_class(name);
            self.classes_by_name.insert(name.to_owned(), class);
            class
        })
    }

    pub fn find_class(&self, name: &str) -> Option<ClassKey> {
        self.classes_by_name.get(name).copied()
    }

    pub fn loaded_class(&mut self, loaded: &LoadedClass) -> ClassKey {
        let class = self.class_with_id(loaded.id, &loaded.name);
        self.set_tracing(class, loaded.is_traced);
        class
    }

    pub fn class_with_id(&mut self, id: u64, name: &str) -> ClassKey {
        self.find_class_with_id(id).unwrap_or_else(|| {
            let first = self.class(name);
            let class = if self[first].jvm_id.is_some() { self.add_class(name) } else { first };
            self.classes[class.0].jvm_id = Some(id);
            self.classes_by_jvm_id.insert(id, class);
            class
        })
    }

    pub fn find_class_with_id(&self, id: u64) -> Option<ClassKey> {
        self.classes_by_jvm_id.get(&id).copied()
    }

    fn add_class(&mut self, name: &str) -> ClassKey {
        let library = self.library_of(names::split_package(name).0);
        let name = name.to_owned();
        let (script, functions, details, traces_allocations, jvm_id) = Default::default();
        self.classes.push(Class { name, library, script, functions, details, traces_allocations, jvm_id });
        ClassKey(self.classes.len() - 1)
    }

    pub fn knows(&self, method: &Method) -> bool {
        self.methods.find(method).is_some()
    }

    /// The one that stands for this name.
    pub fn function(&mut self, method: &Method) -> FunctionKey {
        self.find_function(method).unwrap_or_else(|| {
            let class = self.class(&method.class);
            self.add_function(class, method, None)
        })
    }

    fn find_function(&self, method: &Method) -> Option<FunctionKey> {
        self.methods.find(method).map(|index| self.functions_by_name[index.get()])
    }

    fn add_function(&mut self, declared_in: ClassKey, method: &Method, access: Option<u32>) -> FunctionKey {
        let key = FunctionKey(self.functions.len());
        let group = Group::of(&method.class, &method.name, access);
        let host = names::host_of_lambda_class(&method.class).filter(|_| group == Group::ImplicitClosures);
        let owner = host.map_or(declared_in, |host| self.class(host));
        let script = self.script_of(owner, if host.is_some() { "" } else { &method.source });
        let siblings = &mut self.classes[owner.0].functions[group as usize];
        let outline = &mut self.scripts[script.0];
        siblings.push(key);
        outline.functions.push(key);
        let index = siblings.len() - 1;
        let line = if self.has_real_lines { 1 } else { outline.functions.len() };
        let method = self.methods.intern(&method.clone().into());
        self.functions.push(Function {
            method,
            declared_in,
            owner,
            group,
            index,
            script,
            line,
            lines: Vec::new(),
            access,
        });
        self.functions_by_name.resize(self.methods.all().len(), key);
        key
    }

    fn script_of(&mut self, class: ClassKey, source: &str) -> ScriptKey {
        self[class].script.unwrap_or_else(|| {
            let file = if source.is_empty() { &names::usual_source(&self[class].name) } else { source };
            let script = self.script(self[class].library, file);
            *self.classes[class.0].script.insert(script)
        })
    }

    pub fn script(&mut self, library: LibraryKey, file: &str) -> ScriptKey {
        let uri = format!("{}{file}", self.library_uris[library.0]);
        let entry = self.scripts.entry(uri.clone());
        let key = ScriptKey(entry.index());
        entry.or_insert(Script { library, uri, functions: Vec::new() });
        key
    }

    pub fn library_of(&mut self, package: &str) -> LibraryKey {
        self.library(format!("package:{}/", if package.is_empty() { names::DEFAULT_PACKAGE } else { package }))
    }

    /// Empty for the default one.
    pub fn package(&self, library: LibraryKey) -> String {
        let name = self[library].trim_start_matches("package:").trim_end_matches('/');
        if name == names::DEFAULT_PACKAGE { "" } else { name }.to_owned()
    }

    pub fn source_file(&self, script: ScriptKey) -> SourceFile {
        let Script { library, uri, .. } = &self[script];
        SourceFile { package: self.package(*library), name: uri[self[*library].len()..].to_owned() }
    }

    /// Once for each class, whose members never change. A trace may have named some of its methods before.
    pub fn learn(&mut self, details: ClassDetails) {
        let ClassDetails { class: loaded, source_file, modifiers: access, superclass, fields, methods, .. } = details;
        let class = self.loaded_class(&loaded);
        let name = loaded.name;
        let source = source_file.unwrap_or_default();
        for Member { name: method, descriptor, modifiers: access, lines } in methods {
            let method = Method { class: name.clone(), name: method, signature: descriptor, source: source.clone() };
            let known = self.find_function(&method).filter(|known| self[*known].declared_in == class);
            let key = known.unwrap_or_else(|| self.add_function(class, &method, Some(access)));
            let function = &mut self.functions[key.0];
            function.access = Some(access);
            if let Some(&first) = lines.first().filter(|_| self.has_real_lines) {
                function.line = first.max(1) as usize;
                function.lines = lines;
            }
        }
        let superclass = superclass.map(|class| self.loaded_class(&class));
        let interfaces = details.interfaces.iter().map(|class| self.loaded_class(class)).collect();
        let typed = |field: Member| {
            let declared = self.class(names::types(&field.descriptor).first().unwrap_or(&field.descriptor));
            (field, declared)
        };
        let fields = fields.into_iter().map(typed).collect();
        self.classes[class.0].details = Some(Details { access, superclass, interfaces, fields });
    }

    pub fn set_tracing(&mut self, class: ClassKey, is_on: bool) {
        self.classes[class.0].traces_allocations = is_on;
    }

    pub fn method(&self, function: FunctionKey) -> &Method {
        &self.methods[self[function].method]
    }

    pub fn libraries(&self) -> impl ExactSizeIterator<Item = LibraryKey> + use<> {
        (0..self.library_uris.len()).map(LibraryKey)
    }

    pub fn scripts(&self) -> impl ExactSizeIterator<Item = ScriptKey> + use<> {
        (0..self.scripts.len()).map(ScriptKey)
    }

    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassKey> + use<> {
        (0..self.classes.len()).map(ClassKey)
    }
}

impl Class {
    pub fn fields(&self) -> &[(Member, ClassKey)] {
        self.details.as_ref().map_or(&[], |details| &details.fields)
    }
}

impl Index<LibraryKey> for Catalog {
    /// Its URI.
    type Output = str;

    fn index(&self, key: LibraryKey) -> &str {
        &self.library_uris[key.0]
    }
}

impl Index<ScriptKey> for Catalog {
    type Output = Script;

    fn index(&self, key: ScriptKey) -> &Script {
        &self.scripts[key.0]
    }
}

impl Index<ClassKey> for Catalog {
    type Output = Class;

    fn index(&self, key: ClassKey) -> &Class {
        &self.classes[key.0]
    }
}

impl Index<FunctionKey> for Catalog {
    type Output = Function;

    fn index(&self, key: FunctionKey) -> &Function {
        &self.functions[key.0]
    }
}
