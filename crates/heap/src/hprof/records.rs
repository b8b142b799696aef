//! The records of the HPROF format, as HotSpot and Android write them.

use super::input::{Cursor, Input, MAGIC, SHORT_READ_BYTES, number};
use crate::error::Problem;

pub mod tag {
    pub const TEXT: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const STACK: u8 = 0x05;
    pub const LAST_OLD: u8 = 0x0E;
    pub const HEAP: u8 = 0x0C;
    pub const SEGMENT: u8 = 0x1C;
    pub const END: u8 = 0x2C;
}

const VERSION_BYTES: usize = 19;
const HEADER_BYTES: u64 = 31;
/// Its tag, a time and its length.
const RECORD_HEAD_BYTES: usize = 9;
/// Of any record outside the heap. A name has at most 64 kB, and a stack some thousand frames.
const MOST_RECORD_BYTES: u64 = 16 << 20;

/// The type of a field or an element, with the format's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Object = 2,
    Boolean = 4,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RootKind {
    Class,
    Thread,
    JniGlobal,
    Runtime,
    Monitor,
    JniLocal,
    Local,
}

#[derive(Clone, Copy)]
pub struct Format {
    pub id_bytes: usize,
    pub is_android: bool,
    /// It ends with the record that ends a dump, so nothing in it is cut.
    pub is_whole: bool,
}

pub enum Record {
    /// One outside the heap. The cursor is at its body, which has this many bytes.
    Outer(u8, usize),
    /// A thread's root has the number of its stack for `frame`.
    Root {
        id: u64,
        kind: RootKind,
        thread: u32,
        frame: u32,
    },
    Class(Box<ClassDump>),
    /// The cursor is at its fields or its elements.
    Object(ObjectHead),
}

#[derive(Clone, Copy)]
pub struct ObjectHead {
    pub id: u64,
    /// Zero for an array of primitives.
    pub class: u64,
    /// `None` unless it is an array.
    pub element: Option<Type>,
    /// Its elements, or the bytes of its fields.
    pub length: u32,
    /// Android can leave out an array's elements.
    pub has_body: bool,
}

/// Fields are named by the ids of texts.
#[derive(Default)]
pub struct ClassDump {
    pub id: u64,
    pub superclass: u64,
    pub loader: u64,
    /// Its signers, its protection domain and its constants.
    pub others: Vec<u64>,
    pub instance_bytes: u32,
    pub statics: Vec<(u64, Type, u64)>,
    pub fields: Vec<(u64, Type)>,
}

/// Where reading can go on.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: u64,
    segment_end: u64,
}

pub struct Records<'a> {
    pub cursor: Cursor<'a>,
    format: Format,
    size: u64,
    next: Place,
    /// That of the latest record.
    pub place: Place,
}

impl Type {
    pub const PRIMITIVES: [Self; 8] =
        [Self::Boolean, Self::Char, Self::Float, Self::Double, Self::Byte, Self::Short, Self::Int, Self::Long];

    #[inline]
    fn of(code: u8) -> Option<Self> {
        if code == Self::Object as u8 {
            Some(Self::Object)
        } else {
            Self::PRIMITIVES.get(usize::from(code).checked_sub(4)?).copied()
        }
    }

    #[inline]
    pub fn bytes(self, reference_bytes: usize) -> usize {
        if self == Self::Object { reference_bytes } else { [1, 2, 4, 8, 1, 2, 4, 8][self as usize - 4] }
    }

    pub fn name(self) -> &'static str {
        ["object", "", "boolean", "char", "float", "double", "byte", "short", "int", "long"][self as usize - 2]
    }
}

impl Place {
    pub const FIRST: Self = Self { offset: HEADER_BYTES, segment_end: 0 };
}

impl Format {
    pub fn read(input: &Input) -> Result<Self, Problem> {
        let mut cursor = Cursor::new(input, 0, SHORT_READ_BYTES);
        cursor.take(MAGIC.len()).ok().filter(|magic| *magic == MAGIC).ok_or(Problem::NotADump)?;
        let is_android = cursor.take(VERSION_BYTES - MAGIC.len())? == b".3\0";
        let id_bytes = cursor.number(4)? as usize;
        if ![4, 8].contains(&id_bytes) {
            return Err(Problem::Damage(VERSION_BYTES as u64, "ids must have 4 or 8 bytes"));
        }
        cursor.offset = input.size() - RECORD_HEAD_BYTES as u64;
        let is_whole = matches!(cursor.take(RECORD_HEAD_BYTES)?, [tag::END, .., 0, 0, 0, 0]);
        Ok(Self { id_bytes, is_android, is_whole })
    }
}

impl<'a> Records<'a> {
    pub fn new(input: &'a Input, format: Format, place: Place, read_bytes: usize) -> Self {
        Self { cursor: Cursor::new(input, place.offset, read_bytes), format, size: input.size(), next: place, place }
    }

    pub fn damage(&self, what: &'static str) -> Problem {
        Problem::Damage(self.place.offset, what)
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Record>, Problem> {
        loop {
            self.place = self.next;
            self.cursor.offset = self.place.offset;
            if self.place.offset >= self.place.segment_end {
                return if self.place.offset == self.size { Ok(None) } else { self.outer().map(Some) };
            }
            let (record, body_bytes) = self.inner()?;
            self.next.offset = self.cursor.offset + body_bytes;
            if self.next.offset > self.place.segment_end {
                return Err(self.damage("an object is longer than the segment that holds it"));
            } else if self.next.offset > self.size {
                return Err(Problem::Ends(self.size));
            } else if record.is_some() {
                return Ok(record);
            }
        }
    }

    fn outer(&mut self) -> Result<Record, Problem> {
        let head = self.cursor.take(RECORD_HEAD_BYTES)?;
        let (kind, length) = (head[0], number(&head[5..]));
        let end = self.cursor.offset + length;
        let is_heap = matches!(kind, tag::HEAP | tag::SEGMENT);
        if !matches!(kind, tag::TEXT..=tag::LAST_OLD | tag::SEGMENT | tag::END) {
            return Err(self.damage("a record is of no known kind"));
        } else if end > self.size && self.format.is_whole || !is_heap && length > MOST_RECORD_BYTES {
            return Err(self.damage("a record's length is more than the file can hold"));
        } else if !is_heap && end > self.size {
            return Err(Problem::Ends(self.size));
        }
        self.next = match is_heap {
            // JDK 8 fills in the length once the segment is written.
            true if length == 0 && !self.format.is_whole => Place { offset: self.cursor.offset, segment_end: u64::MAX },
            true => Place { offset: self.cursor.offset, segment_end: end },
            false => Place { offset: end, segment_end: 0 },
        };
        Ok(Record::Outer(kind, length as usize))
    }

    /// With the bytes of its body.
    #[inline(always)]
    fn inner(&mut self) -> Result<(Option<Record>, u64), Problem> {
        let id_bytes = self.format.id_bytes;
        let head = match self.cursor.take(1)?[0] {
            0x21 => {
                let (id, rest) = self.cursor.take(2 * id_bytes + 8)?.split_at(id_bytes);
                let (class, length) = rest[4..].split_at(id_bytes);
                ObjectHead {
                    id: number(id),
                    class: number(class),
                    element: None,
                    length: number(length) as u32,
                    has_body: true,
                }
            }
            0x22 => {
                let (id, rest) = self.cursor.take(2 * id_bytes + 8)?.split_at(id_bytes);
                let length = number(&rest[4..8]) as u32;
                ObjectHead {
                    id: number(id),
                    class: number(&rest[8..]),
                    element: Some(Type::Object),
                    length,
                    has_body: true,
                }
            }
            kind @ (0x23 | 0xC3) => {
                let (id, rest) = self.cursor.take(id_bytes + 9)?.split_at(id_bytes);
                let element = Type::of(rest[8]).filter(|element| *element != Type::Object);
                let head = ObjectHead {
                    id: number(id),
                    class: 0,
                    element,
                    length: number(&rest[4..8]) as u32,
                    has_body: kind == 0x23,
                };
                element.map(|_| head).ok_or_else(|| self.damage("an array's elements are of no known type"))?
            }
            kind => return Ok((self.rarer(kind)?, 0)),
        };
        let item_bytes = head.element.map_or(1, |element| element.bytes(id_bytes)) * usize::from(head.has_body);
        Ok((Some(Record::Object(head)), u64::from(head.length) * item_bytes as u64))
    }

    fn rarer(&mut self, tag: u8) -> Result<Option<Record>, Problem> {
        let id_bytes = self.format.id_bytes;
        // The kind of root, whether a thread follows its object, and the bytes after that.
        let (kind, has_thread, more) = match tag {
            0x20 => return self.class().map(|class| Some(Record::Class(class.into()))),
            0x01 => (Some(RootKind::JniGlobal), false, id_bytes),
            0x02 => (Some(RootKind::JniLocal), true, 4),
            0x03 => (Some(RootKind::Local), true, 4),
            0x04 | 0x06 => (Some(RootKind::JniLocal), true, 0),
            0x05 => (Some(RootKind::Class), false, 0),
            0x07 => (Some(RootKind::Monitor), false, 0),
            0x08 => (Some(RootKind::Thread), true, 4),
            0x8E => (Some(RootKind::Monitor), true, 4),
            0xFF | 0x89..=0x8D => (Some(RootKind::Runtime), false, 0),
            // Android's mark of an unreachable object, and its name for the part of the heap that follows.
            0x90 => (None, false, 0),
            0xFE => (None, false, 4),
            _ => return Err(self.damage("a record in the heap is of no known kind")),
        };
        let id = self.cursor.number(id_bytes)?;
        let thread = if has_thread { self.cursor.number(4)? as u32 } else { 0 };
        let frame = self.cursor.number(more)? as u32;
        Ok(kind.map(|kind| Record::Root { id, kind, thread, frame }))
    }

    fn class(&mut self) -> Result<ClassDump, Problem> {
        let id_bytes = self.format.id_bytes;
        let mut class = ClassDump { id: self.cursor.number(id_bytes)?, ..ClassDump::default() };
        let _stack = self.cursor.number(4)?;
        class.superclass = self.cursor.number(id_bytes)?;
        class.loader = self.cursor.number(id_bytes)?;
        class.others = vec![self.cursor.number(id_bytes)?, self.cursor.number(id_bytes)?];
        let _reserved = self.cursor.take(2 * id_bytes)?;
        class.instance_bytes = self.cursor.number(4)? as u32;
        for _ in 0..self.cursor.number(2)? {
            let (_index, kind) = self.typed(2)?;
            let constant = self.cursor.number(kind.bytes(id_bytes))?;
            class.others.extend((kind == Type::Object).then_some(constant));
        }
        for _ in 0..self.cursor.number(2)? {
            let (name, kind) = self.typed(id_bytes)?;
            class.statics.push((name, kind, self.cursor.number(kind.bytes(id_bytes))?));
        }
        for _ in 0..self.cursor.number(2)? {
            class.fields.push(self.typed(id_bytes)?);
        }
        Ok(class)
    }

    /// A number of so many bytes, and the type after it.
    fn typed(&mut self, bytes: usize) -> Result<(u64, Type), Problem> {
        let first = self.cursor.number(bytes)?;
        let kind = Type::of(self.cursor.take(1)?[0]);
        Ok((first, kind.ok_or_else(|| self.damage("a class has a field of no known type"))?))
    }
}
