//! Which classes are traced, and which get probes for that.

use std::collections::{BTreeMap, BTreeSet};

use callreel_control::AllocPattern;
use callreel_rewrite::{AllocationProbes, Class, ClassPlan};

use crate::untraceable;

pub const PROBE_CLASS: &str = "java/lang/CallreelProbeAlloc";

/// The JVM and its compilers make objects of these without running a constructor.
const MADE_BY_JVM: [&str; 15] = [
    "java.lang.Object",
    "java.lang.Class",
    "java.lang.String",
    "java.lang.StackTraceElement",
    "java.lang.Boolean",
    "java.lang.Byte",
    "java.lang.Character",
    "java.lang.Short",
    "java.lang.Integer",
    "java.lang.Long",
    "java.lang.Float",
    "java.lang.Double",
    "java.lang.reflect.Constructor",
    "java.lang.reflect.Field",
    "java.lang.reflect.Method",
];

/// The methods that make an object of any class without its constructors, and their probes.
const FACTORIES: [(&str, (&str, &str)); 2] = [
    ("java.io.ObjectStreamClass", ("newInstance", "deserialised")),
    ("sun.misc.Unsafe", ("allocateInstance", "unconstructed")),
];

/// Whether only the JVM's allocation events see every object of the class.
pub fn needs_events(class: &str) -> bool {
    class.ends_with("[]") || MADE_BY_JVM.contains(&class)
}

#[derive(Clone, Default)]
pub struct Targets {
    pub wanted: Vec<AllocPattern>,
    /// Classes that were switched on or off by name, whatever the patterns say.
    switched: BTreeMap<String, bool>,
    /// Superclasses whose code may clone objects of a traced class.
    pub cloning: BTreeSet<String>,
    /// Objects of the classes that are not traced are taken from the JVM's events.
    pub has_all_others: bool,
}

impl Targets {
    pub fn new(wanted: &[String]) -> Self {
        Self { wanted: wanted.iter().filter_map(|text| AllocPattern::new(text)).collect(), ..Self::default() }
    }

    pub fn switch(&mut self, class: &str, is_on: bool) {
        self.switched.insert(class.to_owned(), is_on);
        if !self.has_probes() {
            self.cloning.clear();
        }
    }

    pub fn traces(&self, class: &str) -> bool {
        let is_wanted = || self.wanted.iter().any(|wanted| wanted.matches(class)) && !untraceable::is_hidden(class);
        self.switched.get(class).copied().unwrap_or_else(is_wanted)
    }

    /// The names and patterns that are on.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let patterns = self.wanted.iter().map(|wanted| &wanted.text).filter(|text| !self.switched.contains_key(*text));
        patterns.chain(self.switched.iter().filter(|(_, is_on)| **is_on).map(|(class, _)| class)).map(String::as_str)
    }

    pub fn has_probes(&self) -> bool {
        self.texts().any(|text| !needs_events(text))
    }

    /// A traced class or pattern that needs the JVM's events.
    pub fn first_needing_events(&self) -> Option<&str> {
        let named = self.texts().find(|text| text.ends_with("[]"));
        named
            .or(MADE_BY_JVM.into_iter().find(|class| self.traces(class)))
            .or(self.has_all_others.then_some("all classes"))
    }

    pub fn plan(&self, name: &str, class: &Class<'_>) -> Option<ClassPlan<'static>> {
        let mut probes = self.probes_for(name)?;
        probes.constructed.take_if(|_| class.is_abstract());
        Some(class.plan_allocations(probes))
    }

    pub fn probes_for(&self, class: &str) -> Option<AllocationProbes<'static>> {
        let is_traced = self.traces(class) && !needs_events(class);
        let factory = FACTORIES.into_iter().find(|(factory, _)| *factory == class && self.has_probes());
        let probes = AllocationProbes {
            class: PROBE_CLASS,
            constructed: is_traced.then_some("constructed"),
            cloning: (is_traced || self.cloning.contains(class)).then_some(["cloning", "superCloning"]),
            returning: factory.map(|(_, returning)| returning),
        };
        (probes.cloning.is_some() || probes.returning.is_some()).then_some(probes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_class_and_brackets_must_agree() {
        let targets = Targets::new(&["a.Order".into(), "b.*Dao".into(), "byte[]".into(), "c.**[][]".into()]);
        let traced = ["a.Order", "b.UserDao", "byte[]", "c.d.E[][]"];
        let others = ["a.Order$Line", "a.Order[]", "b.UserDao$1", "byte[][]", "c.d.E[]", "c.d.E"];
        assert_eq!((traced.map(|it| targets.traces(it)), others.map(|it| targets.traces(it))), ([true; 4], [false; 6]));
    }

    #[test]
    fn switching_the_last_class_off_leaves_no_probes_and_no_events() {
        let mut targets = Targets::new(&["a.Order".into(), "java.lang.String".into()]);
        assert!(targets.probes_for("sun.misc.Unsafe").is_some() && targets.probes_for("java.lang.String").is_none());
        assert_eq!(targets.first_needing_events(), Some("java.lang.String"));
        ["a.Order", "java.lang.String"].into_iter().for_each(|class| targets.switch(class, false));
        assert_eq!(["a.Order", "sun.misc.Unsafe"].map(|class| targets.probes_for(class)), [None; 2]);
        assert_eq!(targets.first_needing_events(), None);
    }
}
