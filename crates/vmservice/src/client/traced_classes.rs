//! The classes of one isolate group whose allocations are traced, and the sizes of their objects.
//!
//! An allocation's sample has no size, so allocations wait here until a profile of the heap has given it.

use std::collections::HashMap;

use callreel_model::Pattern;
use callreel_model::note::Allocation;

use super::names;
use super::replies::{AllocationProfile, ClassList};

/// Short-lived objects may be gone each time we look, and each look walks the heap.
const MOST_LOOKS: u32 = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Setup {
    #[default]
    Due,
    Asked,
    Done,
}

#[derive(Default)]
pub struct TracedClasses {
    pub setup: Setup,
    pub is_measuring: bool,
    /// By the number in their id, which is all that a sample gives.
    pub classes: HashMap<u64, TracedClass>,
}

pub struct TracedClass {
    pub id: String,
    pub name: String,
    bare_name: String,
    size: Option<Size>,
    looks: u32,
    waiting: Vec<Allocation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Fixed(u64),
    /// The objects differ, as lists and strings do.
    Mean(u64),
    Unknown,
}

impl Size {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Fixed(bytes) | Self::Mean(bytes) => bytes,
            Self::Unknown => 0,
        }
    }
}

impl TracedClass {
    pub fn matches(&self, pattern: &Pattern) -> bool {
        pattern.matches_class(&self.name) || pattern.matches_class(&self.bare_name)
    }

    pub fn hold(&mut self, allocation: Allocation) {
        self.waiting.push(allocation);
    }

    /// The allocations that need wait no longer, if there are any.
    pub fn release(&mut self, is_last_chance: bool) -> Option<(Size, Vec<Allocation>)> {
        let size = self.size.or(is_last_chance.then_some(Size::Unknown)).filter(|_| !self.waiting.is_empty())?;
        Some((size, std::mem::take(&mut self.waiting)))
    }

    fn needs_size(&self) -> bool {
        self.size.is_none() && !self.waiting.is_empty()
    }
}

impl TracedClasses {
    pub fn choose(&mut self, list: ClassList, patterns: &[Pattern]) {
        let numbered = list.classes.into_iter().filter_map(|class| {
            let number = number_in(&class.id)?;
            let name = names::of_class(&class);
            let class =
                TracedClass { id: class.id, name, bare_name: class.name, size: None, looks: 0, waiting: vec![] };
            patterns.iter().any(|pattern| class.matches(pattern)).then_some((number, class))
        });
        self.classes = numbered.collect();
        self.setup = Setup::Done;
    }

    pub fn needs_sizes(&self) -> bool {
        self.classes.values().any(TracedClass::needs_size)
    }

    /// `None` if the VM gave no profile.
    pub fn measure(&mut self, profile: Option<AllocationProfile>) {
        self.is_measuring = false;
        for member in profile.into_iter().flat_map(|profile| profile.members) {
            let class = number_in(&member.class.id).and_then(|number| self.classes.get_mut(&number));
            if let Some((class, mean)) = class.zip(member.bytes_current.checked_div(member.instances_current)) {
                let is_whole = mean * member.instances_current == member.bytes_current && mean % 8 == 0;
                class.size.get_or_insert(if is_whole { Size::Fixed(mean) } else { Size::Mean(mean) });
            }
        }
        for class in self.classes.values_mut().filter(|class| class.needs_size()) {
            class.looks += 1;
            class.size = (class.looks == MOST_LOOKS).then_some(Size::Unknown);
        }
    }
}

fn number_in(id: &str) -> Option<u64> {
    id.strip_prefix("classes/")?.parse().ok()
}
