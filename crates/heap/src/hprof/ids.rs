//! From an object's id, which is its address, to its number, in about two bytes an object.
//!
//! Most collectors dump objects in the order of their addresses, so those of one page of memory come in one run.

use foldhash::HashMap;

const PAGE_BITS: u32 = 16;

#[derive(Default)]
pub struct Ids {
    /// Each object's place within its page.
    lows: Vec<u16>,
    /// While ids are added: each run of rising ones in one page, as that page and its first object.
    runs: Vec<(u64, u32)>,
    latest: u64,
    pages: HashMap<u64, Page>,
    /// The objects of the pages that have several runs, sorted within each.
    scattered: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// Among the objects, or in `scattered`.
    start: u32,
    length: u32,
    is_scattered: bool,
}

impl Ids {
    #[inline]
    pub fn push(&mut self, id: u64) {
        if id <= self.latest || id >> PAGE_BITS != self.latest >> PAGE_BITS || self.runs.is_empty() {
            self.runs.push((id >> PAGE_BITS, self.lows.len() as u32));
        }
        self.latest = id;
        self.lows.push(id as u16);
    }

    pub fn finish(&mut self) {
        let runs = std::mem::take(&mut self.runs);
        let ends = || runs.iter().skip(1).map(|(_, start)| *start).chain([self.lows.len() as u32]);
        for (&(page, start), end) in runs.iter().zip(ends()) {
            let page = self.pages.entry(page).or_insert(Page { start, ..Page::default() });
            page.is_scattered = page.length > 0;
            page.length += end - start;
        }
        let mut total = 0;
        for page in self.pages.values_mut().filter(|page| page.is_scattered) {
            page.start = total;
            total += std::mem::take(&mut page.length);
        }
        self.scattered = vec![0; total as usize];
        for (&(page, start), end) in runs.iter().zip(ends()) {
            if let Some(page) = self.pages.get_mut(&page).filter(|page| page.is_scattered) {
                let places = &mut self.scattered[(page.start + page.length) as usize..];
                places.iter_mut().zip(start..end).for_each(|(place, object)| *place = object);
                page.length += end - start;
            }
        }
        for page in self.pages.values().filter(|page| page.is_scattered) {
            self.scattered[page.start as usize..][..page.length as usize]
                .sort_by_key(|object| self.lows[*object as usize]);
        }
    }

    /// `None` for null, and for an object that the dump lacks.
    #[inline]
    pub fn object(&self, id: u64) -> Option<u32> {
        let page = self.pages.get(&(id >> PAGE_BITS)).filter(|_| id != 0)?;
        let range = page.start as usize..(page.start + page.length) as usize;
        if page.is_scattered {
            let objects = &self.scattered[range];
            return objects
                .binary_search_by_key(&(id as u16), |object| self.lows[*object as usize])
                .ok()
                .map(|at| objects[at]);
        }
        self.lows[range].binary_search(&(id as u16)).ok().map(|at| page.start + at as u32)
    }
}
