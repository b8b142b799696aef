//! Histograms of call times for very many methods at once.
//!
//! Each power of two has 64 buckets, so a bucket's middle is within 0.8 % of all that it holds. A power of two is one
//! page of 64 one-byte counts, which is one cache line, made when first used. A count that overflows carries into a map.

const BUCKETS: usize = 64;
const PAGES: usize = 60;
/// All the pages together outgrow the cache, so values wait in a queue for each group of this many histograms, whose
/// pages are then fetched once for many values.
const GROUP: usize = 128;
const QUEUE_VALUES: usize = 4096;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Page([u8; BUCKETS]);

/// Histograms are known by number. Any number below the count given at the start may be used.
pub(crate) struct Histograms {
    /// Each histogram's table. The first table and the first page stay empty, and stand for none.
    table_numbers: Vec<u32>,
    /// Pages by power of two.
    tables: Vec<[u32; PAGES]>,
    pages: Vec<Page>,
    /// Multiples of 256, by page.
    carries: foldhash::HashMap<u32, Box<[u64; BUCKETS]>>,
    /// For each group: the position in the group, the power of two and the bucket, packed.
    queues: Vec<Vec<u32>>,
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
    pub fn new(count: usize) -> Self {
        let tables = vec![[0; PAGES]];
        let pages = vec![Page([0; BUCKETS])];
        let queues = vec![Vec::new(); count.div_ceil(GROUP)];
        Self { table_numbers: vec![0; count], tables, pages, carries: Default::default(), queues }
    }

    /// Call [`Self::flush`] after the last value.
    #[inline(always)]
    pub fn record(&mut self, histogram: usize, value: u64) {
        let (power, bucket) = place(value);
        let queue = &mut self.queues[histogram / GROUP];
        queue.push(((histogram % GROUP) << 12 | power << 6 | bucket) as u32);
        if queue.len() == QUEUE_VALUES {
            self.flush_group(histogram / GROUP);
        }
    }

    pub fn flush(&mut self) {
        (0..self.queues.len()).for_each(|group| self.flush_group(group));
    }

    #[inline(never)]
    fn flush_group(&mut self, group: usize) {
        let mut queue = std::mem::take(&mut self.queues[group]);
        for packed in queue.drain(..).map(|packed| packed as usize) {
            let page = self.page(group * GROUP + (packed >> 12), packed >> 6 & 63);
            let bucket = packed & 63;
            let count = &mut self.pages[page as usize].0[bucket];
            *count = count.wrapping_add(1);
            if *count == 0 {
                self.carries_of(page)[bucket] += 256;
            }
        }
        self.queues[group] = queue;
    }

    #[inline]
    fn page(&mut self, histogram: usize, power: usize) -> u32 {
        match self.tables[self.table_numbers[histogram] as usize][power] {
            0 => self.add_page(histogram, power),
            page => page,
        }
    }

    #[cold]
    fn add_page(&mut self, histogram: usize, power: usize) -> u32 {
        if self.table_numbers[histogram] == 0 {
            self.table_numbers[histogram] = self.tables.len() as u32;
            self.tables.push([0; PAGES]);
        }
        let page = self.pages.len() as u32;
        self.pages.push(Page([0; BUCKETS]));
        self.tables[self.table_numbers[histogram] as usize][power] = page;
        page
    }

    #[cold]
    fn carries_of(&mut self, page: u32) -> &mut [u64; BUCKETS] {
        self.carries.entry(page).or_insert_with(|| Box::new([0; BUCKETS]))
    }

    /// Makes a set in which each histogram is the sum of some of the given ones.
    pub fn merged<'a, P: Iterator<Item = (&'a Self, usize)> + Clone>(sums: impl ExactSizeIterator<Item = P>) -> Self {
        let mut merged = Self::new(sums.len());
        for (histogram, parts) in sums.enumerate() {
            for power in (0..PAGES).filter(|power| parts.clone().any(|(set, part)| set.table(part)[*power] != 0)) {
                let counts = summed_page(parts.clone(), power);
                let page = merged.page(histogram, power);
                merged.pages[page as usize].0 = counts.map(|count| count as u8);
                if counts.iter().any(|count| *count > 255) {
                    *merged.carries_of(page) = counts.map(|count| count & !255);
                }
            }
        }
        merged
    }

    /// The value of each rank, counted from 1 in ascending order, in the sum of some histograms.
    pub fn ranked<'a, const N: usize>(
        parts: impl Iterator<Item = (&'a Self, usize)> + Clone,
        ranks: [u64; N],
    ) -> [u64; N] {
        let mut values = [0; N];
        // The pages are far apart in memory. Added up in a loop of their own, their misses overlap.
        let mut totals = [0; PAGES];
        for (set, histogram) in parts.clone() {
            for (total, &page) in totals.iter_mut().zip(set.table(histogram)).filter(|(_, page)| **page != 0) {
                *total += u64::from(set.pages[page as usize].0.iter().map(|count| u16::from(*count)).sum::<u16>());
                *total += set.carries.get(&page).map_or(0, |carries| carries.iter().sum());
            }
        }
        let mut below = 0;
        for (power, total) in totals.into_iter().enumerate().filter(|(_, total)| *total > 0) {
            let here = values.iter_mut().zip(ranks).filter(|(_, rank)| (below + 1..=below + total).contains(rank));
            for (value, rank) in here {
                let mut seen = below;
                let reaches = |count: &u64| {
                    seen += count;
                    seen >= rank
                };
                *value = middle(power, summed_page(parts.clone(), power).iter().position(reaches).unwrap_or(0));
            }
            below += total;
        }
        values
    }

    fn table(&self, histogram: usize) -> &[u32; PAGES] {
        &self.tables[self.table_numbers[histogram] as usize]
    }
}

/// The counts of one power of two.
fn summed_page<'a>(parts: impl Iterator<Item = (&'a Histograms, usize)>, power: usize) -> [u64; BUCKETS] {
    let mut counts = [0; BUCKETS];
    for (set, histogram) in parts {
        let page = set.table(histogram)[power];
        counts.iter_mut().zip(&set.pages[page as usize].0).for_each(|(count, low)| *count += u64::from(*low));
        if let Some(carries) = set.carries.get(&page) {
            counts.iter_mut().zip(&**carries).for_each(|(count, carry)| *count += carry);
        }
    }
    counts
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
        let mut first = Histograms::new(1);
        let mut second = Histograms::new(2);
        (0..512).for_each(|_| first.record(0, 7));
        (0..200).for_each(|_| first.record(0, 100));
        (0..1700).for_each(|_| second.record(1, 100));
        second.record(1, 120);
        first.flush();
        second.flush();
        let parts = [(&first, 0), (&second, 1)];
        let ranks = [1, 512, 513, 2412, 2413];
        assert_eq!(Histograms::ranked(parts.into_iter(), ranks), [7, 7, 100, 100, 120]);
        let merged = Histograms::merged([parts.into_iter()].into_iter());
        assert_eq!(Histograms::ranked([(&merged, 0)].into_iter(), ranks), [7, 7, 100, 100, 120]);
    }
}
