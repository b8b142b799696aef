//! Tests the comparisons of a rule on a call's values, and keeps the score of those that cannot be made.

use super::sites::{Root, Site, SiteRule, SiteWatch};
use super::values_of_call::{Arguments, Ending};
use crate::jvm::Value;
use crate::values::paths::{Failure, compare, compare_unwrapped, follow, worded};

/// `None` for a comparison of the result.
#[inline]
pub fn test_at_entry(
    site: &Site,
    watch: &SiteWatch,
    rule: &SiteRule,
    position: usize,
    call: &Arguments<'_>,
) -> Option<bool> {
    let comparison = &rule.rule.comparisons()[position];
    let path = &comparison.path;
    // The commonest case. Passing a value through the general steps would take longer than all the rest of the call.
    if let Root::Argument(argument) = rule.roots[position]
        && path.len() == 1
        && let Some(value) = site.parameters.get(argument).and_then(|place| call.primitive(*place))
        && let Ok(order) = compare_unwrapped(&value, &comparison.literal)
    {
        rule.rule.note_compared(position);
        return Some(comparison.operator.holds(order));
    }
    let start = match rule.roots[position] {
        Root::Result => return None,
        Root::Argument(argument) => call.get(site, argument).map(|value| (value, 1)).ok_or(Failure::Absent),
        Root::This => call.this().map(|this| (Value::Object(this), 1)).ok_or(Failure::Root(None)),
        Root::Other => field_or_static(watch, path, call),
    };
    Some(test(watch, rule, position, start))
}

pub fn test_result(site: &Site, watch: &SiteWatch, rule: &SiteRule, position: usize, ending: &Ending<'_>) -> bool {
    let failure = if site.result_type == b'V' { Failure::Root(None) } else { Failure::Absent };
    test(watch, rule, position, ending.result(site).map(|value| (value, 1)).ok_or(failure))
}

/// `start` is a value, and how many names of the path lead to it.
#[inline]
fn test(watch: &SiteWatch, rule: &SiteRule, position: usize, start: Result<(Value<'_>, usize), Failure>) -> bool {
    let comparison = &rule.rule.comparisons()[position];
    let outcome =
        start.and_then(|(value, used)| follow(value, &comparison.path, used)).and_then(|(value, is_whole)| {
            let order = compare(value, &comparison.literal)?;
            if is_whole {
                rule.rule.note_compared(position);
            }
            Ok(comparison.operator.holds(order))
        });
    outcome.unwrap_or_else(|failure| {
        if !matches!(failure, Failure::Absent) {
            rule.rule.note_error(position, || error_text(&failure, &comparison.path, watch));
        }
        false
    })
}

fn field_or_static<'a>(
    watch: &SiteWatch,
    path: &[String],
    call: &Arguments<'a>,
) -> Result<(Value<'a>, usize), Failure> {
    let classes = &watch.watching.classes;
    let name = &watch.method.class;
    let this = call.this();
    let own_class = this
        .as_ref()
        .map(|this| this.class.clone())
        .or_else(|| classes.find(call.objects, name, |class| class == name));
    classes.field_or_static(call.objects, (this, own_class), path)
}

fn error_text(failure: &Failure, path: &[String], SiteWatch { method, names, line, .. }: &SiteWatch) -> String {
    let line = line.map_or(String::new(), |line| format!(" at line {line}"));
    let variables: Vec<_> = names.iter().map(|(name, _)| name.as_str()).collect();
    worded(failure, path, &format!("{}.{}{line}", method.class, method.name), &variables)
}
