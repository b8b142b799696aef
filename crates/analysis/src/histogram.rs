//! Histograms of call times for very many methods at once.
//!
//! Each power of two has 64 buckets, so a bucket's middle is within 0.8 % of all that it holds. A power of two is one
//! page of 64 one-byte counts, which is one cache line, made when first used. A count that overflows carries into a map.

use std::collections::HashMap;

const BUCKETS: usize = 64;
const PAGES: usize = 60;

/// One method's histogram. The default is an empty one.
#[derive(Clone, Copy, Default)]
pub(crate) struct HistogramId(u32);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Page([u8; BUCKETS]);

pub(crate) struct Histograms {
    /// Each histogram's pages by power of two. The first table and the first page stay empty and stand for none.
    tables: Vec<[u32; PAGES]>,
    pages: Vec<Page>,
    /// Multiples of 256, by page and bucket.
    carries: HashMap<(u32, u8), u64, foldhash::fast::RandomState>,
}

impl Default for Histograms {
    fn default() -> Self {
        Self { tables: vec![[0; PAGES]], pages: vec![Page([0; BUCKETS])], carries: HashMap::default() }
    }
}

/// The page and the bucket. Values below 128 have a bucket each.
#[inline]
fn place(value: u64) -> (usize, usize) {
    let shift = (value | 64).ilog2() as usize - 6;
    let leading = (value >> shift) as usize;
    (shift + leading / BUCKETS, leading % BUCKETS)
}

fn middle(power: usize, bucket: usize) -> u64 {
    match power.checked_sub(1) {
        Some(shift) => (((BUCKETS + bucket) as u64) << shift) + (1 << shift) / 2,
        None => bucket as u64,
    }
}

impl Histograms {
    #[inline]
    pub fn record(&mut self, id: &mut HistogramId, value: u64) {
        let (power, bucket) = place(value);
        let page = self.page(id, power);
        let count = &mut self.pages[page as usize].0[bucket];
        *count = count.wrapping_add(1);
        if *count == 0 {
            self.carry(page, bucket, 256);
        }
    }

    #[inline]
    fn page(&mut self, id: &mut HistogramId, power: usize) -> u32 {
        match self.tables[id.0 as usize][power] {
            0 => self.add_page(id, power),
            page => page,
        }
    }

    #[cold]
    fn add_page(&mut self, id: &mut HistogramId, power: usize) -> u32 {
        if id.0 == 0 {
            id.0 = self.tables.len() as u32;
            self.tables.push([0; PAGES]);
        }
        let page = self.pages.len() as u32;
        self.pages.push(Page([0; BUCKETS]));
        self.tables[id.0 as usize][power] = page;
        page
    }

    #[cold]
    fn carry(&mut self, page: u32, bucket: usize, count: u64) {
        *self.carries.entry((page, bucket as u8)).or_default() += count;
    }

    /// Adds a histogram of another set to one of this.
    pub fn absorb(&mut self, id: &mut HistogramId, other: &Self, other_id: HistogramId) {
        for (power, bucket, count) in other.buckets(other_id) {
            let page = self.page(id, power);
            let low = &mut self.pages[page as usize].0[bucket];
            let sum = u64::from(*low) + count;
            *low = sum as u8;
            if sum > 255 {
                self.carry(page, bucket, sum & !255);
            }
        }
    }

    /// The value of each rank, counted from 1 in ascending order.
    pub fn ranked<const N: usize>(&self, id: HistogramId, ranks: [u64; N]) -> [u64; N] {
        let (mut values, mut seen) = ([0; N], 0);
        for (power, bucket, count) in self.buckets(id) {
            for (value, _) in values.iter_mut().zip(ranks).filter(|(_, rank)| *rank > seen) {
                *value = middle(power, bucket);
            }
            seen += count;
        }
        values
    }

    /// The power of two, the bucket and the count of each bucket in use, in ascending order.
    fn buckets(&self, id: HistogramId) -> impl Iterator<Item = (usize, usize, u64)> {
        let pages = self.tables[id.0 as usize].iter().enumerate().filter(|(_, page)| **page != 0);
        pages.flat_map(move |(power, &page)| {
            self.pages[page as usize].0.iter().enumerate().filter_map(move |(bucket, &low)| {
                let count = u64::from(low) + self.carries.get(&(page, bucket as u8)).unwrap_or(&0);
                (count > 0).then_some((power, bucket, count))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_is_within_one_percent_of_its_bucket() {
        let edges = (0..64).flat_map(|power| [(1 << power) - 1, 1 << power, (1u64 << power) + (1 << power) / 64]);
        for value in (0..70_000).chain(edges).chain([u64::MAX]) {
            let (power, bucket) = place(value);
            assert!(power < PAGES && middle(power, bucket).abs_diff(value) <= value / 128, "{value}");
        }
    }

    #[test]
    fn counts_survive_overflow_and_merging() {
        let (mut first, mut second) = (Histograms::default(), Histograms::default());
        let (mut first_id, mut second_id) = Default::default();
        (0..512).for_each(|_| first.record(&mut first_id, 7));
        (0..200).for_each(|_| first.record(&mut first_id, 100));
        (0..700).for_each(|_| second.record(&mut second_id, 100));
        second.record(&mut second_id, 120);
        first.absorb(&mut first_id, &second, second_id);
        assert_eq!(first.ranked(first_id, [1, 512, 513, 1412, 1413]), [7, 7, 100, 100, 120]);
    }
}
