//! Looks at what the last half second has brought: which counted methods have turned slow, whether the timeline grows
//! too fast, and whether the probes cost more than `--max-overhead` allows.

use std::time::{Duration, Instant};

use callreel_control::RecordOptions;
use callreel_recorder::raw::{CallRates, ShortMethods, clock_ns};
use foldhash::HashMap;

use super::{Counting, Seen};
use crate::calls::Calls;
use crate::calls::overhead::{self, LEAST_WINDOW_CPU_NS};

/// A counted method is slow when its calls average this many times the length under which it became counted.
const SLOW_FACTOR: u64 = 4;
/// Fewer samples than this may be chance.
const LEAST_SAMPLES: u64 = 5;
/// It is slow for good after this many reviews in a row. Each time that it is, it takes twice as many.
const SLOW_REVIEWS: u32 = 2;
/// How long a ring should reach back, and a file last until it is full.
const RING_TIME: Duration = Duration::from_secs(240);
const FILE_TIME: Duration = Duration::from_secs(3_600);
const BYTES_PER_TRACED_CALL: f64 = 8.0;
/// However small the ring is.
const LEAST_TRACED_CALLS_PER_SECOND: f64 = 20_000.0;
/// Until then, most of the probes' cost is that of finding the short methods.
const REVIEWS_BEFORE_GIVING_UP: u32 = 3;

#[derive(Default)]
pub struct Verdict {
    /// To be traced again.
    pub slow: Vec<u32>,
    /// They were found slow before and are so yet, but compiled code goes on counting them.
    pub still_counted: Vec<u32>,
    /// To lose their probes.
    pub too_costly: Vec<u32>,
}

pub struct Review {
    most_traced_calls_per_second: f64,
    max_overhead: Option<f64>,
    /// When the window began, and the process's CPU time then.
    window: (Instant, u64),
    slowness: HashMap<u32, Slowness>,
    /// In a row.
    costly_reviews: u32,
}

#[derive(Default)]
struct Slowness {
    /// In a row.
    slow_reviews: u32,
    verdicts: u32,
    is_judged: bool,
}

fn window_from_now() -> (Instant, u64) {
    (Instant::now(), clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID))
}

impl Review {
    pub fn new(options: &RecordOptions) -> Self {
        let (bytes, time) = options.ring.map_or((options.max_bytes, FILE_TIME), |bytes| (bytes, RING_TIME));
        let calls_per_second = bytes as f64 / BYTES_PER_TRACED_CALL / time.as_secs_f64();
        Self {
            most_traced_calls_per_second: calls_per_second.max(LEAST_TRACED_CALLS_PER_SECOND),
            max_overhead: options.max_overhead,
            window: window_from_now(),
            slowness: HashMap::default(),
            costly_reviews: 0,
        }
    }

    /// `None` until the counters have been read again.
    pub fn step(&mut self, calls: &Calls, counting: &Counting) -> Option<Verdict> {
        let short_methods =
            calls.recording.tracer.short_methods().filter(|_| calls.recording.tracer.readings_in_call_rates() > 0)?;
        let call_rates = calls.recording.tracer.take_call_rates();
        let mut seen = counting.take_seen();
        let (began, began_cpu_ns) = std::mem::replace(&mut self.window, window_from_now());
        let seconds = (self.window.0 - began).as_secs_f64();
        let spent_ns = self.window.1.saturating_sub(began_cpu_ns);
        for (stack, waited_ns) in &call_rates.waited_ns {
            for method in counting.wait_stacks.methods_of(*stack).into_iter().filter(|it| counting.was_counted(*it)) {
                let seen = seen.entry(method).or_default();
                seen.ns += waited_ns;
                seen.samples += waited_ns / calls.recording.options.interval.as_nanos() as u64;
            }
        }
        let mut counted_calls =
            vec![0; call_rates.counts.iter().map(|count| count.method.0 as usize + 1).max().unwrap_or(0)];
        call_rates.counts.iter().for_each(|count| counted_calls[count.method.0 as usize] += count.calls);

        let mut verdict = self.find_slow(short_methods, &seen, &counted_calls);
        // Those that have become counted meanwhile need nothing more.
        let traced = call_rates
            .calls
            .iter()
            .zip(0..)
            .map(|(calls, method)| if counting.was_counted(method) { 0 } else { *calls });
        let traced: Vec<_> = traced.collect();
        let mark = |method| calls.classes.may_count(method).then(|| short_methods.mark_busy(method)).is_some();
        overhead::hottest_first(&traced, self.most_traced_calls_per_second * seconds, mark);
        if let Some(limit) = self.max_overhead.filter(|_| spent_ns >= LEAST_WINDOW_CPU_NS) {
            verdict.too_costly = self.keep_within(limit, (&call_rates, &counted_calls), spent_ns, mark);
        }
        Some(verdict)
    }

    fn find_slow(&mut self, short_methods: &ShortMethods, seen: &HashMap<u32, Seen>, calls: &[u64]) -> Verdict {
        let calls = |method: u32| calls.get(method as usize).copied().unwrap_or(0);
        let is_slow = |method: u32| {
            let least_ns = calls(method).saturating_mul(SLOW_FACTOR * short_methods.short_call_ns(method));
            calls(method) > 0
                && seen.get(&method).is_some_and(|seen| seen.samples >= LEAST_SAMPLES && seen.ns >= least_ns)
        };
        // A review in which a method had no call says nothing of it.
        for (_, slowness) in self.slowness.iter_mut().filter(|(method, _)| calls(**method) > 0 && !is_slow(**method)) {
            slowness.slow_reviews = 0;
            slowness.is_judged = false;
        }
        let mut verdict = Verdict::default();
        for &method in seen.keys().filter(|method| is_slow(**method)) {
            let slowness = self.slowness.entry(method).or_default();
            slowness.slow_reviews += 1;
            if slowness.is_judged && slowness.slow_reviews == SLOW_REVIEWS {
                // The first of these reviews still had calls from before the verdict.
                verdict.still_counted.push(method);
                slowness.slow_reviews = 0;
                slowness.is_judged = false;
            } else if !slowness.is_judged && slowness.slow_reviews >= SLOW_REVIEWS << slowness.verdicts.min(16) {
                verdict.slow.push(method);
                *slowness = Slowness { slow_reviews: 0, verdicts: slowness.verdicts + 1, is_judged: true };
            }
        }
        verdict
    }

    /// Has more methods counted, and only if that is not enough returns those that must lose their probes.
    fn keep_within(
        &mut self,
        limit: f64,
        (call_rates, counted_calls): (&CallRates, &[u64]),
        spent_ns: u64,
        mark_busy: impl Fn(u32) -> bool,
    ) -> Vec<u32> {
        let of_tracing_ns = overhead::cost_of_tracing_ns(call_rates);
        let of_counting_ns = call_rates.counters_ns as f64;
        let Some(allowed_ns) = overhead::allowance_ns(of_tracing_ns + of_counting_ns, spent_ns, limit) else {
            self.costly_reviews = 0;
            return Vec::new();
        };
        // Each kind of probe gets half.
        let allowed_calls =
            |calls: &[u64], cost_ns: f64| calls.iter().sum::<u64>() as f64 * allowed_ns / 2.0 / cost_ns.max(1.0);
        overhead::hottest_first(&call_rates.calls, allowed_calls(&call_rates.calls, of_tracing_ns), mark_busy);
        self.costly_reviews += 1;
        let mut too_costly = Vec::new();
        if self.costly_reviews >= REVIEWS_BEFORE_GIVING_UP {
            self.costly_reviews = 0;
            overhead::hottest_first(counted_calls, allowed_calls(counted_calls, of_counting_ns), |method| {
                too_costly.push(method);
                true
            });
        }
        too_costly
    }
}
