//! Decides which methods are traced, and keeps the score of each pattern.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use callreel_control::RecordOptions;
use callreel_model::note::PatternMatches;
use callreel_model::{Method, Pattern, Reading};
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
    Watch,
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

pub struct ProbeRules {
    rules: Vec<Rule>,
    hasher: RandomState,
}

/// A method's name and descriptor.
pub type Member = (String, String);

/// The rules that name one class.
pub struct ClassRules<'a> {
    rules: Vec<(Role, &'a Reading)>,
    is_included_by_default: bool,
    is_of_jdk: bool,
}

/// Whether the patterns keep a sampled frame or a piece of compiled code. With no `--include`, the JDK's count too.
pub fn is_named(options: &RecordOptions, method: &Method) -> bool {
    let includes = |pattern: &Pattern| {
        pattern.matches(method)
            || pattern.matches_lambda(&method.class, &method.name)
            || method.class.contains('$') && pattern.with_lambda_classes().matches(method)
    };
    (options.include.is_empty() || options.include.iter().any(includes))
        && !options.exclude.iter().any(|pattern| pattern.matches(method))
}

impl ProbeRules {
    pub fn new(options: &RecordOptions) -> Self {
        let lists = [(Role::Include, &options.include), (Role::Exclude, &options.exclude), (Role::Time, &options.time)];
        let rule = |role, pattern: &Pattern| {
            let pattern = if role == Role::Include { pattern.with_lambda_classes() } else { pattern.clone() };
            Rule { role, pattern, score: Mutex::default() }
        };
        let rules = lists.into_iter().flat_map(|(role, list)| list.iter().map(move |pattern| rule(role, pattern)));
        let triggers = options.when.iter().zip(0..).map(|(trigger, number)| rule(Role::When(number), &trigger.pattern));
        let watches = options.watch.iter().filter_map(|watch| Some(rule(Role::Watch, watch.target.pattern()?)));
        Self { rules: rules.chain(triggers).chain(watches).collect(), hasher: RandomState::new() }
    }

    /// Whether the class is included, before any exclusion. A trigger or a watch includes its methods, but not the JDK's.
    pub fn includes(&self, class: ClassName<'_>) -> bool {
        let brings_in = |rule: &Rule| {
            rule.role == Role::Include || matches!(rule.role, Role::When(_) | Role::Watch) && !class.is_of_jdk
        };
        let is_named = || self.rules.iter().any(|rule| brings_in(rule) && rule.pattern.matches_class(class.name));
        (!self.has_includes() && !class.is_of_jdk || is_named()) && !untraceable::is_hidden(class.name)
    }

    /// Whether the constructors of a class that may not be loaded yet will get probes, as far as its name tells.
    pub fn traces_constructors_of(&self, class: &str) -> bool {
        const JDK_PACKAGES: [&str; 7] = ["java.", "javax.", "jdk.", "sun.", "com.sun.net.", "org.w3c.", "org.xml."];
        let naming =
            |role| self.rules.iter().filter(move |it| it.role == role && it.pattern.matches_name(class, "<init>"));
        let are_included = !self.has_includes() || naming(Role::Include).any(|rule| !rule.pattern.has_parameters());
        let is_of_jdk = JDK_PACKAGES.iter().any(|package| class.starts_with(package));
        !is_of_jdk && are_included && naming(Role::Exclude).next().is_none()
    }

    pub fn has_includes(&self) -> bool {
        self.rules.iter().any(|rule| rule.role == Role::Include)
    }

    /// Scores the patterns against an included class.
    pub fn rules_for(&self, class: ClassName<'_>, members: &[Member]) -> ClassRules<'_> {
        let ClassName { name: class, is_of_jdk } = class;
        let mut rules = Vec::new();
        for Rule { role, pattern, score } in &self.rules {
            let readings: Vec<_> = pattern.readings_for(class).collect();
            if readings.is_empty() {
                continue;
            }
            rules.extend(readings.iter().map(|reading| (*role, *reading)));
            let has_member =
                |it: &Reading| members.iter().any(|(name, descriptor)| it.matches_member(name, descriptor));
            let mut score = lock(score);
            if readings.iter().any(|reading| reading.method.is_none() || has_member(reading)) {
                score.classes.insert(self.hasher.hash_one(class));
                score.unmatched_methods.clear();
            } else if score.classes.is_empty() && score.unmatched_methods.len() < MOST_KEPT_NAMES {
                score.unmatched_methods.extend(members.iter().map(|(name, _)| (class.to_owned(), name.clone())));
            }
        }
        ClassRules { rules, is_included_by_default: !self.has_includes(), is_of_jdk }
    }

    /// `loaded` lists each class with whether it is the JDK's. It is called only if a pattern matched nothing.
    pub fn scores(&self, loaded: impl FnOnce() -> Vec<(String, bool)>) -> Vec<PatternMatches> {
        let loaded = std::cell::LazyCell::new(loaded);
        let score = |Rule { role, pattern, score }: &Rule| {
            let (classes, methods) = {
                let score = lock(score);
                (score.classes.len() as u64, score.unmatched_methods.clone())
            };
            let near = if classes > 0 {
                Vec::new()
            } else if !methods.is_empty() {
                near_names::of_method(pattern, &methods)
            } else {
                let in_reach = loaded.iter().map(|(name, is_of_jdk)| ClassName { name, is_of_jdk: *is_of_jdk });
                let in_reach = in_reach.filter(|class| {
                    matches!(role, Role::Include | Role::When(_) | Role::Watch) || self.includes(*class)
                });
                near_names::of_class(pattern, in_reach.map(|class| class.name))
            };
            PatternMatches { option: role.option().to_owned(), pattern: pattern.to_string(), classes, near }
        };
        self.rules.iter().map(score).collect()
    }
}

impl ClassRules<'_> {
    pub fn traces(&self, method: &Member) -> bool {
        let is_trigger = || !self.is_of_jdk && (self.triggers(method) != 0 || self.names(Role::Watch, method));
        let is_lambda = || self.rules.iter().any(|(role, it)| *role == Role::Include && it.matches_lambda(&method.0));
        (self.is_included_by_default || self.names(Role::Include, method) || is_trigger() || is_lambda())
            && !self.names(Role::Exclude, method)
    }

    /// A bit for each trigger that names the method.
    pub fn triggers(&self, method: &Member) -> u32 {
        self.naming(method).fold(0, |bits, (role, _)| match role {
            Role::When(number) => bits | 1u32.checked_shl(number).unwrap_or(0),
            _ => bits,
        })
    }

    pub fn always_times(&self, method: &Member) -> bool {
        self.names(Role::Time, method) || self.names(Role::Watch, method)
    }

    /// Whether an `--include` names the method and not just its class, and so asks for each of its calls.
    pub fn singles_out(&self, method: &Member) -> bool {
        self.naming(method).any(|(role, reading)| role == Role::Include && reading.method.is_some())
    }

    fn names(&self, wanted: Role, method: &Member) -> bool {
        self.naming(method).any(|(role, _)| role == wanted)
    }

    fn naming(&self, (name, descriptor): &Member) -> impl Iterator<Item = (Role, &Reading)> {
        self.rules.iter().copied().filter(|(_, reading)| reading.matches_member(name, descriptor))
    }
}

impl Role {
    fn option(self) -> &'static str {
        match self {
            Self::Include => "include",
            Self::Exclude => "exclude",
            Self::Time => "time",
            Self::When(_) => "when",
            Self::Watch => "watch",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: ClassName = ClassName { name: "shop.Order", is_of_jdk: false };
    const LIST: ClassName = ClassName { name: "java.util.ArrayList", is_of_jdk: true };

    fn rules(options: &str) -> ProbeRules {
        ProbeRules::new(&options.parse().unwrap())
    }

    fn traced(rules: &ProbeRules, class: ClassName, names: &[&str]) -> Vec<String> {
        let members: Vec<_> = names.iter().map(|name| ((*name).to_owned(), "()V".to_owned())).collect();
        let Some(of_class) = rules.includes(class).then(|| rules.rules_for(class, &members)) else { return Vec::new() };
        members.iter().filter(|member| of_class.traces(member)).map(|(name, _)| name.clone()).collect()
    }

    #[test]
    fn the_jdk_is_traced_only_when_it_is_included() {
        assert_eq!(traced(&rules("mode=trace"), ORDER, &["total"]), ["total"]);
        assert!(traced(&rules("mode=trace"), LIST, &["add"]).is_empty());
        assert_eq!(traced(&rules("include=java.util.*::add"), LIST, &["add", "get"]), ["add"]);
        assert!(traced(&rules("include=java.util.**"), ORDER, &["total"]).is_empty());
    }

    #[test]
    fn a_method_brings_its_lambdas_and_an_exclusion_wins() {
        let rules = rules("include=Order::to*,exclude=Order::toString");
        let all = ["total", "lambda$total$0", "toString", "add", "lambda$add$1"];
        assert_eq!(traced(&rules, ORDER, &all), ["total", "lambda$total$0"]);
    }

    #[test]
    fn a_class_scores_once_and_a_misspelt_method_gets_near_names() {
        let rules = rules("include=shop.Order,time=shop.Order::totl");
        (0..2).for_each(|_| drop(traced(&rules, ORDER, &["total"])));
        let scores = rules.scores(Vec::new);
        assert_eq!([scores[0].classes, scores[1].classes], [1, 0]);
        assert_eq!(scores[1].near, ["shop.Order::total"]);
    }

    #[test]
    fn constructors_count_as_traced_only_where_that_is_certain() {
        assert!(rules("mode=trace").traces_constructors_of("shop.Order"));
        assert!(!rules("mode=trace").traces_constructors_of("java.util.ArrayList"));
        assert!(!rules("exclude=shop.**").traces_constructors_of("shop.Order"));
    }
}
