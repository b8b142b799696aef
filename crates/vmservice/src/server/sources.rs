//! The source files that `--sources` names, by their packages and names.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::ZipArchive;

const ENDINGS: [&str; 4] = ["java", "kt", "scala", "groovy"];
const MOST_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug, thiserror::Error)]
#[error("--sources {path:?}: {cause}. Give a folder or a jar with .java, .kt, .scala or .groovy files")]
pub struct SourcesError {
    path: PathBuf,
    cause: io::Error,
}

enum Place {
    File(PathBuf),
    /// With the entry's index.
    Jar(PathBuf, usize),
}

/// The first file of a package and name wins.
#[derive(Default)]
pub struct Sources(BTreeMap<(String, String), Place>);

impl Sources {
    pub fn find(paths: &[PathBuf]) -> Result<Self, SourcesError> {
        let mut sources = Self::default();
        for path in paths {
            let found = if path.is_dir() { in_folder(path) } else { in_jar(path) };
            let found =
                found.and_then(
                    |found| if found.is_empty() { Err(io::Error::other("it has no sources")) } else { Ok(found) },
                );
            for (key, place) in found.map_err(|cause| SourcesError { path: path.clone(), cause })? {
                sources.0.entry(key).or_insert(place);
            }
        }
        Ok(sources)
    }

    /// Each one's package and name.
    pub(super) fn files(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.keys()
    }

    pub(super) fn text(&self, package: &str, name: &str) -> Option<String> {
        match self.0.get(&(package.to_owned(), name.to_owned()))? {
            Place::File(path) => read(File::open(path).ok()?).ok(),
            Place::Jar(path, index) => read(ZipArchive::new(File::open(path).ok()?).ok()?.by_index(*index).ok()?).ok(),
        }
    }
}

type Found = Vec<((String, String), Place)>;

fn in_folder(folder: &Path) -> io::Result<Found> {
    fs::read_dir(folder)?;
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let describe = |path: PathBuf| {
        let name = source_name(&path)?;
        Some(((package_of(&read(File::open(&path).ok()?).ok()?), name), Place::File(path)))
    };
    Ok(files.filter_map(describe).collect())
}

fn in_jar(path: &Path) -> io::Result<Found> {
    let mut jar = ZipArchive::new(io::BufReader::new(File::open(path)?))?;
    let mut found = Vec::new();
    for index in 0..jar.len() {
        if let Some(name) = jar.name_for_index(index).and_then(|name| source_name(Path::new(name))) {
            found.push(((package_of(&read(jar.by_index(index)?)?), name), Place::Jar(path.to_owned(), index)));
        }
    }
    Ok(found)
}

fn source_name(path: &Path) -> Option<String> {
    ENDINGS.contains(&path.extension()?.to_str()?).then(|| path.file_name()?.to_str().map(str::to_owned))?
}

fn read(file: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(MOST_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// By its declaration, since folders need not follow packages.
fn package_of(text: &str) -> String {
    let is_of_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '.' | '_' | '$' | '`');
    let declared = |line: &str| {
        let rest = line.trim_start().strip_prefix("package")?.strip_prefix(char::is_whitespace)?.trim_start();
        let (name, after) = rest.split_at(rest.find(|letter| !is_of_name(letter)).unwrap_or(rest.len()));
        (!after.trim_start().starts_with(char::is_alphabetic)).then(|| name.replace('`', ""))
    };
    text.lines().find_map(declared).unwrap_or_default()
}
