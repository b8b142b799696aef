//! Opens heap dumps.

use std::path::Path;

use callreel_control::start_of_existing;
use callreel_heap::{Dump, Heap};

use super::flags::read_mapping;
use crate::output::progress::ProgressBar;
use crate::output::warn;

/// For a command that takes traces too. What comes through a pipe is taken for a trace.
pub fn is_dump(path: &Path) -> bool {
    start_of_existing(path).is_some_and(|start| callreel_heap::is_dump(&start))
}

/// Tells of its caveats. Without `keeps_objects`, only the sums by class may be asked for.
pub fn open_dump(path: &Path, mapping: Option<&Path>, keeps_objects: bool) -> anyhow::Result<Dump> {
    let mapping = mapping.map(read_mapping).transpose()?;
    let mut dump = Dump::open(path, keeps_objects, &ProgressBar::default())?;
    if let Some(mapping) = mapping {
        let member = |class: &str, name: &str, is_method| mapping.restore_member(class, name, is_method);
        if dump.rename(|class| mapping.restore_class(class), member) == 0 {
            warn(&format!("The mapping renames no class of {}. Is it from another build?", dump.name));
        }
    }
    dump.caveats().iter().for_each(|(_, message)| warn(message));
    Ok(dump)
}

pub fn open_heap(path: &Path, mapping: Option<&Path>) -> anyhow::Result<Heap> {
    Ok(Heap::of(open_dump(path, mapping, true)?, &ProgressBar::default())?)
}
