use proptest::prelude::*;

use super::*;
use crate::limits::MAX_METHODS;

/// Most are short, and some lie at the edges where a code gains a byte or leaves the fast path.
fn gap() -> impl Strategy<Value = u32> {
    prop_oneof![60 => 0..40u32, 10 => 120..135u32, 10 => 0..LONG_GAP_NS, 1 => LONG_GAP_NS - 3..LONG_GAP_NS + 3, 1 => 0..1u32 << 22]
}

fn word() -> impl Strategy<Value = u32> {
    let near_an_edge =
        (prop::sample::select(vec![0u32, 1 << 6, 1 << 13, 1 << 20]), 0..4u32).prop_map(|(edge, by)| edge + by);
    let entry = prop_oneof![near_an_edge, 0..MAX_METHODS].prop_map(|method| method << 2);
    prop_oneof![entry, (any::<u32>(), 1..=2u32).prop_map(|(key, action)| key & !ACTION_BITS | action)]
}

proptest! {
    #[test]
    fn every_way_writes_the_bytes_of_the_plain_one(
        events in prop::collection::vec((word(), gap(), gap()), 0..300),
        clocks in prop::sample::select(vec![Clocks::Wall, Clocks::Cpu, Clocks::Dual]),
        base_ns in 0..1u64 << 50,
    ) {
        let words: Vec<_> = events.iter().map(|event| event.0).collect();
        let sums = |gap: fn(&(u32, u32, u32)) -> u32| -> Vec<_> {
            events.iter().scan(0, |sum, event| { *sum += gap(event); Some(*sum) }).collect()
        };
        let (first_ns, second_ns) = (&sums(|event| event.1), &sums(|event| event.2));
        let run = Run { words: &words, clocks, base: Times { wall_ns: base_ns, cpu_ns: base_ns / 3 }, first_ns, second_ns };
        let (mut expected_steps, mut expected) = (Steps::default(), vec![7]);
        append_plainly(run, 0..words.len(), &mut expected_steps, &mut expected);
        for encoding in Encoding::available() {
            let (mut steps, mut bytes) = (Steps::default(), vec![7]);
            encoding.append(run, &mut steps, &mut bytes);
            prop_assert_eq!((&bytes, steps), (&expected, expected_steps), "{:?}", encoding);
        }
    }
}
