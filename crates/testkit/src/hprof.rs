//! Writes small heap dumps, in HotSpot's form or in Android's.

const OBJECT: u8 = 2;
const BYTE: u8 = 8;

/// Every field that it knows holds a reference. Ids are the caller's, and above 1000.
pub struct Hprof {
    id_bytes: usize,
    texts: u64,
    records: Vec<u8>,
    heap: Vec<u8>,
}

impl Hprof {
    pub fn new(is_android: bool) -> Self {
        let id_bytes = if is_android { 4 } else { 8 };
        let version = if is_android { b"JAVA PROFILE 1.0.3\0" } else { b"JAVA PROFILE 1.0.2\0" };
        let records = [&version[..], &(id_bytes as u32).to_be_bytes(), &[0; 8]].concat();
        let mut dump = Self { id_bytes, texts: 0, records, heap: Vec::new() };
        if is_android {
            let name = dump.text("app");
            dump.heap.extend([&[0xFE, 0, 0, 0, b'A'][..], &dump.ids(&[name])].concat());
        }
        dump
    }

    fn ids(&self, ids: &[u64]) -> Vec<u8> {
        ids.iter().flat_map(|id| id.to_be_bytes().into_iter().skip(8 - self.id_bytes)).collect()
    }

    fn record(&mut self, tag: u8, body: &[u8]) {
        self.records.extend([&[tag, 0, 0, 0, 0][..], &(body.len() as u32).to_be_bytes(), body].concat());
    }

    fn text(&mut self, text: &str) -> u64 {
        self.texts += 1;
        self.record(0x01, &[&self.ids(&[self.texts]), text.as_bytes()].concat());
        self.texts
    }

    /// It has the boot loader. Android takes `8 + 4 * fields` for the size of its objects.
    pub fn class(
        &mut self,
        [id, superclass]: [u64; 2],
        name: &str,
        fields: &[&str],
        statics: &[(&str, u64)],
    ) -> &mut Self {
        let name = self.text(name);
        self.record(0x02, &[&(id as u32).to_be_bytes()[..], &self.ids(&[id]), &[0; 4], &self.ids(&[name])].concat());
        let mut class = [&[0x20][..], &self.ids(&[id]), &[0; 4], &self.ids(&[superclass, 0, 0, 0, 0, 0])].concat();
        class.extend((8 + 4 * fields.len() as u32).to_be_bytes());
        class.extend([0, statics.len() as u16].into_iter().flat_map(u16::to_be_bytes));
        for (name, value) in statics {
            let name = self.text(name);
            class.extend([self.ids(&[name]), vec![OBJECT], self.ids(&[*value])].concat());
        }
        class.extend((fields.len() as u16).to_be_bytes());
        for name in fields {
            let name = self.text(name);
            class.extend([self.ids(&[name]), vec![OBJECT]].concat());
        }
        self.heap.extend(class);
        self
    }

    pub fn instance(&mut self, id: u64, class: u64, fields: &[u64]) -> &mut Self {
        let length = ((fields.len() * self.id_bytes) as u32).to_be_bytes();
        self.heap
            .extend([&[0x21][..], &self.ids(&[id]), &[0; 4], &self.ids(&[class]), &length, &self.ids(fields)].concat());
        self
    }

    pub fn array(&mut self, id: u64, class: u64, elements: &[u64]) -> &mut Self {
        let length = (elements.len() as u32).to_be_bytes();
        self.heap.extend(
            [&[0x22][..], &self.ids(&[id]), &[0; 4], &length, &self.ids(&[class]), &self.ids(elements)].concat(),
        );
        self
    }

    pub fn byte_array(&mut self, id: u64, length: u32) -> &mut Self {
        self.heap.extend(
            [&[0x23][..], &self.ids(&[id]), &[0; 4], &length.to_be_bytes(), &[BYTE], &vec![0; length as usize]]
                .concat(),
        );
        self
    }

    /// In Android's form it is one of the kinds that only Android has.
    pub fn root(&mut self, id: u64) -> &mut Self {
        self.heap.extend([vec![if self.id_bytes == 4 { 0x8D } else { 0xFF }], self.ids(&[id])].concat());
        self
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let heap = std::mem::take(&mut self.heap);
        self.record(0x1C, &heap);
        self.record(0x2C, &[]);
        std::mem::take(&mut self.records)
    }

    /// The static field `a.a.b` holds a list of ten objects of `a.b`, each with a thousand bytes. Its arrays come last.
    pub fn of_list(is_android: bool) -> Vec<u8> {
        let items: Vec<_> = (0..10).map(|item| 3000 + 16 * item).collect();
        let mut dump = Self::new(is_android);
        dump.class([1008, 0], "a.a", &[], &[("b", 2000)]).class([1016, 0], "a.b", &["a"], &[]);
        dump.class([1024, 0], "java.util.ArrayList", &["elementData"], &[]).class(
            [1032, 0],
            "java.lang.Object[]",
            &[],
            &[],
        );
        dump.root(1008).instance(2000, 1024, &[2016]).array(2016, 1032, &items);
        items.iter().for_each(|item| _ = dump.instance(*item, 1016, &[item * 100]));
        items.iter().for_each(|item| _ = dump.byte_array(item * 100, 1000));
        dump.bytes()
    }
}
