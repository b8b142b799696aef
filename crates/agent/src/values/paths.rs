//! Follows a path of fields, and compares what it finds. Nothing is copied.

use std::cmp::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callreel_control::Literal;
use callreel_recorder::raw::lock;
use foldhash::HashMap;

use crate::jvm::{ClassInfo, Instance, Jni, Objects, Value};
use crate::limiter::Limiter;
use crate::{near_names, values};

const MOST_LISTED: usize = 12;
/// The local references that one step of a path may make.
const STEP_REFERENCES: usize = 64;

/// Why a comparison has no value. Its wording can wait, as only the first is told.
pub enum Failure {
    /// The path's first name stands for nothing.
    Root(Option<Arc<ClassInfo>>),
    /// With the position in the path.
    Field(usize, Option<Arc<ClassInfo>>),
    Type(&'static str),
    /// The call has no such value, which is no mistake.
    Absent,
}

/// Finds the classes whose static fields paths name.
pub struct Classes {
    known: Mutex<HashMap<String, Arc<ClassInfo>>>,
    /// For looks through all loaded classes.
    searches: Limiter,
}

impl Default for Classes {
    fn default() -> Self {
        Self { known: Mutex::default(), searches: Limiter::new(Duration::from_secs(10), 16) }
    }
}

impl Classes {
    pub fn forget(&self) {
        lock(&self.known).clear();
    }

    /// Among those that are loaded. Loading one would run the program's code.
    pub fn find(&self, objects: Objects<'_>, name: &str, is_it: impl Fn(&str) -> bool) -> Option<Arc<ClassInfo>> {
        if let Some(known) = lock(&self.known).get(name) {
            return Some(known.clone());
        }
        let jvmti = objects.jvmti;
        let search = |jni: Jni<'_>| {
            let classes = jvmti.loaded_classes(jni).into_iter();
            let mut named = classes.filter(|class| jvmti.class_name(*class).is_some_and(|name| is_it(&name)));
            named.find_map(|class| Objects { jvmti, jni }.class_info(class))
        };
        let found = self.searches.allows().then(|| objects.jni.with_frame(search))??;
        lock(&self.known).insert(name.to_owned(), found.clone());
        Some(found)
    }

    /// The start of a path that names no variable, and how many of its names that takes.
    pub fn field_or_static<'a>(
        &self,
        objects: Objects<'a>,
        (this, own_class): (Option<Instance<'a>>, Option<Arc<ClassInfo>>),
        path: &[String],
    ) -> Result<(Value<'a>, usize), Failure> {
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
        let class = self.find(objects, &wanted, is_wanted).ok_or(Failure::Root(own_class))?;
        Ok((objects.static_field(&class, &path[used]).ok_or(Failure::Field(used, Some(class)))?, used + 1))
    }
}

/// A path through null ends in null. The result says whether all its names were found.
#[inline]
pub fn follow<'a>(mut value: Value<'a>, path: &[String], used: usize) -> Result<(Value<'a>, bool), Failure> {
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

/// `wanted` may lack the package, and may have a dot before a nested class.
pub fn is_class_named(class: &str, wanted: &str) -> bool {
    let class = class.replace('$', ".");
    class.strip_suffix(&wanted.replace('$', ".")).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// The order of the value against the literal, if they have one.
pub fn compare(value: Value<'_>, literal: &Literal) -> Result<Option<Ordering>, Failure> {
    compare_unwrapped(&values::unwrapped(value), literal)
}

/// The same for a value that is neither a box nor an enum.
#[inline(always)]
pub fn compare_unwrapped(value: &Value<'_>, literal: &Literal) -> Result<Option<Ordering>, Failure> {
    let decimal = || match literal {
        Literal::Integer(number) => Ok(*number as f64),
        Literal::Decimal(number) => Ok(*number),
        _ => Err(Failure::Type("a number")),
    };
    Ok(match (value, literal) {
        (Value::Integer(number), Literal::Integer(other)) => Some(number.cmp(other)),
        (Value::Null, Literal::Null) => Some(Ordering::Equal),
        (Value::Null, _) | (_, Literal::Null) => None,
        (Value::Boolean(flag), Literal::Boolean(other)) => Some(flag.cmp(other)),
        (Value::Boolean(_), _) => return Err(Failure::Type("true or false")),
        (Value::Char(unit), Literal::Text(text)) => Some([*unit].into_iter().cmp(text.encode_utf16())),
        (Value::Char(unit), _) => f64::from(*unit).partial_cmp(&decimal()?),
        (Value::Integer(number), _) => (*number as f64).partial_cmp(&decimal()?),
        (Value::Float(number), _) => number.partial_cmp(&(decimal()? as f32)),
        (Value::Double(number), _) => number.partial_cmp(&decimal()?),
        (Value::Object(instance), _) => match (instance.text_length(), big_decimal(instance), literal) {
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

/// `place` names where the path was looked for, and `variables` are those there.
#[cold]
pub fn worded(failure: &Failure, path: &[String], place: &str, variables: &[&str]) -> String {
    let members = |class: &'_ Option<Arc<ClassInfo>>| {
        let names = class.iter().flat_map(|class| class.field_names().chain(class.static_names()));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let (problem, wanted, known) = match failure {
        Failure::Root(class) => {
            let has_names = variables.first() != Some(&"arg0");
            let advice = if has_names { "" } else { " (its class was compiled without the names of parameters)" };
            let parameters = variables.iter().map(|name| (*name).to_owned());
            let problem = format!("{place} has nothing called {}{advice}", path[0]);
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
