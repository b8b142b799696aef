//! One HPROF file, after the first pass.

mod classes;
mod ids;
mod input;
mod records;
mod references;
mod scan;
mod sizes;
mod values;

use std::path::Path;

use callreel_source::Progress;
use foldhash::HashMap;

use crate::census::Census;
use crate::error::{HeapError, Problem};
pub use classes::{Class, Field};
use ids::Ids;
pub use input::is_dump;
use input::{Input, SHORT_READ_BYTES};
pub(crate) use records::RootKind;
use records::{Format, Place, Record, Records};
pub(crate) use references::Link;

/// The place in the file is kept for one of this many objects, and the others are found from there.
const PLACE_STRIDE: usize = 32;

pub struct Dump {
    pub name: String,
    pub census: Census,
    /// In step with the census's names.
    pub classes: Vec<Class>,
    pub objects: u64,
    is_cut: bool,
    pub has_exact_sizes: bool,
    has_known_layout: bool,
    input: Input,
    format: Format,
    ids: Ids,
    places: Vec<Place>,
    pub(crate) roots: Vec<Root>,
    /// The class and the method of each.
    pub(crate) frames: Vec<(String, String)>,
    class_of_object: HashMap<u32, u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub object: u32,
    pub kind: RootKind,
    pub thread: Option<u32>,
    pub frame: Option<usize>,
}

impl Dump {
    /// `-` is stdin. Without `keeps_objects`, only the census's sums may be asked for.
    pub fn open(path: &Path, keeps_objects: bool, progress: &dyn Progress) -> Result<Self, HeapError> {
        let name = path.display().to_string();
        let read = |input| scan::read(name.clone(), input, keeps_objects, progress);
        Input::open(path, progress).and_then(read).map_err(|problem| problem.of(&name))
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, HeapError> {
        scan::read(name.to_owned(), Input::Memory(bytes), true, &()).map_err(|problem| problem.of(name))
    }

    pub fn is_complete(&self) -> bool {
        !self.is_cut
    }

    /// What a reader must know, by kind.
    pub fn caveats(&self) -> Vec<(&'static str, String)> {
        let cut = format!(
            "{} is cut short at byte {}, so it lacks the later objects and maybe the roots. Counts and sizes are lower bounds.",
            self.name,
            self.input.size()
        );
        let estimated = if self.has_known_layout {
            "Threads and a few other classes of the JDK are up to 300 bytes an object larger than shown, since a dump by \
             ZGC or Shenandoah hides their padding. Other sizes are exact."
                .to_owned()
        } else {
            format!("Sizes are estimates: {} does not show how its runtime lays out objects.", self.name)
        };
        let all = [(self.is_cut, ("cut", cut)), (!self.has_exact_sizes, ("estimated", estimated))];
        all.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat)).collect()
    }

    /// Gives classes and their members other names, and returns how many classes got one.
    pub fn rename(
        &mut self,
        of_class: impl Fn(&str) -> String,
        of_member: impl Fn(&str, &str, bool) -> Option<String>,
    ) -> usize {
        for (class, method) in &mut self.frames {
            *method = of_member(class, method, true).unwrap_or(std::mem::take(method));
            *class = of_class(class);
        }
        let mut renamed = 0;
        for (class, name) in self.classes.iter_mut().zip(&mut self.census.class_names) {
            for field in class.fields.iter_mut().chain(class.statics.iter_mut().map(|(field, _)| field)) {
                field.name = of_member(name, &field.name, false).map_or(field.name.clone(), Into::into);
            }
            let restored = of_class(name);
            renamed += usize::from(restored != *name);
            *name = restored;
        }
        renamed
    }

    /// The class for which the object stands, if any.
    pub fn class_of_object(&self, object: u32) -> Option<u32> {
        self.class_of_object.get(&object).copied()
    }

    /// The loader of the class for which the object stands.
    pub(crate) fn loader_of(&self, object: u32) -> Option<u32> {
        self.ids.object(self.classes[self.class_of_object(object)? as usize].loader)
    }

    /// The object's record, with the cursor at its body.
    fn record(&self, object: u32) -> Result<(Record, Records<'_>), Problem> {
        let mut records =
            Records::new(&self.input, self.format, self.places[object as usize / PLACE_STRIDE], SHORT_READ_BYTES);
        let mut before = object as usize % PLACE_STRIDE;
        loop {
            match records.next()?.ok_or_else(|| records.damage(CHANGED))? {
                Record::Outer(..) | Record::Root { .. } => {}
                record if before == 0 => return Ok((record, records)),
                _ => before -= 1,
            }
        }
    }
}

const CHANGED: &str = "it changed while it was being read";
