use callreel_model::{Action, Clocks, MethodId, Times};
use proptest::prelude::*;

use super::*;

/// The events and the bytes that are left, with the plain path's first.
fn by_every_way(bytes: &[u8], is_dual: bool, count: usize) -> Vec<Option<(Vec<Steps>, usize)>> {
    let outcome = |read: &dyn Fn(&mut StepReader, &mut [Steps]) -> Option<()>| {
        let mut reader = StepReader::new(bytes);
        let mut found = vec![Steps::default(); count];
        read(&mut reader, &mut found).map(|()| (found, reader.remaining()))
    };
    let plain = outcome(&|reader, found| match is_dual {
        false => reader.events_with::<false>(Steps::default(), found, split),
        true => reader.events_with::<true>(Steps::default(), found, split),
    });
    let outcomes = std::iter::once(plain);
    #[cfg(target_arch = "x86_64")]
    let outcomes = outcomes.chain(vectors::Isa::available().into_iter().map(|isa| {
        outcome(&|reader, found| match is_dual {
            false => isa.events::<false>(reader, Steps::default(), found),
            true => isa.events::<true>(reader, Steps::default(), found),
        })
    }));
    outcomes.collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn reads_back_events_of_every_length(
        is_dual: bool,
        // One long number sends hundreds of events to the plain path, so some cases must have none.
        least_shift in prop::sample::select(vec![14, 39, 46, 53]),
        steps in prop::collection::vec((0..3u64, [any::<i64>(); 3], [34..64u32, 34..64, 34..64], 0..40u32), 0..700),
    ) {
        let (mut bytes, mut running, mut expected) = (Vec::new(), Steps::default(), Vec::new());
        for (action, numbers, shifts, rarely_zero) in steps {
            let step = |field: usize| numbers[field] >> if rarely_zero == 0 { least_shift } else { shifts[field].max(least_shift) };
            let wall_ns = (running.stamp >> 2) + step(0).unsigned_abs();
            let at = Times { wall_ns, cpu_ns: running.cpu_ns + step(1).unsigned_abs() };
            let clocks = if is_dual { Clocks::Dual } else { Clocks::Wall };
            let method = running.method.wrapping_add_signed(step(2));
            running.event(&mut bytes, clocks, Action::from_low_bits(action), MethodId(method), at);
            expected.push(running);
        }
        for outcome in by_every_way(&bytes, is_dual, expected.len()) {
            prop_assert_eq!(outcome, Some((expected.clone(), 0)));
        }
    }

    #[test]
    fn every_way_agrees_on_any_bytes(
        is_dual: bool,
        bytes in prop::collection::vec(prop_oneof![200 => 4..64u8, 40 => 128..=255u8, 1 => any::<u8>()], 0..2_000),
        count in 0..700usize,
    ) {
        let outcomes = by_every_way(&bytes, is_dual, count);
        prop_assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    }

    #[test]
    fn reads_back_numbers_of_every_length(numbers in prop::collection::vec((any::<i64>(), 0..64u32), 0..20)) {
        let mut bytes = Vec::new();
        for (number, shift) in &numbers {
            leb128::write_signed(&mut bytes, number >> shift);
            leb128::write_unsigned(&mut bytes, *number as u64 >> shift);
        }
        let mut reader = StepReader::new(&bytes);
        for (number, shift) in numbers {
            prop_assert_eq!(reader.signed(), Some((number >> shift) as u64));
            prop_assert_eq!(reader.unsigned(), Some(number as u64 >> shift));
        }
        prop_assert_eq!(reader.unsigned(), None);
    }
}
