//! A breakpoint that holds for the calls of one receiver, or of one lambda.

use callreel_control::MethodName;
use callreel_model::Method;
use callreel_rewrite::methods_in_constants;

use super::breakpoints::Site;
use crate::jvm::{Heap, Instance, Jni, Object, Objects, Value, WeakObject};
use crate::values::{Arguments, places};

/// The probe's two, the method's own, and then its caller.
const FRAMES_TO_CALLER: usize = 4;

pub struct Activation {
    object: WeakObject,
    /// The id of the class that the JVM made for it, if it is a lambda.
    lambda_class: Option<u64>,
}

impl Activation {
    /// With the methods whose entries need the probe.
    pub fn of(
        heap: &Heap,
        jni: Jni<'_>,
        object: Object<'_>,
        method: Option<MethodName>,
    ) -> Option<(Self, Vec<MethodName>)> {
        let class = jni.class_of(object)?;
        let is_lambda =
            heap.jvmti.type_name(class).is_some_and(|(name, is_hidden)| is_hidden && name.contains("$$Lambda"));
        let methods = match method {
            // Its own class cannot be changed, and does no more than call the body.
            _ if is_lambda => {
                let (count, constants) = heap.constants(class);
                let name = |Method { class, name, signature, .. }| MethodName { class, name, descriptor: signature };
                methods_in_constants(count, &constants).into_iter().map(name).collect()
            }
            Some(method) => vec![method],
            None => [class]
                .into_iter()
                .chain(heap.jvmti.ancestors(jni, class))
                .flat_map(|class| instance_methods(heap, class))
                .collect(),
        };
        let lambda_class = is_lambda.then(|| heap.class_id(class)).flatten();
        Some((Self { object: WeakObject::new(jni, object)?, lambda_class }, methods))
    }

    /// A lambda is known by its class, and by the values that it has captured, which its body gets first.
    pub fn is_called(&self, heap: &Heap, site: &Site, arguments: &Arguments<'_>) -> bool {
        let objects = arguments.objects;
        let Some(class_id) = self.lambda_class else {
            return arguments.receiver.is_some() && self.object.is(objects.jni, arguments.receiver);
        };
        let caller =
            heap.jvmti.top_of_own_stack(FRAMES_TO_CALLER).and_then(|frames| frames.get(FRAMES_TO_CALLER - 1).copied());
        let is_from_its_class =
            caller.and_then(|caller| heap.class_id(heap.declaring_class(objects.jni, caller)?)) == Some(class_id);
        let Some(lambda) = self.object.get(objects.jni).and_then(|lambda| objects.instance(lambda)) else {
            return false;
        };
        objects.jni.expect_references(8 * site.variables.len() + 64);
        let given = arguments
            .this()
            .map(Value::Object)
            .into_iter()
            .chain(places(&site.variables).into_iter().filter_map(|place| arguments.at(place)));
        is_from_its_class && captured(&lambda).zip(given).all(|(captured, given)| is_same(objects, &captured, &given))
    }
}

fn instance_methods(heap: &Heap, class: Object<'_>) -> Vec<MethodName> {
    const STATIC_OR_SYNTHETIC: u32 = 0x1008;
    let Some(class_name) = heap.jvmti.class_name(class) else { return Vec::new() };
    let methods =
        heap.methods(class).into_iter().filter(|it| it.modifiers & STATIC_OR_SYNTHETIC == 0 && it.name != "<init>");
    methods.map(|it| MethodName { class: class_name.clone(), name: it.name, descriptor: it.descriptor }).collect()
}

fn captured<'a>(lambda: &Instance<'a>) -> impl Iterator<Item = Value<'a>> {
    (1..).map_while(|number| lambda.field(&format!("arg${number}")))
}

fn is_same(objects: Objects<'_>, one: &Value<'_>, other: &Value<'_>) -> bool {
    match (one, other) {
        (Value::Null, Value::Null) => true,
        (Value::Boolean(one), Value::Boolean(other)) => one == other,
        (Value::Char(one), Value::Char(other)) => one == other,
        (Value::Integer(one), Value::Integer(other)) => one == other,
        (Value::Float(one), Value::Float(other)) => one.total_cmp(other).is_eq(),
        (Value::Double(one), Value::Double(other)) => one.total_cmp(other).is_eq(),
        (Value::Object(one), Value::Object(other)) => objects.jni.is_same(one.object, other.object),
        _ => false,
    }
}
