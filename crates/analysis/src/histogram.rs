//! A histogram of call times, made for very many methods at once.
//!
//! Each power of two has 64 buckets, so a bucket's middle is within 0.8 % of all that it holds. Most methods have few
//! calls, and the counts of all would outgrow the cache. So values wait in a list, and are counted many at once.

const BUCKETS: usize = 64;
const POWERS: usize = 60;
const MOST_WAITING: usize = 512;

/// The counts of one power of two. One that overflows carries into a second array.
#[derive(Clone)]
struct Page {
    counts: [u8; BUCKETS],
    /// Multiples of 256.
    carries: Option<Box<[u64; BUCKETS]>>,
}

/// By power of two.
type Pages = [Option<Box<Page>>; POWERS];

#[derive(Clone)]
pub(crate) struct Histogram {
    /// The least is above the greatest while it is empty.
    pub min: u64,
    pub max: u64,
    /// Each is a power of two and a bucket, packed.
    waiting: Vec<u16>,
    pages: Option<Box<Pages>>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { min: u64::MAX, max: 0, waiting: Vec::new(), pages: None }
    }
}

/// The power and the bucket, packed. Values below 128 have a bucket each.
#[inline]
fn code(value: u64) -> u16 {
    let shift = (value | 64).ilog2() as usize - 6;
    (shift * BUCKETS + (value >> shift) as usize) as u16
}

fn unpack(code: u16) -> (usize, usize) {
    (usize::from(code) / BUCKETS, usize::from(code) % BUCKETS)
}

fn middle(power: usize, bucket: usize) -> u64 {
    match power.checked_sub(1) {
        Some(shift) => (((BUCKETS + bucket) as u64) << shift) + (1 << shift) / 2,
        None => bucket as u64,
    }
}

impl Page {
    #[inline]
    fn add(&mut self, bucket: usize, count: u64) {
        let sum = u64::from(self.counts[bucket]) + count;
        self.counts[bucket] = sum as u8;
        if sum > 255 {
            self.carries.get_or_insert_with(|| Box::new([0; BUCKETS]))[bucket] += sum & !255;
        }
    }

    fn counts(&self) -> [u64; BUCKETS] {
        let carries = self.carries.as_deref().unwrap_or(&[0; BUCKETS]);
        std::array::from_fn(|bucket| u64::from(self.counts[bucket]) + carries[bucket])
    }
}

#[inline]
fn page_of(pages: &mut Option<Box<Pages>>, power: usize) -> &mut Page {
    let pages = pages.get_or_insert_with(|| Box::new([const { None }; POWERS]));
    pages[power].get_or_insert_with(|| Box::new(Page { counts: [0; BUCKETS], carries: None }))
}

impl Histogram {
    #[inline(always)]
    pub fn record(&mut self, value: u64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.waiting.push(code(value));
        if self.waiting.len() >= MOST_WAITING {
            self.count_waiting();
        }
    }

    #[inline(never)]
    fn count_waiting(&mut self) {
        for (power, bucket) in self.waiting.drain(..).map(unpack) {
            page_of(&mut self.pages, power).add(bucket, 1);
        }
    }

    fn pages(&self) -> impl Iterator<Item = (usize, &Page)> {
        let pages = self.pages.iter().flat_map(|pages| pages.iter().enumerate());
        pages.filter_map(|(power, page)| Some((power, page.as_deref()?)))
    }

    pub fn absorb(&mut self, other: Self) {
        if self.min > self.max {
            *self = other;
            return;
        }
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        for (power, page) in other.pages() {
            let own = page_of(&mut self.pages, power);
            page.counts().into_iter().enumerate().for_each(|(bucket, count)| own.add(bucket, count));
        }
        self.waiting.extend(other.waiting);
        if self.waiting.len() >= 2 * MOST_WAITING {
            self.count_waiting();
        }
    }

    /// The value of each rank, counted from 1 in ascending order.
    pub fn ranked<const N: usize>(&self, ranks: [u64; N]) -> [u64; N] {
        let mut totals = [0; POWERS];
        self.waiting.iter().for_each(|code| totals[unpack(*code).0] += 1);
        self.pages().for_each(|(power, page)| totals[power] += page.counts().iter().sum::<u64>());
        ranks.map(|rank| {
            let (power, rank) = find_rank(&totals, rank);
            let page = self.pages().find(|(other, _)| *other == power);
            let mut counts = page.map_or([0; BUCKETS], |(_, page)| page.counts());
            for (other, bucket) in self.waiting.iter().copied().map(unpack) {
                counts[bucket] += u64::from(other == power);
            }
            middle(power, find_rank(&counts, rank).0)
        })
    }
}

/// The position that holds a rank, and the rank within that.
fn find_rank(counts: &[u64], mut rank: u64) -> (usize, u64) {
    for (position, count) in counts.iter().enumerate() {
        if rank <= *count {
            return (position, rank);
        }
        rank -= count;
    }
    (0, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_is_within_one_percent_of_its_bucket() {
        let edges = (0..64).flat_map(|power| [(1 << power) - 1, 1 << power, (1u64 << power) + (1 << power) / 64]);
        for value in (0..70_000).chain(edges).chain([u64::MAX]) {
            let (power, bucket) = unpack(code(value));
            assert!(power < POWERS && middle(power, bucket).abs_diff(value) <= value / 128, "{value}");
        }
    }

    #[test]
    fn counts_survive_overflow_and_merging() {
        let mut first = Histogram::default();
        let mut second = Histogram::default();
        (0..512).for_each(|_| first.record(7));
        (0..200).for_each(|_| first.record(100));
        (0..1700).for_each(|_| second.record(100));
        second.record(120);
        first.absorb(second);
        let ranks = [1, 512, 513, 2412, 2413];
        assert_eq!(first.ranked(ranks), [7, 7, 100, 100, 120]);
        let mut merged = Histogram::default();
        merged.absorb(first);
        assert_eq!((merged.ranked(ranks), merged.min, merged.max), ([7, 7, 100, 100, 120], 7, 120));
    }
}
