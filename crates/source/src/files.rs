//! From a path to the bytes of a trace, with its other half if it is stored as two files.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use callreel_art::read::{self, IDENTIFY_BYTES, Input, Start};

use crate::store::Store;
use crate::unpack::{Compression, Unpacked, unpack};
use crate::{Problem, Progress, live_ring};

const COMPRESSION_SUFFIXES: [&str; 3] = ["", ".gz", ".zst"];

pub(crate) struct Files {
    /// The file with the events.
    pub main: Unpacked,
    /// A `.key` or `.sec` file.
    pub text_half: Option<Store>,
    /// Every file that was read.
    pub paths: Vec<PathBuf>,
}

impl From<Unpacked> for Files {
    fn from(main: Unpacked) -> Self {
        Self { main, text_half: None, paths: Vec::new() }
    }
}

pub(crate) fn open(path: &Path, progress: &dyn Progress) -> Result<Files, Problem> {
    if path == Path::new("-") {
        return unpack(io::stdin().lock(), 0, progress).map(Files::from);
    }
    // Android's own tools take the name that the two halves share.
    let path = &if path.exists() { None } else { sibling(path, "", ".key") }.unwrap_or_else(|| path.to_owned());
    let given = load(path, progress)?;
    let start = read::identify(&given.store.first_bytes(IDENTIFY_BYTES)?)?;
    // The contents say which half this could be; names serve only to find the other one.
    let other_path = match start {
        Start::Text if ends_with_text(&given.store)? => sibling(path, ".key", ".data").or(sibling(path, ".sec", "")),
        Start::Records => sibling(path, ".data", ".key"),
        Start::Stream if !ends_with_text(&given.store)? => {
            sibling(path, "", ".sec").or(sibling(path, ".trace", ".sec"))
        }
        _ => None,
    };
    let Some(other_path) = other_path else { return Ok(Files { paths: vec![path.clone()], ..given.into() }) };
    let other = load(&other_path, progress)?;
    let (main, text) = if start == Start::Text { (other, given) } else { (given, other) };
    Ok(Files { main, text_half: Some(text.store), paths: vec![path.clone(), other_path] })
}

fn load(path: &Path, progress: &dyn Progress) -> Result<Unpacked, Problem> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Problem::Folder);
    } else if !metadata.is_file() {
        return unpack(file, 0, progress);
    }
    let store = Store::File { file: file.try_clone()?, size: metadata.len() };
    match Compression::of(&store.first_bytes(4)?) {
        Some(_) => unpack(file, metadata.len(), progress),
        None => Ok(Unpacked {
            store: live_ring::steady_copy(&file, &store)?.unwrap_or(store),
            compression: None,
            is_cut: false,
        }),
    }
}

/// Whether the bytes end with the text part's last line.
fn ends_with_text(store: &Store) -> io::Result<bool> {
    let mut tail = vec![0; store.size().min(12) as usize];
    store.read_at(store.size() - tail.len() as u64, &mut tail)?;
    Ok(tail.trim_ascii_end().ends_with(b"*end"))
}

/// The file beside `path` whose name has `new` in place of the suffix `old`. Either may be compressed.
fn sibling(path: &Path, old: &str, new: &str) -> Option<PathBuf> {
    let without = |path: &Path, suffix: &str| match suffix.strip_prefix('.') {
        Some(extension) => (path.extension()? == extension).then(|| path.with_extension("")),
        None => Some(path.to_owned()),
    };
    let stems = COMPRESSION_SUFFIXES.iter().filter_map(|packed| without(&without(path, packed)?, old));
    let candidates = stems.flat_map(|stem| {
        COMPRESSION_SUFFIXES.map(|packed| OsString::from_iter([stem.as_os_str(), new.as_ref(), packed.as_ref()]))
    });
    candidates.map(PathBuf::from).find(|candidate| candidate.is_file())
}
