//! Each object's class and size.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

/// Objects are numbered from 0, and classes too.
#[derive(Default)]
pub struct Census {
    /// As in source code. Several may be alike.
    pub class_names: Vec<String>,
    pub(crate) shapes: Vec<Shape>,
    /// By object.
    pub(crate) shape_of: Vec<u32>,
}

/// What many objects have alike, so that each takes only four bytes here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub class: u32,
    pub bytes: u64,
    pub count: u64,
}

/// Classes of one name are one row, whatever their loaders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, TS)]
#[ts(rename = "HeapClass")]
pub struct ClassRow {
    pub class: String,
    pub count: u64,
    pub bytes: u64,
    /// What its objects hold, each alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub retained_bytes: Option<u64>,
}

impl Census {
    pub fn objects(&self) -> std::ops::Range<u32> {
        0..self.shape_of.len() as u32
    }

    #[inline]
    pub fn class(&self, object: u32) -> u32 {
        self.shapes[self.shape_of[object as usize] as usize].class
    }

    pub fn class_name(&self, object: u32) -> &str {
        &self.class_names[self.class(object) as usize]
    }

    #[inline]
    pub fn bytes(&self, object: u32) -> u64 {
        self.shapes[self.shape_of[object as usize] as usize].bytes
    }

    pub fn total_bytes(&self) -> u64 {
        self.shapes.iter().map(|shape| shape.bytes * shape.count).sum()
    }

    /// For each class, its objects and their bytes.
    pub fn by_class(&self) -> Vec<[u64; 2]> {
        let mut sums = vec![[0; 2]; self.class_names.len()];
        for shape in &self.shapes {
            let [count, bytes] = &mut sums[shape.class as usize];
            *count += shape.count;
            *bytes += shape.count * shape.bytes;
        }
        sums
    }

    /// For each class, the first that has its name.
    pub fn namesakes(&self) -> Vec<u32> {
        let mut first = foldhash::HashMap::default();
        self.class_names.iter().zip(0..).map(|(name, class)| *first.entry(name).or_insert(class)).collect()
    }

    /// Most bytes first. `retained` goes by the first class of each name.
    pub fn rows(&self, retained: Option<&[u64]>) -> Vec<ClassRow> {
        let mut rows = IndexMap::<_, ClassRow>::new();
        for (class, (name, [count, bytes])) in self.class_names.iter().zip(self.by_class()).enumerate() {
            let retained_bytes = retained.map(|retained| retained[class]);
            let row = rows.entry(name).or_insert_with(|| ClassRow {
                class: name.clone(),
                retained_bytes,
                ..ClassRow::default()
            });
            row.count += count;
            row.bytes += bytes;
        }
        let mut rows: Vec<_> = rows.into_values().filter(|row| row.count > 0).collect();
        rows.sort_by(|a, b| (Reverse(a.bytes), &a.class).cmp(&(Reverse(b.bytes), &b.class)));
        rows
    }
}
