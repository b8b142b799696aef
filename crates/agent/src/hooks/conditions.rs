//! Follows the path of a comparison through a call's values, and compares what it finds. Nothing is copied.

use std::cmp::Ordering;
use std::sync::Arc;

use callreel_control::{Comparison, Literal};
use callreel_recorder::raw::lock;

use super::sites::{Root, Site, SiteRule, SiteWatch};
use super::values_of_call::{Arguments, Ending};
use crate::jvm::{ClassInfo, Instance, Jni, Objects, Value};
use crate::{near_names, values};

const MOST_LISTED: usize = 12;
/// The local references that one step of a path may make.
const STEP_REFERENCES: usize = 64;

/// Why a comparison has no value. Its wording can wait, as only the first is told.
enum Failure {
    /// The path's first name stands for nothing.
    Root(Option<Arc<ClassInfo>>),
    /// With the position in the path.
    Field(usize, Option<Arc<ClassInfo>>),
    Type(&'static str),
    /// The call has no such value, which is no mistake.
    Absent,
}

/// `None` for a comparison of the result.
#[inline]
pub fn test_at_entry(
    site: &Site,
    watch: &SiteWatch,
    rule: &SiteRule,
    position: usize,
    call: &Arguments<'_>,
) -> Option<bool> {
    let path = &rule.rule.comparisons()[position].path;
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
            rule.rule.note_error(position, || worded(&failure, comparison, watch));
        }
        false
    })
}

/// A path through null ends in null. The result says whether all its names were found.
#[inline]
fn follow<'a>(mut value: Value<'a>, path: &[String], used: usize) -> Result<(Value<'a>, bool), Failure> {
    for (position, name) in path.iter().enumerate().skip(used) {
        value = match value {
            Value::Null => return Ok((Value::Null, false)),
            Value::Object(instance) => {
                instance.objects.jni.expect_references(STEP_REFERENCES);
                member(&instance, name).ok_or(Failure::Field(position, Some(instance.class)))?
            }
            _ => return Err(Failure::Field(position, None)),
        };
    }
    Ok((value, true))
}

fn member<'a>(instance: &Instance<'a>, name: &str) -> Option<Value<'a>> {
    let size = matches!(name, "size" | "length").then(|| values::size_of(instance)).flatten();
    let size = size.map(|size| Value::Integer(size as i64));
    size.or_else(|| instance.field(name)).or_else(|| instance.objects.static_field(&instance.class, name))
}

fn field_or_static<'a>(
    watch: &SiteWatch,
    path: &[String],
    call: &Arguments<'a>,
) -> Result<(Value<'a>, usize), Failure> {
    let objects = call.objects;
    let this = call.this();
    let own_class = match &this {
        Some(this) => Some(this.class.clone()),
        None => class_named(watch, objects, &watch.method.class, |class| class == watch.method.class),
    };
    let own =
        this.and_then(|this| this.field(&path[0])).or_else(|| objects.static_field(own_class.as_ref()?, &path[0]));
    if let Some(value) = own {
        return Ok((value, 1));
    }
    // By convention a class's name is the first with a capital, and those of its nested classes follow.
    let is_class_name = |name: &String| name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let first =
        path.iter().position(|name| name.starts_with(char::is_uppercase)).filter(|first| first + 1 < path.len());
    let Some(first) = first else { return Err(Failure::Root(own_class)) };
    let used = first + 1 + path[first + 1..path.len() - 1].iter().take_while(|name| is_class_name(name)).count();
    let wanted = path[..used].join(".");
    let is_wanted = |class: &str| is_class_named(class, &wanted);
    let class = class_named(watch, objects, &wanted, is_wanted).ok_or(Failure::Root(own_class))?;
    Ok((objects.static_field(&class, &path[used]).ok_or(Failure::Field(used, Some(class)))?, used + 1))
}

/// `wanted` may lack the package, and may have a dot before a nested class.
pub fn is_class_named(class: &str, wanted: &str) -> bool {
    let class = class.replace('$', ".");
    class.strip_suffix(&wanted.replace('$', ".")).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// Among those that are loaded. Loading one would run the program's code.
fn class_named(
    watch: &SiteWatch,
    objects: Objects<'_>,
    name: &str,
    is_it: impl Fn(&str) -> bool,
) -> Option<Arc<ClassInfo>> {
    let watching = &watch.watching;
    if let Some(known) = lock(&watching.classes).get(name) {
        return Some(known.clone());
    }
    let jvmti = objects.jvmti;
    let search = |jni: Jni<'_>| {
        let classes = jvmti.loaded_classes(jni).into_iter();
        let mut named = classes.filter(|class| jvmti.class_name(*class).is_some_and(|name| is_it(&name)));
        named.find_map(|class| Objects { jvmti, jni }.class_info(class))
    };
    let found = watching.class_searches.allows().then(|| objects.jni.with_frame(search))??;
    lock(&watching.classes).insert(name.to_owned(), found.clone());
    Some(found)
}

/// The order of the value against the literal, if they have one.
#[inline]
fn compare(value: Value<'_>, literal: &Literal) -> Result<Option<Ordering>, Failure> {
    let decimal = || match literal {
        Literal::Integer(number) => Ok(*number as f64),
        Literal::Decimal(number) => Ok(*number),
        _ => Err(Failure::Type("a number")),
    };
    Ok(match (values::unwrapped(value), literal) {
        (Value::Integer(number), Literal::Integer(other)) => Some(number.cmp(other)),
        (Value::Null, Literal::Null) => Some(Ordering::Equal),
        (Value::Null, _) | (_, Literal::Null) => None,
        (Value::Boolean(flag), Literal::Boolean(other)) => Some(flag.cmp(other)),
        (Value::Boolean(_), _) => return Err(Failure::Type("true or false")),
        (Value::Char(unit), Literal::Text(text)) => Some([unit].into_iter().cmp(text.encode_utf16())),
        (Value::Char(unit), _) => f64::from(unit).partial_cmp(&decimal()?),
        (Value::Integer(number), _) => (number as f64).partial_cmp(&decimal()?),
        (Value::Float(number), _) => number.partial_cmp(&(decimal()? as f32)),
        (Value::Double(number), _) => number.partial_cmp(&decimal()?),
        (Value::Object(instance), _) => match (instance.text_length(), big_decimal(&instance), literal) {
            (Some(_), _, Literal::Text(other)) => instance.text(other.len() + 1).map(|(text, _)| text.cmp(other)),
            (Some(_), ..) => return Err(Failure::Type("a text, which needs quotes")),
            (_, Some(number), _) => number.partial_cmp(&decimal()?),
            _ => return Err(Failure::Type("an object, so name one of its fields or compare it with null")),
        },
    })
}

fn big_decimal(instance: &Instance<'_>) -> Option<f64> {
    instance.class.is_a("java.math.BigDecimal").then_some(())?;
    let digits = instance.integer_at("intCompact").filter(|digits| *digits != i64::MIN)?;
    format!("{digits}e{}", -instance.integer_at("scale")?).parse().ok()
}

#[cold]
fn worded(failure: &Failure, Comparison { path, .. }: &Comparison, watch: &SiteWatch) -> String {
    let members = |class: &'_ Option<Arc<ClassInfo>>| {
        let names = class.iter().flat_map(|class| class.field_names().chain(class.static_names()));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let (problem, wanted, known) = match failure {
        Failure::Root(class) => {
            let method = &watch.method;
            let has_names = watch.names.first().is_none_or(|(name, _)| name != "arg0");
            let advice = if has_names { "" } else { " (its class was compiled without the names of parameters)" };
            let parameters = watch.names.iter().map(|(name, _)| name.clone());
            let problem = format!("{}.{} has nothing called {}{advice}", method.class, method.name, path[0]);
            (problem, &path[0], parameters.chain(members(class)).collect())
        }
        Failure::Field(position, class) => {
            let owner = class.as_ref().map_or_else(|| path[..*position].join("."), |class| class.name.to_string());
            (format!("{owner} has no field {}", path[*position]), &path[*position], members(class))
        }
        Failure::Type(found) => return format!("{} is {found}", path.join(".")),
        Failure::Absent => return String::new(),
    };
    let near = near_names::among(wanted, known.iter().map(String::as_str));
    if !near.is_empty() {
        format!("{problem}. Near names: {}", near.join(", "))
    } else if known.is_empty() {
        problem
    } else {
        format!("{problem}. It has {}", known[..known.len().min(MOST_LISTED)].join(", "))
    }
}
