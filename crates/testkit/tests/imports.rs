//! The top-level modules of a crate must not import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// What `lib.rs` or `main.rs` defines itself.
const ROOT: &str = "(root)";

/// For each module, those that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn tokens(source: &str) -> Vec<TokenTree> {
    source.parse::<TokenStream>().unwrap().into_iter().collect()
}

fn words(tokens: &[TokenTree]) -> Vec<String> {
    tokens.iter().map(TokenTree::to_string).collect()
}

/// The names that follow a path to the crate's root. `depth` is how many times `super` leads there.
fn names_from_root(tokens: &[TokenTree], depth: usize, names: &mut BTreeSet<String>) {
    let words = words(tokens);
    let supers = ["super", ":", ":"].repeat(depth);
    for (at, token) in tokens.iter().enumerate() {
        let before = &words[..at];
        let follows = |path: &[&str]| before.len() >= path.len() && before[before.len() - path.len()..] == *path;
        let is_from_root = follows(&["crate", ":", ":"]) || depth > 0 && follows(&supers);
        match token {
            TokenTree::Ident(name) if is_from_root => drop(names.insert(name.to_string())),
            TokenTree::Group(group) => {
                let inner: Vec<_> = group.stream().into_iter().collect();
                let is_module = at >= 2 && words[at - 2] == "mod" && group.delimiter() == Delimiter::Brace;
                if is_from_root {
                    names
                        .extend(self::words(&inner).split(|word| word == ",").filter_map(|path| path.first().cloned()));
                } else if !follows(&["mod", "tests"]) {
                    names_from_root(&inner, depth + usize::from(is_module), names);
                }
            }
            _ => {}
        }
    }
}

/// `files` are paths below `src` with their text.
fn imports(files: &[(String, String)]) -> Imports {
    let module_of = |path: &str| path.split(['/', '.']).next().unwrap().to_owned();
    let is_root = |path: &str| matches!(path, "lib.rs" | "main.rs");
    let mut homes: BTreeMap<_, _> = files.iter().map(|(path, _)| (module_of(path), module_of(path))).collect();
    let mut imports = Imports::new();
    let root = words(&tokens(&files.iter().find(|(path, _)| is_root(path)).unwrap().1));
    let modules = homes.clone();
    for item in root.split(|word| word == ";") {
        let start = item.iter().position(|word| word == "use").map_or(item.len(), |at| at + 1);
        if let [home, path @ ..] = &item[start..]
            && modules.contains_key(home)
        {
            let path = path.join(" ");
            let names = path.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !modules.contains_key(*it));
            homes.extend(names.map(|name| (name.to_owned(), home.clone())));
        } else {
            let used = item.windows(2).filter(|pair| pair[1] == ":" && modules.contains_key(&pair[0]));
            imports.entry(ROOT.to_owned()).or_default().extend(used.map(|pair| pair[0].clone()));
        }
    }
    for (path, source) in files.iter().filter(|(path, _)| !is_root(path) && !path.contains("tests")) {
        let depth = path.split('/').count() - usize::from(path.ends_with("/mod.rs"));
        let mut names = BTreeSet::new();
        names_from_root(&tokens(source), depth, &mut names);
        let imported = names.iter().map(|name| homes.get(name).map_or(ROOT, String::as_str).to_owned());
        imports.entry(module_of(path)).or_default().extend(imported.filter(|home| *home != module_of(path)));
    }
    imports
}

/// Leaves the imports that are on a circle, or on a way from one circle to another.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        let is_imported = |module: &String| before.values().any(|imported| imported.contains(module));
        imports.retain(|module, imported| {
            imported.retain(|other| before.contains_key(other));
            !imported.is_empty() && is_imported(module)
        });
        if imports == before {
            return imports;
        }
    }
}

fn source_files(folder: &Path, prefix: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    let files = entries.flat_map(|entry| match format!("{prefix}{}", entry.file_name().display()) {
        path if entry.path().is_dir() => source_files(&entry.path(), &(path + "/")),
        path if path.ends_with(".rs") => vec![(path, fs::read_to_string(entry.path()).unwrap())],
        _ => Vec::new(),
    });
    files.collect()
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let crates = fs::read_dir(callreel_testkit::repository().join("crates")).unwrap().map(|entry| entry.unwrap());
    let found: BTreeMap<_, _> =
        crates.map(|it| (it.file_name(), circles(imports(&source_files(&it.path().join("src"), ""))))).collect();
    assert!(found.len() > 10);
    let lines = found.iter().flat_map(|(name, circles)| {
        circles.iter().map(move |(module, imported)| format!("{}: {module} imports {imported:?}\n", name.display()))
    });
    let text: String = lines.collect();
    assert!(text.is_empty(), "{text}");
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let circle_with = |import: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::{A, Other};"),
            ("a.rs", "use crate::{b::B, c};"),
            ("b/mod.rs", "mod inner;"),
            ("b/inner.rs", import),
            ("c.rs", "// crate::a"),
        ];
        let files = files.map(|(path, source)| (path.to_owned(), source.to_owned()));
        circles(imports(&files)).into_keys().collect::<Vec<_>>()
    };
    for import in ["use crate::a::A;", "use crate::{c, Other};", "fn f() { m!(super::super::a::f()) }"] {
        assert_eq!(circle_with(import), ["a", "b"], "{import}");
    }
    for import in ["use super::a;", "use crate::c;", "mod tests { use crate::A; }"] {
        assert!(circle_with(import).is_empty(), "{import}");
    }
}
