//! Reads the program's objects through their fields, which runs no Java code and loads no class.
//!
//! An [`Instance`] always has the [`ClassInfo`] of its object's class or of a superclass, so no field or element is read with another's type.

use std::ptr::{self, null_mut};
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use jvmti_bindings::sys::jni::{jfieldID, jobject};
use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Jni, Jvmti, Object, WeakObject};

const STATIC: i32 = 0x8;
/// A program that keeps making classes must not make the cache grow without end.
const MOST_KNOWN: usize = 1 << 14;

/// By the class's identity hash.
static KNOWN: LazyLock<RwLock<HashMap<i32, Arc<ClassInfo>>>> = LazyLock::new(RwLock::default);

#[derive(Clone, Copy)]
pub struct Objects<'a> {
    pub jvmti: Jvmti,
    pub jni: Jni<'a>,
}

pub struct ClassInfo {
    class: WeakObject,
    /// As in source code.
    pub name: Arc<str>,
    /// Its own name, then its superclasses', and then all its interfaces'.
    pub types: Vec<String>,
    /// The first byte of the descriptor of an array's elements.
    element_type: Option<u8>,
    /// Those of a subclass come first.
    fields: Vec<Field>,
    statics: Vec<Field>,
    /// Of the fields with one name, that of the highest superclass.
    positions: HashMap<String, usize>,
}

struct Field {
    name: String,
    type_code: u8,
    id: usize,
    /// As in source code, for an object.
    type_name: String,
    /// That type, unless it is an interface or `Object`. It is found from the first value.
    declared: OnceLock<Option<Arc<ClassInfo>>>,
}

#[derive(Clone)]
pub struct Instance<'a> {
    pub objects: Objects<'a>,
    pub object: Object<'a>,
    pub class: Arc<ClassInfo>,
}

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Char(u16),
    Integer(i64),
    Float(f32),
    Double(f64),
    Object(Instance<'a>),
}

/// Picks the JNI function for a type code from those given, and lets `read` call it. `object` reads a reference.
macro_rules! typed {
    ($objects:expr, $code:expr, $read:ident, $Z:ident $B:ident $C:ident $S:ident $I:ident $J:ident $F:ident $D:ident,
     $object:expr) => {
        match $code {
            b'Z' => Some(Value::Boolean($read!($Z) != 0)),
            b'B' => Some(Value::Integer($read!($B).into())),
            b'C' => Some(Value::Char($read!($C))),
            b'S' => Some(Value::Integer($read!($S).into())),
            b'I' => Some(Value::Integer($read!($I).into())),
            b'J' => Some(Value::Integer($read!($J))),
            b'F' => Some(Value::Float($read!($F))),
            b'D' => Some(Value::Double($read!($D))),
            _ => $objects.value($objects.jni.object($object)),
        }
    };
}

impl<'a> Objects<'a> {
    /// `None` once the JVM has ended.
    pub fn instance(self, object: Object<'a>) -> Option<Instance<'a>> {
        Some(Instance { objects: self, object, class: self.class_info(self.jni.class_of(object)?)? })
    }

    pub fn value(self, object: Option<Object<'a>>) -> Option<Value<'a>> {
        object.map_or(Some(Value::Null), |object| self.instance(object).map(Value::Object))
    }

    /// `None` for a class that is not linked.
    pub fn class_info(self, class: Object<'_>) -> Option<Arc<ClassInfo>> {
        let hash = self.jvmti.hash_code(class);
        let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(&hash).cloned();
        if let Some(known) = known.filter(|known| known.class.is(self.jni, Some(class))) {
            return Some(known);
        }
        let info = Arc::new(self.jni.with_frame(|jni| describe(self.jvmti, jni, class))?);
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() == MOST_KNOWN {
            known.clear();
        }
        known.insert(hash, info.clone());
        Some(info)
    }

    /// The highest class of that name among an object's own and its superclasses, but for `Object`.
    fn declared_class(self, object: Object<'_>, name: &str) -> Option<Arc<ClassInfo>> {
        let class = self.jni.class_of(object).filter(|_| name != "java.lang.Object")?;
        let mut classes = [class].into_iter().chain(self.jvmti.ancestors(self.jni, class));
        self.class_info(classes.rfind(|class| self.jvmti.type_name(*class).is_some_and(|(own, _)| own == name))?)
    }

    pub fn static_field(self, info: &ClassInfo, name: &str) -> Option<Value<'a>> {
        let field = info.statics.iter().find(|field| field.name == name)?;
        let class = info.class.get(self.jni)?.raw();
        macro_rules! read {
            ($function:ident) => {
                ((*self.jni.functions()).$function)(self.jni.env, class, field.id())
            };
        }
        // SAFETY: the field is a static one of this class, which the local reference keeps loaded, and has this type.
        unsafe {
            typed!(self, field.type_code, read, GetStaticBooleanField GetStaticByteField GetStaticCharField
                GetStaticShortField GetStaticIntField GetStaticLongField GetStaticFloatField GetStaticDoubleField,
                read!(GetStaticObjectField))
        }
    }
}

fn describe(jvmti: Jvmti, jni: Jni<'_>, class: Object<'_>) -> Option<ClassInfo> {
    let (name, _) = jvmti.type_name(class)?;
    let mut info = ClassInfo {
        class: WeakObject::new(jni, class)?,
        name: name.into(),
        types: Vec::new(),
        element_type: element_code(jvmti, class),
        fields: Vec::new(),
        statics: Vec::new(),
        positions: HashMap::default(),
    };
    let mut types = [vec![class], jvmti.ancestors(jni, class)].concat();
    for class in types.iter().filter(|_| info.element_type.is_none()) {
        for (field, is_static) in declared_fields(jvmti, *class)? {
            if is_static { &mut info.statics } else { &mut info.fields }.push(field);
        }
    }
    info.positions = info.fields.iter().enumerate().map(|(position, field)| (field.name.clone(), position)).collect();
    let mut next = 0;
    while let Some(&class) = types.get(next) {
        next += 1;
        let (name, _) = jvmti.type_name(class)?;
        if !info.types.contains(&name) {
            info.types.push(name);
            jni.expect_references(types.len() + 64);
            types.extend(jvmti.interfaces(jni, class));
        }
    }
    Some(info)
}

fn element_code(jvmti: Jvmti, class: Object<'_>) -> Option<u8> {
    let mut signature = null_mut();
    // SAFETY: the JVM checks that the reference is a class, and on success has allocated the text for us.
    let signature = unsafe {
        call!(jvmti, GetClassSignature, class.raw(), &mut signature, null_mut()).ok()?;
        jvmti.take_text(signature)?
    };
    signature.strip_prefix('[')?.bytes().next()
}

/// Each with whether it is static.
fn declared_fields(jvmti: Jvmti, class: Object<'_>) -> Option<Vec<(Field, bool)>> {
    let class = class.raw();
    let mut count = 0;
    let mut ids = null_mut();
    // SAFETY: on success the JVM has returned an array of `count` ids, and has allocated the texts for us.
    unsafe {
        call!(jvmti, GetClassFields, class, &mut count, &mut ids).ok()?;
        let describe = |id: jfieldID| {
            let mut name = null_mut();
            let mut descriptor = null_mut();
            let mut modifiers = 0;
            call!(jvmti, GetFieldModifiers, class, id, &mut modifiers).ok()?;
            call!(jvmti, GetFieldName, class, id, &mut name, &mut descriptor, null_mut()).ok()?;
            let name = jvmti.take_text(name);
            let descriptor = jvmti.take_text(descriptor)?;
            let type_name = if descriptor == "[B" {
                "byte[]".to_owned()
            } else {
                descriptor[1..].trim_end_matches(';').replace('/', ".")
            };
            let field = Field {
                name: name?,
                type_code: descriptor.bytes().next()?,
                id: id.expose_provenance(),
                type_name,
                declared: OnceLock::new(),
            };
            Some((field, modifiers & STATIC != 0))
        };
        jvmti.take_array(ids, count).into_iter().map(describe).collect()
    }
}

/// The first name of a path, and the rest. For such short texts a plain loop beats `split_once`.
fn first_step(path: &str) -> (&str, Option<&str>) {
    path.bytes().position(|byte| byte == b'.').map_or((path, None), |dot| (&path[..dot], Some(&path[dot + 1..])))
}

impl Field {
    fn id(&self) -> jfieldID {
        ptr::with_exposed_provenance_mut(self.id)
    }
}

impl ClassInfo {
    pub fn is_a(&self, name: &str) -> bool {
        self.types.iter().any(|known| known == name)
    }

    pub fn field_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    pub fn static_names(&self) -> impl Iterator<Item = &str> {
        self.statics.iter().map(|field| field.name.as_str())
    }
}

impl<'a> Instance<'a> {
    /// Of several with the name, that of the lowest subclass.
    pub fn field(&self, name: &str) -> Option<Value<'a>> {
        self.field_at(self.class.fields.iter().position(|field| field.name == name)?)
    }

    /// Follows names with dots between them. Each is that of the highest superclass, which a subclass cannot hide.
    pub fn path(&self, path: &str) -> Option<Value<'a>> {
        let (name, rest) = first_step(path);
        let value = self.field_at(*self.class.positions.get(name)?)?;
        match rest {
            Some(rest) => value.object()?.path(rest),
            None => Some(value),
        }
    }

    /// `None` if it is null too.
    pub fn object_at(&self, path: &str) -> Option<Instance<'a>> {
        self.path(path)?.into_object()
    }

    /// The same, but each object is taken for what its field is declared to be, which saves asking for its class.
    pub fn declared_at(&self, path: &str) -> Option<Instance<'a>> {
        let (name, rest) = first_step(path);
        let (field, object) = self.reference(name)?;
        let class = match field.declared.get_or_init(|| self.objects.declared_class(object, &field.type_name)) {
            Some(declared) => declared.clone(),
            None => self.objects.instance(object)?.class,
        };
        let instance = Instance { objects: self.objects, object, class };
        match rest {
            Some(rest) => instance.declared_at(rest),
            None => Some(instance),
        }
    }

    /// Whether a path of declared fields leads to an object.
    pub fn is_set(&self, path: &str) -> bool {
        match path.rsplit_once('.') {
            Some((owner, name)) => self.declared_at(owner).is_some_and(|owner| owner.reference(name).is_some()),
            None => self.reference(path).is_some(),
        }
    }

    fn reference(&self, name: &str) -> Option<(&Field, Object<'a>)> {
        let field = Some(&self.class.fields[*self.class.positions.get(name)?])
            .filter(|it| matches!(it.type_code, b'L' | b'['))?;
        let jni = self.objects.jni;
        // SAFETY: the field is one of this live object's class, and holds a reference.
        Some((field, unsafe {
            jni.object(((*jni.functions()).GetObjectField)(jni.env, self.object.raw(), field.id()))
        }?))
    }

    pub fn integer_at(&self, path: &str) -> Option<i64> {
        if let Value::Integer(number) = self.path(path)? { Some(number) } else { None }
    }

    /// By its position among [`ClassInfo::field_names`].
    pub fn field_at(&self, position: usize) -> Option<Value<'a>> {
        let field = self.class.fields.get(position)?;
        let jni = self.objects.jni;
        macro_rules! read {
            ($function:ident) => {
                ((*jni.functions()).$function)(jni.env, self.object.raw(), field.id())
            };
        }
        // SAFETY: the field is one of this live object's class, and has this type.
        unsafe {
            typed!(self.objects, field.type_code, read, GetBooleanField GetByteField GetCharField GetShortField
                GetIntField GetLongField GetFloatField GetDoubleField, read!(GetObjectField))
        }
    }

    /// `None` unless it is an array.
    pub fn length(&self) -> Option<usize> {
        let jni = self.objects.jni;
        // SAFETY: the object is a live array.
        self.class
            .element_type
            .map(|_| unsafe { ((*jni.functions()).GetArrayLength)(jni.env, self.object.raw()) } as usize)
    }

    pub fn element(&self, index: usize) -> Option<Value<'a>> {
        let index = self.length().filter(|length| index < *length).map(|_| index as i32)?;
        let jni = self.objects.jni;
        let array: jobject = self.object.raw();
        macro_rules! read {
            ($function:ident) => {{
                let mut element = Default::default();
                ((*jni.functions()).$function)(jni.env, array, index, 1, &raw mut element);
                jni.succeeded().then_some(element)?
            }};
        }
        // SAFETY: the object is a live array of this type, and the index is within it.
        unsafe {
            typed!(self.objects, self.class.element_type?, read, GetBooleanArrayRegion GetByteArrayRegion
            GetCharArrayRegion GetShortArrayRegion GetIntArrayRegion GetLongArrayRegion GetFloatArrayRegion
            GetDoubleArrayRegion, {
                let element = ((*jni.functions()).GetObjectArrayElement)(jni.env, array, index);
                jni.succeeded().then_some(element)?
            })
        }
    }

    /// `None` unless it is a `byte[]` that has them.
    pub fn bytes(&self, start: i32, count: i32) -> Option<Vec<u8>> {
        let mut bytes = vec![0u8; usize::try_from(count).ok().filter(|_| self.class.element_type == Some(b'B'))?];
        let jni = self.objects.jni;
        // SAFETY: the object is a live `byte[]`, the JVM checks the range, and the buffer has room for it.
        unsafe {
            ((*jni.functions()).GetByteArrayRegion)(
                jni.env,
                self.object.raw(),
                start,
                count,
                bytes.as_mut_ptr().cast(),
            );
        }
        jni.succeeded().then_some(bytes)
    }

    /// The length of a `String`, in UTF-16 units.
    pub fn text_length(&self) -> Option<usize> {
        let jni = self.objects.jni;
        // SAFETY: the object is a live string, since only the boot loader may define a class of this name.
        (&*self.class.name == "java.lang.String")
            .then(|| unsafe { ((*jni.functions()).GetStringLength)(jni.env, self.object.raw()) } as usize)
    }

    /// The start of a `String`, and whether it has more than so many units.
    pub fn text(&self, most: usize) -> Option<(String, bool)> {
        let length = self.text_length()?;
        let mut units = vec![0; length.min(most)];
        let jni = self.objects.jni;
        // SAFETY: the object is a live string of at least the buffer's length.
        unsafe {
            ((*jni.functions()).GetStringRegion)(jni.env, self.object.raw(), 0, units.len() as i32, units.as_mut_ptr());
        }
        jni.succeeded().then(|| (String::from_utf16_lossy(&units), length > most))
    }

    /// The start of the `String` at the end of a path.
    pub fn text_at(&self, path: &str, most: usize) -> Option<String> {
        Some(self.object_at(path)?.text(most)?.0)
    }

    pub fn identity_hash(&self) -> i32 {
        self.objects.jvmti.hash_code(self.object)
    }
}

impl<'a> Value<'a> {
    pub fn object(&self) -> Option<&Instance<'a>> {
        if let Self::Object(instance) = self { Some(instance) } else { None }
    }

    pub fn into_object(self) -> Option<Instance<'a>> {
        if let Self::Object(instance) = self { Some(instance) } else { None }
    }

    /// A primitive as a hook is given it, by the first byte of its descriptor.
    #[inline]
    pub fn from_bits(type_code: u8, bits: i64) -> Self {
        match type_code {
            b'Z' => Self::Boolean(bits != 0),
            b'C' => Self::Char(bits as u16),
            b'F' => Self::Float(f64::from_bits(bits as u64) as f32),
            b'D' => Self::Double(f64::from_bits(bits as u64)),
            _ => Self::Integer(bits),
        }
    }
}
