//! The first pass: numbers the objects, and gathers the classes, the roots and the names.

use std::sync::Arc;

use callreel_model::object::is_permanent_loader;
use callreel_model::utf8::decode_modified_utf8;
use callreel_source::Progress;
use foldhash::HashMap;

use super::classes::{Class, Field, MOST_DEPTH, lineage, slots, source_name};
use super::ids::Ids;
use super::input::{Input, LONG_READ_BYTES, number};
use super::records::{ClassDump, Format, ObjectHead, Place, Record, Records, RootKind, Type, tag};
use super::sizes::{Gap, Layout, STACK_CHUNK};
use super::{Dump, PLACE_STRIDE, Root};
use crate::census::{Census, Shape};
use crate::error::Problem;

/// The highest numbers stand for no object.
const MOST_OBJECTS: usize = u32::MAX as usize - 16;
/// ZGC and Shenandoah dump objects in the order of their references. Others step back for under one in this many.
const MOST_STEPS_BACK: usize = 100;
const CLASS: &str = "java.lang.Class";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// With the bytes of its record's fields.
    Instance(u32),
    Array(Type, u32),
    /// It stands for the class.
    Class,
    /// A virtual thread's frames. With the bytes of its record's fields, and the words of its stack.
    Chunk(u32, u32),
}

/// A shape before its size is known.
struct Seen {
    /// The id of its class. Zero for an array of primitives.
    class: u64,
    form: Form,
    count: u64,
    gap: Gap,
    first_offset: u64,
}

#[derive(Default)]
struct Scan {
    /// Only a class table needs none of what each object adds.
    keeps_objects: bool,
    objects: usize,
    shape_of: Vec<u32>,
    ids: Ids,
    places: Vec<Place>,
    id_bits: u64,
    /// The latest object's id and shape.
    latest: (u64, usize),
    /// How many objects have a lower id than the one before.
    steps_back: usize,
    /// The id of `StackChunk`, and where a record has its size.
    chunk_class: Option<(u64, usize)>,
    seen: Vec<Seen>,
    shapes: HashMap<(u64, u32, u8), u32>,
    text_bytes: Vec<u8>,
    texts: HashMap<u64, std::ops::Range<usize>>,
    /// By class id, and the ids by their serial numbers.
    name_ids: HashMap<u64, u64>,
    class_ids: HashMap<u32, u64>,
    dumps: Vec<(u32, Box<ClassDump>)>,
    /// Each one's method name and class.
    frames: HashMap<u64, (u64, u32)>,
    stacks: HashMap<u32, Vec<u64>>,
    roots: Vec<(u64, RootKind, u32, u32)>,
    has_segments: bool,
}

pub fn read(name: String, input: Input, keeps_objects: bool, progress: &dyn Progress) -> Result<Dump, Problem> {
    let format = Format::read(&input)?;
    let mut scan = Scan { keeps_objects, ..Scan::default() };
    let mut records = Records::new(&input, format, Place::FIRST, LONG_READ_BYTES);
    progress.begin("reading", input.size());
    let is_cut = match scan.take_all(&mut records, format, progress) {
        Ok(()) => scan.has_segments && !format.is_whole,
        Err(Problem::Ends(_)) if format.is_whole => {
            return Err(records.damage("a record runs past the end of the file"));
        }
        Err(Problem::Ends(_)) => true,
        Err(problem) => return Err(problem),
    };
    if scan.objects == 0 {
        return Err(Problem::Ends(input.size()));
    }
    scan.finish(name, input, format, is_cut)
}

impl Scan {
    fn take_all(&mut self, records: &mut Records, format: Format, progress: &dyn Progress) -> Result<(), Problem> {
        let mut reported = 0;
        while let Some(record) = records.next()? {
            match record {
                Record::Object(ObjectHead { id, class, element, length, .. }) => {
                    let form = match (element, self.chunk_class) {
                        (Some(element), _) => Form::Array(element, length),
                        (None, Some((chunk_class, at))) if class == chunk_class => {
                            let words = records.cursor.take(length as usize)?.get(at..at + 4).map_or(0, number);
                            Form::Chunk(length, words as u32)
                        }
                        (None, _) => Form::Instance(length),
                    };
                    self.add(id, class, form, records.place);
                }
                Record::Class(class) => {
                    self.add(class.id, class.id, Form::Class, records.place);
                    self.chunk_class = self.chunk_class.or_else(|| self.as_chunk_class(&class, format));
                    self.dumps.push((self.objects as u32 - 1, class));
                }
                Record::Root { id, kind, thread, frame } => self.roots.push((id, kind, thread, frame)),
                Record::Outer(tag::SEGMENT, _) => self.has_segments = true,
                Record::Outer(kind @ (tag::TEXT | tag::LOAD_CLASS | tag::FRAME | tag::STACK), length) => {
                    let taken = self.take_outer(kind, records.cursor.take(length)?, format.id_bytes);
                    taken.ok_or_else(|| records.damage("a record is too short for its kind"))?;
                }
                Record::Outer(..) => {}
            }
            if records.place.offset - reported > 1 << 20 {
                progress.advance(records.place.offset - std::mem::replace(&mut reported, records.place.offset));
                if self.objects > MOST_OBJECTS - (1 << 20) {
                    return Err(Problem::TooLarge);
                }
            }
        }
        Ok(())
    }

    fn take_outer(&mut self, kind: u8, mut body: &[u8], id_bytes: usize) -> Option<()> {
        let mut next = |bytes: usize| body.split_off(..bytes).map(number);
        match kind {
            tag::TEXT => {
                let id = next(id_bytes)?;
                self.texts.insert(id, self.text_bytes.len()..self.text_bytes.len() + body.len());
                self.text_bytes.extend(body);
            }
            tag::LOAD_CLASS => {
                let [serial, id, _stack, name] = [next(4)?, next(id_bytes)?, next(4)?, next(id_bytes)?];
                self.class_ids.insert(serial as u32, id);
                self.name_ids.insert(id, name);
            }
            tag::FRAME => {
                let [id, name, _descriptor, _source] =
                    [next(id_bytes)?, next(id_bytes)?, next(id_bytes)?, next(id_bytes)?];
                self.frames.insert(id, (name, next(4)? as u32));
            }
            _ => {
                let [serial, _thread, _depth] = [next(4)?, next(4)?, next(4)?];
                self.stacks.insert(serial as u32, body.chunks_exact(id_bytes).map(number).collect());
            }
        }
        Some(())
    }

    #[inline(always)]
    fn add(&mut self, id: u64, class: u64, form: Form, place: Place) {
        let key = match form {
            Form::Instance(bytes) => (class, bytes, 0),
            Form::Array(element, length) => (class, length, element as u8),
            Form::Class => (class, 0, 1),
            Form::Chunk(_, words) => (class, words, u8::MAX),
        };
        let shape = *self.shapes.entry(key).or_insert_with(|| {
            self.seen.push(Seen { class, form, count: 0, gap: Gap::NONE, first_offset: place.offset });
            self.seen.len() as u32 - 1
        });
        self.seen[shape as usize].count += 1;
        let (latest_id, latest_shape) = std::mem::replace(&mut self.latest, (id, shape as usize));
        if self.objects > 0 && id > latest_id {
            self.seen[latest_shape].gap.see(id - latest_id);
        } else if form != Form::Class {
            self.steps_back += 1;
        }
        self.id_bits |= id;
        if self.keeps_objects {
            self.places.extend(self.objects.is_multiple_of(PLACE_STRIDE).then_some(place));
            self.shape_of.push(shape);
            self.ids.push(id);
        }
        self.objects += 1;
    }

    fn as_chunk_class(&self, class: &ClassDump, format: Format) -> Option<(u64, usize)> {
        (self.class_name(class.id) == STACK_CHUNK).then_some(())?;
        let position = class.fields.iter().position(|(name, _)| self.text(*name).is_some_and(|name| name == "size"))?;
        Some((class.id, class.fields[..position].iter().map(|(_, kind)| kind.bytes(format.id_bytes)).sum()))
    }

    fn text(&self, id: u64) -> Option<String> {
        Some(decode_modified_utf8(&self.text_bytes[self.texts.get(&id)?.clone()]))
    }

    fn class_name(&self, id: u64) -> String {
        let name = self.name_ids.get(&id).and_then(|name| self.text(*name));
        name.map_or_else(|| format!("(unnamed class {id:#x})"), |name| source_name(&name))
    }

    /// With their names, and their numbers by their ids.
    fn classes(&self) -> (Vec<Class>, Vec<String>, HashMap<u64, u32>) {
        let mut numbers: HashMap<_, _> =
            self.dumps.iter().zip(0..).map(|((_, dump), number)| (dump.id, number)).collect();
        let mut field_names = HashMap::<u64, Arc<str>>::default();
        let mut field = |name: u64, kind: Type| {
            let name = field_names.entry(name).or_insert_with(|| self.text(name).unwrap_or_else(|| "?".into()).into());
            Field { name: name.clone(), kind }
        };
        let class = |(object, dump): &(u32, Box<ClassDump>)| Class {
            object: Some(*object),
            superclass: numbers.get(&dump.superclass).copied().filter(|_| dump.superclass != 0),
            fields: dump.fields.iter().map(|&(name, kind)| field(name, kind)).collect(),
            statics: dump.statics.iter().map(|&(name, kind, bits)| (field(name, kind), bits)).collect(),
            loader: dump.loader,
            declared_bytes: dump.instance_bytes,
            ..Class::default()
        };
        let mut classes: Vec<_> = self.dumps.iter().map(class).collect();
        let mut names: Vec<_> = self.dumps.iter().map(|(_, dump)| self.class_name(dump.id)).collect();
        for seen in
            self.seen.iter().filter(|seen| !matches!(seen.form, Form::Array(element, _) if element != Type::Object))
        {
            numbers.entry(seen.class).or_insert_with(|| {
                names.push(self.class_name(seen.class));
                names.len() as u32 - 1
            });
        }
        let needed = Type::PRIMITIVES.map(|element| format!("{}[]", element.name()));
        let missing: Vec<_> =
            needed.into_iter().chain([CLASS.to_owned()]).filter(|name| !names.contains(name)).collect();
        names.extend(missing);
        classes.resize_with(names.len(), Class::default);
        (classes, names, numbers)
    }

    fn finish(mut self, name: String, input: Input, format: Format, is_cut: bool) -> Result<Dump, Problem> {
        let (mut classes, names, numbers) = self.classes();
        let is_in_order = self.steps_back < self.objects / MOST_STEPS_BACK;
        let layout = Layout::find(&classes, &names, format, self.id_bits, is_in_order);
        let named = |wanted: &str| names.iter().position(|name| name == wanted).unwrap_or(0) as u32;
        let arrays = Type::PRIMITIVES.map(|element| named(&format!("{}[]", element.name())));
        let class_class = named(CLASS);
        let instances = self.seen.iter().filter(|seen| matches!(seen.form, Form::Instance(_)));
        let gaps = instances.map(|seen| (numbers[&seen.class], seen.gap)).collect();
        let class_bytes = layout.instance_bytes(&classes, class_class, &gaps);
        let mut shapes = Vec::with_capacity(self.seen.len());
        for seen in &self.seen {
            let (class, bytes) = match seen.form {
                Form::Array(Type::Object, length) => (numbers[&seen.class], layout.array_bytes(Type::Object, length)),
                Form::Array(element, length) => (arrays[element as usize - 4], layout.array_bytes(element, length)),
                Form::Class => {
                    (class_class, class_bytes + layout.static_bytes(&classes[numbers[&seen.class] as usize]))
                }
                Form::Instance(bytes) | Form::Chunk(bytes, _) => {
                    let class = numbers[&seen.class];
                    let words = if let Form::Chunk(_, words) = seen.form { words } else { 0 };
                    let laid_out = lay_out(&mut classes, &names, (class, bytes), format);
                    match laid_out {
                        Ok(()) => (class, layout.instance_bytes(&classes, class, &gaps) + layout.stack_bytes(words)),
                        Err(_) if is_cut && classes[class as usize].references.is_empty() => {
                            (class, layout.guess_bytes(bytes))
                        }
                        Err(what) => return Err(Problem::Damage(seen.first_offset, what)),
                    }
                }
            };
            shapes.push(Shape { class, bytes, count: seen.count });
        }
        self.ids.finish();
        let (roots, frames) = self.roots();
        let census = Census { class_names: names, shapes, shape_of: self.shape_of };
        for class in &mut classes {
            let loader = self.ids.object(class.loader);
            class.is_permanent = loader.is_none_or(|loader| is_permanent_loader(census.class_name(loader)));
        }
        let class_of_object =
            classes.iter().zip(0..).filter_map(|(class, number)| Some((class.object?, number))).collect();
        let Self { ids, places, objects, .. } = self;
        Ok(Dump {
            name,
            census,
            classes,
            objects: objects as u64,
            is_cut,
            has_exact_sizes: layout.is_exact && is_in_order,
            has_known_layout: layout.is_exact,
            input,
            format,
            ids,
            places,
            roots,
            frames,
            class_of_object,
        })
    }

    /// With the class and the method of each frame that has one. The lasting kinds come first.
    fn roots(&self) -> (Vec<Root>, Vec<(String, String)>) {
        let threads = self.roots.iter().filter(|(_, kind, ..)| *kind == RootKind::Thread);
        let threads: HashMap<_, _> = threads.map(|&(id, _, thread, stack)| (thread, (id, stack))).collect();
        let mut frames = indexmap::IndexSet::new();
        let mut roots = Vec::from_iter(self.roots.iter().filter_map(|&(id, kind, thread, depth)| {
            let thread = threads
                .get(&thread)
                .filter(|_| matches!(kind, RootKind::Thread | RootKind::Local | RootKind::JniLocal));
            let stack = thread.and_then(|(_, stack)| self.stacks.get(stack)).filter(|_| kind == RootKind::Local);
            let frame = stack
                .and_then(|stack| self.frames.get(stack.get(depth as usize)?))
                .map(|frame| frames.insert_full(*frame).0);
            Some(Root {
                object: self.ids.object(id)?,
                kind,
                thread: thread.and_then(|(id, _)| self.ids.object(*id)),
                frame,
            })
        }));
        roots.sort_by_key(|root| root.kind);
        let names = |(method, class): (u64, u32)| {
            (self.class_name(self.class_ids.get(&class).copied().unwrap_or(0)), self.text(method).unwrap_or_default())
        };
        (roots, frames.into_iter().map(names).collect())
    }
}

/// Finds the references of a class whose objects have `bytes` of fields.
fn lay_out(
    classes: &mut [Class],
    names: &[String],
    (class, bytes): (u32, u32),
    format: Format,
) -> Result<(), &'static str> {
    if classes[class as usize].object.is_none() {
        return Err("an object is of a class that the dump lacks");
    } else if lineage(classes, class).count() == MOST_DEPTH {
        return Err("an object's class is among its own superclasses");
    }
    // Each field has a byte at least, so a class that lies costs no more than the object's record.
    let all: Vec<_> = slots(classes, names, class, format.id_bytes).take(bytes as usize + 1).collect();
    let end = all.last().map_or(0, |(slot, field)| u64::from(slot.offset) + field.kind.bytes(format.id_bytes) as u64);
    // Android appends some data of its own to a few objects.
    if end > bytes.into() || end < bytes.into() && !format.is_android {
        return Err("an object's length is not that of its class's fields");
    }
    let is_finalizer = lineage(classes, class).any(|class| names[class as usize] == "java.lang.ref.FinalReference");
    let next = all.iter().rfind(|(_, field)| is_finalizer && *field.name == *"next").map(|(slot, _)| slot.offset);
    let references = all.into_iter().filter(|(_, field)| field.kind == Type::Object).map(|(slot, _)| slot).collect();
    classes[class as usize].references = references;
    classes[class as usize].next_of_finalizer = next;
    Ok(())
}
