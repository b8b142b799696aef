//! What each format implements, and how it speaks to the user.

use std::cell::RefCell;
use std::io::{BufWriter, Write};

use callreel_analysis::units::count;
use callreel_analysis::{Caveat, Selection};
use callreel_model::Clocks;
use callreel_source::Progress;

use crate::about::About;
use crate::error::Result;

pub(crate) type Out<'a> = BufWriter<&'a mut (dyn Write + Send)>;

pub(crate) trait Writer {
    /// The clocks that later traces must have, given those of the first. `None` if any will do.
    fn needs(&self, _first: Clocks) -> Option<Clocks> {
        None
    }

    /// `clocks` is what [`Self::needs`] asked for, or else the selection's.
    fn add(&mut self, selection: &Selection, clocks: Clocks, progress: &dyn Progress, user: &User) -> Result;

    /// What the writer's own sums leave out.
    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }

    /// Asked once every trace has been added.
    fn holds_allocations(&self) -> bool {
        false
    }

    /// Must flush.
    fn finish(self: Box<Self>, about: &About, user: &User) -> Result;
}

/// Whoever is waiting for the export.
pub(crate) struct User<'a> {
    tell: &'a dyn Fn(&str),
    told: RefCell<Vec<String>>,
}

impl<'a> User<'a> {
    pub fn new(tell: &'a dyn Fn(&str)) -> Self {
        Self { tell, told: RefCell::default() }
    }

    /// Says a sentence at once, so that a hopeless export can be interrupted, and never again.
    pub fn tell(&self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        let mut told = self.told.borrow_mut();
        if !told.contains(&sentence) {
            (self.tell)(&sentence);
            told.push(sentence);
        }
    }

    pub fn too_big(&self, limit: u64, unit: &str, viewer: &str, more_advice: &str) {
        self.tell(format!(
            "The output passes {} {unit}, which may be too big for {viewer}. Cut it with --from and --until, --thread, \
             --focus or --hide{more_advice}.",
            count(limit)
        ));
    }
}
