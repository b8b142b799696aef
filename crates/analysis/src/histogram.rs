//! A histogram of call times on both clocks, made for very many methods at once.
//!
//! Each power of two has 64 buckets, so a bucket's middle is within 0.8 % of all that it holds. Most methods have few
//! calls, and the counts of all would outgrow the cache. So values wait in a list, and are counted many at once.

use callreel_model::Times;

const BUCKETS: usize = 64;
const POWERS: usize = 60;
const MOST_WAITING: usize = 1024;
/// More parts than this are merged.
const MOST_PARTS: usize = 8;

/// Of the inclusive times of a method's calls that are not partial. The extremes are exact, and the others within 1 %.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub min_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

/// The counts of one power of two. One that overflows carries into a second array.
#[derive(Clone)]
struct Page {
    counts: [u8; BUCKETS],
    /// Multiples of 256.
    carries: Option<Box<[u64; BUCKETS]>>,
}

/// By power of two.
type Pages = [Option<Box<Page>>; POWERS];

/// What few histograms need.
#[derive(Clone)]
struct Overflow {
    /// By clock.
    pages: Option<Box<[Pages; 2]>>,
    /// The waiting values of absorbed histograms, which are not worth copying.
    parts: Vec<Vec<[u16; 2]>>,
}

/// Each pair has the wall clock first. It fills one cache line.
#[derive(Clone)]
pub(crate) struct Histogram {
    /// The least is above the greatest while it is empty.
    min: [u64; 2],
    max: [u64; 2],
    waiting: Vec<[u16; 2]>,
    overflow: Option<Box<Overflow>>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { min: [u64::MAX; 2], max: [0; 2], waiting: Vec::new(), overflow: None }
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

fn middle(code: u16) -> u64 {
    let (power, bucket) = unpack(code);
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

    fn count_in(&self, buckets: std::ops::RangeInclusive<usize>) -> u64 {
        let carried = self.carries.as_ref().map_or(0, |carries| carries[buckets.clone()].iter().sum());
        carried + u64::from(self.counts[buckets].iter().map(|count| u16::from(*count)).sum::<u16>())
    }
}

impl Overflow {
    #[inline]
    fn page(&mut self, clock: usize, power: usize) -> &mut Page {
        let pages = self.pages.get_or_insert_with(|| Box::new([const { [const { None }; POWERS] }; 2]));
        pages[clock][power].get_or_insert_with(|| Box::new(Page { counts: [0; BUCKETS], carries: None }))
    }

    fn pages(&self, clock: usize) -> impl Iterator<Item = (usize, &Page)> {
        let pages = self.pages.iter().flat_map(move |pages| pages[clock].iter().enumerate());
        pages.filter_map(|(power, page)| Some((power, page.as_deref()?)))
    }

    fn count(&mut self, codes: &[[u16; 2]]) {
        for codes in codes {
            for (clock, (power, bucket)) in codes.map(unpack).into_iter().enumerate() {
                self.page(clock, power).add(bucket, 1);
            }
        }
    }
}

impl Histogram {
    #[inline(always)]
    pub fn record(&mut self, Times { wall_ns, cpu_ns }: Times) {
        self.min = [self.min[0].min(wall_ns), self.min[1].min(cpu_ns)];
        self.max = [self.max[0].max(wall_ns), self.max[1].max(cpu_ns)];
        if self.waiting.len() == self.waiting.capacity() {
            self.make_room();
        }
        self.waiting.push([code(wall_ns), code(cpu_ns)]);
    }

    #[cold]
    fn make_room(&mut self) {
        if self.waiting.len() < MOST_WAITING {
            return self.waiting.reserve_exact((3 * self.waiting.len()).max(4));
        }
        overflow_of(&mut self.overflow).count(&self.waiting);
        self.waiting.clear();
    }

    pub fn absorb(&mut self, other: Self) {
        if other.min[0] > other.max[0] {
            return;
        } else if self.min[0] > self.max[0] {
            *self = other;
            return;
        }
        self.min = [0, 1].map(|clock| self.min[clock].min(other.min[clock]));
        self.max = [0, 1].map(|clock| self.max[clock].max(other.max[clock]));
        let own = overflow_of(&mut self.overflow);
        own.parts.push(other.waiting);
        if let Some(other) = other.overflow {
            for (clock, (power, page)) in (0..2).flat_map(|clock| other.pages(clock).map(move |page| (clock, page))) {
                let sum = own.page(clock, power);
                (0..BUCKETS).for_each(|bucket| sum.add(bucket, page.count_in(bucket..=bucket)));
            }
            own.parts.extend(other.parts);
        }
        if own.parts.len() > MOST_PARTS {
            std::mem::take(&mut own.parts).iter().for_each(|part| own.count(part));
        }
    }

    /// `count` is how many values it has. `None` if it is empty.
    pub fn spread(&self, is_cpu: bool, count: u64) -> Option<Spread> {
        let clock = usize::from(is_cpu);
        let min_ns = self.min[clock];
        let max_ns = self.max[clock];
        (min_ns <= max_ns).then(|| {
            let [median_ns, p99_ns] = self.ranked(clock, [count.div_ceil(2), count - count / 100]);
            Spread { min_ns, median_ns, p99_ns, max_ns }
        })
    }

    /// The value of each rank, counted from 1 in ascending order. Counting many values at once is faster than sorting.
    fn ranked<const N: usize>(&self, clock: usize, ranks: [u64; N]) -> [u64; N] {
        let mut waiting = Vec::with_capacity(2 * self.waiting.len());
        for part in self.overflow.iter().flat_map(|overflow| &overflow.parts).chain([&self.waiting]) {
            waiting.extend(part.iter().map(|codes| codes[clock] as i16));
        }
        let pages = self.overflow.iter().flat_map(|overflow| overflow.pages(clock));
        let pages: Vec<_> = pages.map(|(power, page)| (power, page, page.count_in(0..=BUCKETS - 1))).collect();
        let count_up_to = |most: u16| {
            let (last_power, bucket) = unpack(most);
            let reached = pages.iter().take_while(|(power, ..)| *power <= last_power);
            let counted =
                reached.map(|(power, page, all)| if *power < last_power { *all } else { page.count_in(0..=bucket) });
            counted.sum::<u64>() + u64::from(waiting.iter().map(|code| u16::from(*code <= most as i16)).sum::<u16>())
        };
        ranks.map(|rank| {
            let mut codes = code(self.min[clock])..code(self.max[clock]);
            while !codes.is_empty() {
                let probe = codes.start.midpoint(codes.end);
                codes = if count_up_to(probe) < rank { probe + 1..codes.end } else { codes.start..probe };
            }
            middle(codes.start).clamp(self.min[clock], self.max[clock])
        })
    }
}

fn overflow_of(overflow: &mut Option<Box<Overflow>>) -> &mut Overflow {
    overflow.get_or_insert_with(|| Box::new(Overflow { pages: None, parts: Vec::new() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_is_within_one_percent_of_its_bucket() {
        let edges = (0..64).flat_map(|power| [(1 << power) - 1, 1 << power, (1u64 << power) + (1 << power) / 64]);
        for value in (0..70_000).chain(edges).chain([u64::MAX]) {
            assert!(unpack(code(value)).0 < POWERS && middle(code(value)).abs_diff(value) <= value / 128, "{value}");
        }
    }

    #[test]
    fn counts_survive_overflow_and_merging() {
        let with = |runs: &[(usize, u64)]| {
            let mut histogram = Histogram::default();
            let values = runs.iter().flat_map(|(times, value)| std::iter::repeat_n(*value, *times));
            values.for_each(|wall_ns| histogram.record(Times { wall_ns, cpu_ns: wall_ns / 2 }));
            histogram
        };
        let mut all = Histogram::default();
        all.absorb(with(&[(512, 7), (200, 100)]));
        all.absorb(with(&[(1690, 100), (1, 120)]));
        (0..10).for_each(|_| all.absorb(with(&[(1, 100)])));
        let ranks = [1, 512, 513, 2412, 2413];
        assert_eq!([all.ranked(0, ranks), all.ranked(1, ranks)], [[7, 7, 100, 100, 120], [3, 3, 50, 50, 60]]);
        assert_eq!(all.spread(false, 2413), Some(Spread { min_ns: 7, median_ns: 100, p99_ns: 100, max_ns: 120 }));
    }
}
