//! Expressions, which are the paths and the conditions of `--watch`. None runs any of the program's code.

use std::sync::Arc;

use callreel_control::{Condition, NoValue, Scope};
use callreel_model::object::{self, MOST_TEXT_UNITS};
use callreel_model::secrets::key_field_of;

use super::Debugger;
use super::stopping::Paused;
use crate::jvm::{ClassInfo, Instance, Jni, Objects, Value};
use crate::values::paths::{Classes, Failure, compare, follow, worded};
use crate::values::shown::Shown;
use crate::values::{is_secret, unwrapped};

/// What the first name of a path may stand for.
struct Names<'a> {
    objects: Objects<'a>,
    /// For an error.
    place: String,
    variables: Vec<(String, Value<'a>)>,
    class: Option<Arc<ClassInfo>>,
    paused: Option<Arc<Paused>>,
    classes: Classes,
}

impl Debugger {
    pub(super) fn evaluate(
        &self,
        jni: Jni<'_>,
        shown: &Shown<'_>,
        scope: Scope,
        text: &str,
    ) -> Result<object::Value, NoValue> {
        let expression = text.parse::<Condition>().map_err(|error| NoValue::Expression(error.to_string()))?;
        jni.expect_references(usize::MAX);
        let names = self.names(Objects { jvmti: self.heap.jvmti, jni }, shown, scope)?;
        let Some(path) = expression.lone_path() else { return names.test(&expression).map(object::Value::Boolean) };
        let value = names.value(path).map_err(|failure| names.error(&failure, path))?;
        if names.is_secret(path) { Ok(object::Value::Redacted) } else { shown.value(value).ok_or(NoValue::Gone) }
    }

    fn names<'a>(&self, objects: Objects<'a>, shown: &Shown<'_>, scope: Scope) -> Result<Names<'a>, NoValue> {
        let class_with_id = |id| objects.class_info(self.heap.class_with_id(objects.jni, id)?);
        let place = "the program".to_owned();
        let mut names =
            Names { objects, place, variables: Vec::new(), class: None, paused: None, classes: Classes::default() };
        match scope {
            Scope::Frame(index) => {
                let paused = self.paused().ok_or(NoValue::NotPaused)?;
                let (at, class_id) = paused.frames.get(index).ok_or(NoValue::NotPaused)?;
                let remark =
                    if index == 0 { "" } else { ", whose variables are not known since it is not the top frame," };
                names.place = format!("{}.{}{remark}", at.method.class, at.method.name);
                names.class = class_with_id(*class_id);
                let variables = paused.variables.iter().filter(|_| index == 0);
                names.variables =
                    variables.filter_map(|(name, held)| Some((name.clone(), held.get(objects)?))).collect();
                names.paused = Some(paused);
            }
            Scope::Object(id) => {
                let this =
                    (shown.object_of)(objects.jni, id).and_then(|it| objects.instance(it)).ok_or(NoValue::Gone)?;
                names.place = this.class.name.to_string();
                names.variables.push(("this".to_owned(), Value::Object(this)));
            }
            Scope::Class(id) => {
                names.place = names.class.insert(class_with_id(id).ok_or(NoValue::Gone)?).name.to_string()
            }
            Scope::Anywhere => {}
        }
        Ok(names)
    }
}

impl<'a> Names<'a> {
    fn variable(&self, name: &str) -> Option<&Value<'a>> {
        self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    fn this(&self) -> Option<Instance<'a>> {
        self.variable("this")?.object().cloned()
    }

    fn value(&self, path: &[String]) -> Result<Value<'a>, Failure> {
        let class = self.this().map(|this| this.class).or(self.class.clone());
        let (start, used) = match self.variable(&path[0]) {
            Some(value) => (value.clone(), 1),
            None => self.classes.field_or_static(self.objects, (self.this(), class), path)?,
        };
        follow(start, path, used).map(|(value, _)| value)
    }

    fn test(&self, condition: &Condition) -> Result<bool, NoValue> {
        let mut error = None;
        let holds = condition.evaluate(&mut |position| {
            let comparison = &condition.comparisons()[position];
            let order = self.value(&comparison.path).and_then(|value| compare(value, &comparison.literal));
            let order =
                order.inspect_err(|failure| _ = error.get_or_insert_with(|| self.error(failure, &comparison.path)));
            order.ok().map(|order| comparison.operator.holds(order))
        });
        error.map_or(Ok(holds == Some(true)), Err)
    }

    /// Also the value in a map's entry whose key names a secret.
    fn is_secret(&self, path: &[String]) -> bool {
        let (owner, last) = path.split_at(path.len() - 1);
        let entry =
            if owner.is_empty() { self.this() } else { self.value(owner).ok().and_then(|it| it.object().cloned()) };
        let key = entry.zip(key_field_of(&last[0])).and_then(|(entry, key)| entry.field(key));
        key.and_then(|key| unwrapped(key).object()?.text(MOST_TEXT_UNITS)).is_some_and(|(key, _)| is_secret(&key))
            || path.iter().any(|name| is_secret(name))
            || self.variable(&path[0]).and(self.paused.as_ref()).is_some_and(|paused| paused.is_secret(&path[0]))
    }

    fn error(&self, failure: &Failure, path: &[String]) -> NoValue {
        let variables: Vec<_> =
            self.variables.iter().map(|(name, _)| name.as_str()).filter(|name| *name != "this").collect();
        NoValue::Expression(worded(failure, path, &self.place, &variables))
    }
}
