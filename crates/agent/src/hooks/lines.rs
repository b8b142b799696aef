//! `--watch Order.java:42`: hooks at the points of a line.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_control::SourceLine;
use callreel_model::Method;
use callreel_model::note::PatternMatches;
use callreel_recorder::raw::lock;
use callreel_rewrite::{Class, ClassPlan, Hook, Where};

use super::rules::Rule;
use super::sites::{self, Site, SiteWatch};
use super::{Hooks, OUT_OF_SITES};
use crate::jvm::{Heap, Jni};
use crate::probe_rules::ClassName;
use crate::{probe, retransform};

impl Hooks {
    fn watched_lines(&self) -> impl Iterator<Item = (&Arc<Rule>, &SourceLine)> {
        self.watching.rules.iter().filter_map(|rule| Some((rule, rule.target.line()?)))
    }

    /// Only its bytes tell from which file a class comes.
    pub(super) fn may_have_line(&self, class: ClassName<'_>) -> bool {
        !class.is_of_jdk && self.watched_lines().any(|(_, line)| line.may_hold(class.name))
    }

    pub(super) fn loaded_with_lines(&self, jni: Jni<'_>) -> HashSet<String> {
        let jvmti = self.calls.recording.agent.jvmti;
        let Some(heap) = self.watched_lines().next().and_then(|_| Heap::get(jvmti).ok()) else { return HashSet::new() };
        let is_watched = |file: String| self.watched_lines().any(|(_, line)| line.file == file);
        let classes =
            retransform::classes(jvmti, jni).into_iter().filter(|loaded| self.may_have_line(loaded.class_name()));
        classes
            .filter(|loaded| heap.source_file(loaded.class).is_some_and(is_watched))
            .map(|loaded| loaded.name)
            .collect()
    }

    /// Returns whether it has added any.
    pub(super) fn add_points(&self, name: ClassName<'_>, class: &Class<'_>, plan: &mut ClassPlan<'static>) -> bool {
        let source = class.source_file().filter(|_| self.may_have_line(name)).unwrap_or_default();
        let rules: Vec<_> =
            self.watched_lines().filter(|(_, it)| it.file == source && it.may_hold(name.name)).collect();
        let mut has_any = false;
        for (index, info) in
            class.methods().iter().enumerate().filter(|(_, info)| !rules.is_empty() && !info.is_bridge())
        {
            let lines = class.lines_of(info);
            rules.iter().for_each(|(rule, _)| lock(&rule.near_lines).extend(&lines));
            let method = Method {
                class: name.name.to_owned(),
                name: info.name(),
                signature: info.descriptor(),
                source: source.clone(),
            };
            for line in rules.iter().map(|(_, it)| it.line).filter(|line| lines.contains(line)).collect::<HashSet<_>>()
            {
                let own: Vec<_> = rules.iter().filter(|(_, it)| it.line == line).map(|(rule, _)| *rule).collect();
                for point in class.points(info, Where::Line(line)) {
                    let watch = SiteWatch::new(&self.watching, &own, &method, &point.variables, Some(line));
                    let id = self.calls.recording.agent.methods.id(&method).ok();
                    let site = id.and_then(|id| {
                        sites::add(self.number, &method, Site::new(&method, id, &point.variables, None, false, watch))
                    });
                    let Some(site) = site else {
                        self.calls.recording.warn_once(OUT_OF_SITES);
                        continue;
                    };
                    plan.add_point(index, point, Hook { class: probe::HOOK_CLASS, site });
                    own.iter().for_each(|rule| rule.has_code.store(true, Relaxed));
                    self.watching.methods.fetch_add(1, Relaxed);
                    has_any = true;
                }
            }
        }
        has_any
    }

    pub(super) fn line_scores(&self) -> impl Iterator<Item = PatternMatches> {
        self.watched_lines().map(|(rule, wanted)| {
            let has_code = rule.has_code.load(Relaxed);
            let lines = lock(&rule.near_lines);
            let near = lines.range(..wanted.line).next_back().into_iter().chain(lines.range(wanted.line..).next());
            let near = near.filter(|_| !has_code).map(|line| format!("{}:{line}", wanted.file)).collect();
            PatternMatches { option: "watch".to_owned(), pattern: wanted.to_string(), classes: has_code.into(), near }
        })
    }
}
