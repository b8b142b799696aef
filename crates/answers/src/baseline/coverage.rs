//! Which code a recording saw.

use std::collections::BTreeSet;
use std::fmt;

use callreel_model::Pattern;
use callreel_model::note::Settings;
use callreel_source::Notes;

use crate::changes::split_key;

/// The flags of `record` that decide which calls are counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Coverage {
    pub include: BTreeSet<String>,
    pub exclude: BTreeSet<String>,
    pub skips_trivial: bool,
    pub is_attached: bool,
    pub lacks_labels: bool,
}

impl Coverage {
    /// `None` if the trace does not tell.
    pub fn of(notes: &Notes) -> Option<Self> {
        let settings = notes.settings.as_ref()?;
        let patterns = |option: &str| {
            notes.patterns.iter().filter(|it| it.option == option).map(|it| it.pattern.clone()).collect()
        };
        let coverage = Self {
            include: patterns("include"),
            exclude: patterns("exclude"),
            skips_trivial: settings.property(Settings::TRIVIAL_METHODS).is_some(),
            is_attached: settings.property(Settings::ATTACHED).is_some(),
            lacks_labels: settings
                .options
                .as_ref()
                .is_some_and(|options| options.split(',').any(|it| it == "no-labels")),
        };
        (settings.options.is_some() || coverage != Self::default()).then_some(coverage)
    }

    pub fn words(&self) -> Vec<&str> {
        let lists = [("--include", &self.include), ("--exclude", &self.exclude)];
        let patterns = lists.into_iter().flat_map(|(flag, list)| list.iter().flat_map(move |pattern| [flag, pattern]));
        let switches = [
            self.skips_trivial.then_some("--skip-trivial"),
            self.lacks_labels.then_some("--no-labels"),
            self.is_attached.then_some("--pid"),
        ];
        let words: Vec<_> = patterns.chain(switches.into_iter().flatten()).collect();
        if words.is_empty() { vec!["defaults"] } else { words }
    }

    pub fn from_words<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut coverage = Self::default();
        while let Some(word) = words.next() {
            match word {
                "--include" => _ = coverage.include.insert(words.next()?.to_owned()),
                "--exclude" => _ = coverage.exclude.insert(words.next()?.to_owned()),
                "--skip-trivial" => coverage.skips_trivial = true,
                "--pid" => coverage.is_attached = true,
                "--no-labels" => coverage.lacks_labels = true,
                "defaults" => {}
                _ => return None,
            }
        }
        Some(coverage)
    }

    /// The first of these methods, by key, that its patterns leave out.
    pub fn first_left_out<'a>(&self, keys: impl Iterator<Item = &'a String>) -> Option<&'a String> {
        let parsed =
            |texts: &BTreeSet<String>| texts.iter().filter_map(|text| text.parse().ok()).collect::<Vec<Pattern>>();
        let include = parsed(&self.include);
        let exclude = parsed(&self.exclude);
        let is_left_out = |key: &&String| {
            let (class, name) = split_key(key);
            let includes = |pattern: &Pattern| pattern.matches_name(class, name) || pattern.matches_lambda(class, name);
            !(include.is_empty() || include.iter().any(includes))
                || exclude.iter().any(|it| it.matches_name(class, name))
        };
        keys.filter(is_left_out).min()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}
