//! Reads arrays and the JDK's collections through their fields. It takes no lock, so a collection that another thread
//! is changing may give any mix of its states.

use std::iter::successors;

use crate::jvm::{Instance, Value};
use Shape::*;

#[derive(Clone, Copy)]
enum Shape {
    /// An array, and the field that says how much of it is used.
    Prefix(&'static str, Option<&'static str>),
    /// An array with gaps, and how many slots an item takes.
    Slots(&'static str, usize),
    Ring,
    /// The first node, the next, and the size.
    Chain(&'static str, &'static str, &'static str),
    /// With the size.
    Buckets(&'static str),
    Tree,
    /// The fields that hold the items.
    Fields(&'static [&'static str]),
    /// The fields of the only key and value.
    Pair(&'static str, &'static str),
    Around(&'static str),
    KeysOf(&'static str),
}

/// By their names in `java.util`. Subclasses have the same shape, unless they have a row of their own.
const SHAPES: [(&str, Shape); 38] = [
    ("ArrayList", Prefix("elementData", Some("size"))),
    ("Vector", Prefix("elementData", Some("elementCount"))),
    ("PriorityQueue", Prefix("queue", Some("size"))),
    ("Arrays$ArrayList", Prefix("a", None)),
    ("ImmutableCollections$ListN", Prefix("elements", None)),
    ("concurrent.CopyOnWriteArrayList", Prefix("array", None)),
    ("ImmutableCollections$SetN", Slots("elements", 1)),
    ("ImmutableCollections$MapN", Slots("table", 2)),
    ("IdentityHashMap", Slots("table", 2)),
    ("ArrayDeque", Ring),
    ("LinkedList", Chain("first", "next", "size")),
    ("LinkedHashMap", Chain("head", "after", "size")),
    ("concurrent.LinkedBlockingQueue", Chain("head.next", "next", "count.value")),
    ("concurrent.LinkedBlockingDeque", Chain("first", "next", "count")),
    ("HashMap", Buckets("size")),
    ("Hashtable", Buckets("count")),
    ("concurrent.ConcurrentHashMap", Buckets("baseCount")),
    ("TreeMap", Tree),
    ("ImmutableCollections$List12", Fields(&["e0", "e1"])),
    ("ImmutableCollections$Set12", Fields(&["e0", "e1"])),
    ("Collections$SingletonList", Fields(&["element"])),
    ("Collections$SingletonSet", Fields(&["element"])),
    ("Collections$EmptyList", Fields(&[])),
    ("Collections$EmptySet", Fields(&[])),
    ("Collections$EmptyMap", Fields(&[])),
    ("Collections$SingletonMap", Pair("k", "v")),
    ("ImmutableCollections$Map1", Pair("k0", "v0")),
    ("Collections$UnmodifiableCollection", Around("c")),
    ("Collections$SynchronizedCollection", Around("c")),
    ("Collections$UnmodifiableMap", Around("m")),
    ("Collections$SynchronizedMap", Around("m")),
    ("Properties", Around("map")),
    ("concurrent.CopyOnWriteArraySet", Around("al")),
    ("HashSet", KeysOf("map")),
    ("TreeSet", KeysOf("m")),
    ("Collections$SetFromMap", KeysOf("m")),
    ("HashMap$KeySet", KeysOf("this$0")),
    ("concurrent.ConcurrentHashMap$KeySetView", KeysOf("map")),
];
const MOST_WRAPPERS: u32 = 8;

pub struct Contents<'a> {
    pub size: Option<usize>,
    /// The first few.
    pub items: Vec<Item<'a>>,
}

pub struct Item<'a> {
    /// Only in a map.
    pub key: Option<Value<'a>>,
    pub value: Value<'a>,
}

pub fn size_of(instance: &Instance<'_>) -> Option<usize> {
    instance.text_length().or_else(|| read(instance, 0, &mut 0)?.size)
}

/// `None` for an object that is no known collection.
pub fn read<'a>(instance: &Instance<'a>, most: usize, steps_left: &mut usize) -> Option<Contents<'a>> {
    if let Some(length) = instance.length() {
        return Some(Contents { size: Some(length), items: elements(instance, 0..length.min(most)) });
    }
    Reader { most, steps_left }.read(instance, 0)
}

struct Reader<'s> {
    most: usize,
    steps_left: &'s mut usize,
}

impl Reader<'_> {
    fn read<'a>(&mut self, instance: &Instance<'a>, wrappers: u32) -> Option<Contents<'a>> {
        let names = instance.class.types.iter().filter_map(|name| name.strip_prefix("java.util."));
        let mut shapes = names.filter_map(|name| SHAPES.iter().find(|(known, _)| *known == name));
        // A shape that is not this JDK's gives way to that of the superclass.
        shapes.find_map(|(_, shape)| self.read_as(instance, *shape, wrappers))
    }

    fn read_as<'a>(&mut self, instance: &Instance<'a>, shape: Shape, wrappers: u32) -> Option<Contents<'a>> {
        let count = |path| instance.integer_at(path).and_then(|count| usize::try_from(count).ok());
        let most = self.most;
        let (size, items) = match shape {
            Prefix(array, used) => {
                let array = instance.object_at(array)?;
                let size = used.map_or(array.length(), count)?;
                (Some(size), elements(&array, 0..size.min(most)))
            }
            Slots(array, width) => {
                let array = instance.object_at(array)?;
                let item = |slot: usize| {
                    let first = array.element(slot).filter(|first| first.object().is_some())?;
                    let second = (width == 2).then(|| array.element(slot + 1)).flatten();
                    Some(second.map_or_else(|| plain(first.clone()), |value| Item { key: Some(first.clone()), value }))
                };
                let slots = (0..array.length()?).step_by(width).take_while(|_| self.step());
                (count("size"), slots.filter_map(item).take(most).collect())
            }
            Ring => {
                let array = instance.object_at("elements")?;
                let length = array.length()?.max(1);
                let head = count("head")?;
                let size = (count("tail")? + length - head % length) % length;
                (Some(size), elements(&array, (head..).map(|index| index % length).take(size.min(most))))
            }
            Chain(first, next, size) => {
                let nodes = successors(instance.object_at(first), |node| node.object_at(next));
                (count(size), nodes.take(most).filter_map(|node| item_in(&node)).collect())
            }
            Buckets(size) => {
                let size = instance.integer_at(size)? + counter_cells(instance).unwrap_or(0);
                let size = usize::try_from(size).unwrap_or(0);
                (Some(size), self.buckets(instance, size.min(most)).unwrap_or_default())
            }
            Tree => (count("size"), self.tree(instance)),
            Fields(names) => {
                // A missing second item is null, or a bare `Object`.
                let is_item =
                    |value: &Value<'_>| value.object().is_some_and(|it| &*it.class.name != "java.lang.Object");
                let values =
                    names.iter().filter_map(|name| instance.path(name).filter(|it| *name != "e1" || is_item(it)));
                let items: Vec<_> = values.map(plain).collect();
                (Some(items.len()), items)
            }
            Pair(key, value) => (Some(1), vec![Item { key: instance.path(key), value: instance.path(value)? }]),
            Around(inner) | KeysOf(inner) => {
                let inner = instance.object_at(inner).filter(|_| wrappers < MOST_WRAPPERS)?;
                let Contents { size, items } = self.read(&inner, wrappers + 1)?;
                let key_alone = |item: Item<'a>| plain(item.key.unwrap_or(item.value));
                (size, if matches!(shape, KeysOf(_)) { items.into_iter().map(key_alone).collect() } else { items })
            }
        };
        Some(Contents { size, items })
    }

    fn buckets<'a>(&mut self, map: &Instance<'a>, most: usize) -> Option<Vec<Item<'a>>> {
        let table = map.object_at("table")?;
        let mut items = Vec::new();
        for index in 0..table.length()? {
            if items.len() == most || !self.step() {
                break;
            }
            // A concurrent map's bucket may be a tree, whose nodes are chained too.
            let first = table.element(index)?.object().map(|node| node.object_at("first").unwrap_or(node.clone()));
            let nodes = successors(first, |node| node.object_at("next")).take(most - items.len());
            items.extend(nodes.filter_map(|node| item_in(&node)));
        }
        Some(items)
    }

    fn tree<'a>(&mut self, map: &Instance<'a>) -> Vec<Item<'a>> {
        let mut items = Vec::new();
        let mut above = Vec::new();
        let mut next = map.object_at("root");
        while items.len() < self.most && self.step() {
            if let Some(node) = next {
                next = node.object_at("left");
                above.push(node);
            } else {
                let Some(node) = above.pop() else { break };
                items.extend(item_in(&node));
                next = node.object_at("right");
            }
        }
        items
    }

    fn step(&mut self) -> bool {
        self.steps_left.checked_sub(1).map(|left| *self.steps_left = left).is_some()
    }
}

fn plain(value: Value<'_>) -> Item<'_> {
    Item { key: None, value }
}

fn elements<'a>(array: &Instance<'a>, indices: impl Iterator<Item = usize>) -> Vec<Item<'a>> {
    indices.map_while(|index| array.element(index)).map(plain).collect()
}

fn item_in<'a>(node: &Instance<'a>) -> Option<Item<'a>> {
    let Some(key) = node.path("key") else { return node.path("item").map(plain) };
    // A concurrent map marks a bucket that has moved by a node without a key.
    let value = node.path("value").or_else(|| node.path("val").filter(|_| key.object().is_some()))?;
    Some(Item { key: Some(key), value })
}

/// The part of a concurrent map's size that threads have counted apart.
fn counter_cells(map: &Instance<'_>) -> Option<i64> {
    let cells = map.object_at("counterCells")?;
    Some((0..cells.length()?).filter_map(|index| cells.element(index)?.object()?.integer_at("value")).sum())
}
