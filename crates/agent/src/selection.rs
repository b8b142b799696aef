//! Decides which methods are traced, and keeps the score of each pattern.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use callreel_control::RecordOptions;
use callreel_model::note::PatternMatches;
use callreel_model::{Method, Pattern};
use callreel_recorder::raw::lock;

use crate::{near_names, untraceable};

const MOST_KEPT_NAMES: usize = 10_000;

/// A class by its name, with dots, and by who loaded it.
#[derive(Clone, Copy)]
pub struct ClassName<'a> {
    pub name: &'a str,
    /// It came from the boot or the platform loader, or reflection generated it.
    pub is_of_jdk: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Include,
    Exclude,
    Time,
    /// The trigger with this number.
    When(u32),
}

struct Rule {
    role: Role,
    pattern: Pattern,
    score: Mutex<Score>,
}

#[derive(Default)]
struct Score {
    /// Hashes of names, so that a class counts once however often it is loaded.
    classes: HashSet<u64>,
    /// Methods of the classes that the pattern names, kept while it has matched none of them.
    unmatched_methods: BTreeSet<(String, String)>,
}

pub struct Selection {
    rules: Vec<Rule>,
    hasher: RandomState,
}

/// The rules that name one class.
pub struct ClassRules<'a> {
    rules: Vec<&'a Rule>,
    is_included_by_default: bool,
    is_of_jdk: bool,
}

/// Whether the patterns keep a sampled frame or a piece of compiled code. With no `--include`, the JDK's count too.
pub fn is_named(options: &RecordOptions, method: &Method) -> bool {
    let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(&method.class, &method.name));
    (options.include.is_empty() || is_in(&options.include)) && !is_in(&options.exclude)
}

impl Selection {
    pub fn new(options: &RecordOptions) -> Self {
        let lists = [(Role::Include, &options.include), (Role::Exclude, &options.exclude), (Role::Time, &options.time)];
        let rule = |role, pattern: &Pattern| Rule { role, pattern: pattern.clone(), score: Mutex::default() };
        let rules = lists.into_iter().flat_map(|(role, list)| list.iter().map(move |pattern| rule(role, pattern)));
        let triggers = options.when.iter().zip(0..).map(|(trigger, number)| rule(Role::When(number), &trigger.pattern));
        Self { rules: rules.chain(triggers).collect(), hasher: RandomState::new() }
    }

    /// Whether the class is included, before any exclusion. A trigger includes its methods, but not the JDK's.
    pub fn includes(&self, class: ClassName<'_>) -> bool {
        let brings_in =
            |rule: &Rule| rule.role == Role::Include || matches!(rule.role, Role::When(_)) && !class.is_of_jdk;
        let is_named = || self.rules.iter().any(|rule| brings_in(rule) && rule.pattern.matches_class(class.name));
        (!self.has_includes() && !class.is_of_jdk || is_named()) && !untraceable::is_hidden(class.name)
    }

    pub fn has_includes(&self) -> bool {
        self.rules.iter().any(|rule| rule.role == Role::Include)
    }

    /// Scores the patterns against an included class.
    pub fn rules_for(&self, class: ClassName<'_>, method_names: &[String]) -> ClassRules<'_> {
        let ClassName { name: class, is_of_jdk } = class;
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.pattern.matches_class(class)).collect();
        for Rule { pattern, score, .. } in &rules {
            let mut score = lock(score);
            if pattern.method_part().is_none() || method_names.iter().any(|name| pattern.matches_method_name(name)) {
                score.classes.insert(self.hasher.hash_one(class));
                score.unmatched_methods.clear();
            } else if score.classes.is_empty() && score.unmatched_methods.len() < MOST_KEPT_NAMES {
                score.unmatched_methods.extend(method_names.iter().map(|name| (class.to_owned(), name.clone())));
            }
        }
        ClassRules { rules, is_included_by_default: !self.has_includes(), is_of_jdk }
    }

    /// `loaded` lists each class with whether it is the JDK's. It is called only if a pattern matched nothing.
    pub fn scores(&self, loaded: impl FnOnce() -> Vec<(String, bool)>) -> Vec<PatternMatches> {
        let loaded = std::cell::LazyCell::new(loaded);
        let score = |Rule { role, pattern, score }: &Rule| {
            let (classes, methods) = {
                let mut score = lock(score);
                (score.classes.len() as u64, std::mem::take(&mut score.unmatched_methods))
            };
            let near = if classes > 0 {
                Vec::new()
            } else if !methods.is_empty() {
                near_names::of_method(pattern, &methods)
            } else {
                let in_reach = loaded.iter().map(|(name, is_of_jdk)| ClassName { name, is_of_jdk: *is_of_jdk });
                let in_reach =
                    in_reach.filter(|class| matches!(role, Role::Include | Role::When(_)) || self.includes(*class));
                near_names::of_class(pattern, in_reach.map(|class| class.name))
            };
            PatternMatches { option: role.option().to_owned(), pattern: pattern.to_string(), classes, near }
        };
        self.rules.iter().map(score).collect()
    }
}

impl ClassRules<'_> {
    pub fn traces(&self, method: &str) -> bool {
        let is_trigger = || !self.is_of_jdk && self.triggers(method) != 0;
        (self.is_included_by_default || self.names(Role::Include, method) || is_trigger())
            && !self.names(Role::Exclude, method)
    }

    /// A bit for each trigger that names the method.
    pub fn triggers(&self, method: &str) -> u32 {
        let bit = |rule: &&Rule| match rule.role {
            Role::When(number) if rule.pattern.matches_method_name(method) => 1u32.checked_shl(number),
            _ => None,
        };
        self.rules.iter().filter_map(bit).sum()
    }

    pub fn always_times(&self, method: &str) -> bool {
        self.names(Role::Time, method)
    }

    /// Whether an `--include` names it after `::`, and so asks for each of its calls.
    pub fn singles_out(&self, method: &str) -> bool {
        let has_method_part = |rule: &&&Rule| rule.role == Role::Include && rule.pattern.method_part().is_some();
        self.rules.iter().filter(has_method_part).any(|rule| rule.pattern.matches_method_name(method))
    }

    fn names(&self, role: Role, method: &str) -> bool {
        self.rules.iter().any(|rule| rule.role == role && rule.pattern.matches_method_name(method))
    }
}

impl Role {
    fn option(self) -> &'static str {
        match self {
            Self::Include => "include",
            Self::Exclude => "exclude",
            Self::Time => "time",
            Self::When(_) => "when",
        }
    }
}
